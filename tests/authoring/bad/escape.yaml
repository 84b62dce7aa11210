description: "\UFFFFFFFF"

#> 1:17: error[yaml]: this number is out of range
