include: [defualt]

#> 1:11: error[include]: there is no tf pack or rule `defualt`; did you mean `default`?
