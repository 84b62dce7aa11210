definitions: |
  pattern twos = splat(2)
rules:
  - name: general
    match: Mul(x, ones)
    rewrite: x
  - name: special
    match: Mul(x, 1)
    rewrite: x
  - name: swap
    match: Sub(x, y)
    rewrite: Sub(y, x)

#> 2:11: warning[unused]: no rule uses the pattern `twos`; use it, or remove it
#> 8:12: warning[shadowed]: `general` (line 4) always matches first; put this rule before it, or remove one
#> 11:12: warning[loop]: this rule matches its own result, so it never ends; add a `where` that stops it
