description: The default rewrites, those that round otherwise, and batch norms folded into weights.
include: [default, ./parts/folding.rules, ./parts/hoisting.rules]
allow: [rounding]
