"""Graphs, values, tensors and facts. Knows no file format and no op."""
