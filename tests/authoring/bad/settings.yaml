include: [./absent.rules, fold]
allow: [roundng]
disable: [nothing]
params: {level: 3}

#> 1:11: error[include]: absent.rules: cannot read: No such file or directory
#> 2:9: error[allow]: unknown tag `roundng`; did you mean `rounding`?
#> 3:11: error[disable]: unknown rule `nothing`
#> 4:10: error[param]: unknown parameter `level`; there are: none
