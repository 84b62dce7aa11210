"""The shipped rules and packs, one folder for each dialect."""
