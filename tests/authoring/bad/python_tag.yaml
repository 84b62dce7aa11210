description: !!python/name:os.getcwd

#> 1:14: error[yaml]: a pack is plain data, and takes no tags
