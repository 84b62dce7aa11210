"""The rules that are no pattern."""
