format: 2

#> 1:9: error[version]: this regraft reads packs of format 1, not `2`
