rules:
  - match: Neg(x: f32)
    rewrite: x

#> 2:17: error[yaml]: mapping values are not allowed here; put quotes around a value that holds `: `
