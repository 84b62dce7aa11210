description: Shape computations, and reshapes, transposes and slices that do little or nothing.
include:
  - ./parts/transposes.rules
  - ./parts/reshapes.rules
  - ./parts/pieces.rules
  - ./parts/measures.rules
  - ./parts/elementwise.rules
