"""Running two models on the same inputs, and comparing their answers."""
