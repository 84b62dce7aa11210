description: Composite and newer ops in terms of older, plainer ones.
allow: [rounding, finite]
then:
  - include:
      - fold
      - ./parts/lower_versions.rules
      - ./parts/lower_formulas.rules
      - ./parts/lower_layers.rules
      - ./parts/lower_products.rules
      - ./parts/lower_windows.rules
