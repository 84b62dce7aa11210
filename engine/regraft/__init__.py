"""A declarative rewrite engine for machine-learning graphs."""
