"""The rule language: text, to syntax tree, to checked rule, to pack."""
