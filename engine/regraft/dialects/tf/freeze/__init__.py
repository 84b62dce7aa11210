"""A MetaGraph and its checkpoint, as one GraphDef whose variables are constants.

`variables` finds what each holds, in a `checkpoint`. `conversion` copies the graph with values in
the place of handles. Inlining and folding are left to the rules.
"""
