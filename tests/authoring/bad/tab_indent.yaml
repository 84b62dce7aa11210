rules:
	- match: Neg(Neg(x))

#> 2:1: error[yaml]: YAML allows no tab here; use spaces
