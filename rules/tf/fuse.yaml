description: Spelt-out batch norms, and resizes and mirror pads before a convolution, as fused ops.
include: [./parts/fuse.rules]
allow: [rounding]
