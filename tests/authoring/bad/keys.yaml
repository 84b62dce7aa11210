inclde: [fold]
alow: [finite]
rules:
  - match: Neg(Neg(x))
    rewirte: x
  - match: Neg(Neg(x))
  - match: Negg(x)
    rewrite: x

#> 1:1: error[unknown-key]: unknown key `inclde`; did you mean `include`?
#> 2:1: error[unknown-key]: unknown key `alow`; did you mean `allow`?
#> 5:5: error[unknown-key]: unknown key `rewirte`; did you mean `rewrite`?
#> 6:5: error[missing-key]: a rule needs `match`, and either `rewrite` or `warn`
#> 7:12: error[unknown-op]: unknown op `Negg`; did you mean `Neg`?
