"""The functions of the expression language."""

from regraft.lang.functions import arrays, graph, lists, serving, types
from regraft.lang.functions.table import FUNCTIONS, Function

__all__ = ["FUNCTIONS", "Function", "arrays", "graph", "lists", "serving", "types"]
