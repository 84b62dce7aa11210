dialect: onnx
description: What `--opset` tries at each node that the new opset cannot hold.
allow: [rounding, finite]
include:
  - ./parts/lifting.rules
  - ./parts/lower_opsets.rules
  - ./parts/lower_formulas.rules
  - ./parts/lower_layers.rules
  - ./parts/lower_layout.rules
  - ./parts/lower_products.rules
  - ./parts/lower_definitions.rules
  - ./parts/lower_spelling.rules
# `--opset` leaves this until the other packs have run, as they often find something shorter.
then:
  - include: [./parts/lower_allowzero.rules]
