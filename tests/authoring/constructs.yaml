format: 1
dialect: tf
description: Every key of a pack.
definitions: |
  param most: int = 4
  param names: list(string) = ["a"]
  pattern twos = splat(2) | Fill(_, twos)
include: &tidy [fold, dedup]
allow: [rounding]
disable: [dedup]
params: {most: 3, names: [b, c]}
rules:
  - name: double
    doc: Twice is a sum.
    tags: [rounding]
    for: Op in Add | AddV2
    match: Op(Mul(x, twos), y)
    let: {axes: rank(x)}
    where:
      - axes <= most
      - >
        name(x) not in names
    rewrite: AddN(x, x, y)
    tests:
      - "Op(Mul(x: f32[2], 2.0), y: f32[2]) -> AddN(x, x, y)"
then:
  - include: *tidy
    rules:
      - {match: 'Sqrt(_: f16)', warn: coarse}
