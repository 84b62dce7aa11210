description: Algebra on signs, powers, constants and types, and the padding and bias of a layer.
include:
  - ./parts/signs.rules
  - ./parts/powers.rules
  - ./parts/casts.rules
  - ./parts/layers.rules
  - ./parts/norms.rules
  - ./parts/regrouping.rules
