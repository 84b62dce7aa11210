rules:
  - name: first
    match: "Mul(x: f32, Onez(_))"
    where: >
      rank(x) > 1 and
      dimm(x, 0) == 2
    rewrite: x
  - {match: "Neg(x", rewrite: x}

#> 3:25: error[unknown-op]: unknown op `Onez`; did you mean `ones`?
#> 6:7: error[unknown-function]: unknown function `dimm`; did you mean `dim`?
#> 8:19: error[syntax]: the text ends too soon; expected `)`
