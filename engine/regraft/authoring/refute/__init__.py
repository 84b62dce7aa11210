"""Trying to prove a rule wrong: build small graphs that it rewrites, and run both sides.

`drawing` makes specimens from the rule's pattern, and `varying` more from those and from its
tests. `trial` rewrites and runs one, `judge` holds the outcome to the rule's tags, and
`shrinking` makes a failure small. `search` drives them all.
"""
