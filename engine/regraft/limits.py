"""How much regraft accepts. Each figure is far above real use; docs/limits.md lists them."""

MODEL_BYTES = 2**31 - 1  # protobuf's own limit on one message
RULE_FILE_BYTES = 4 * 2**20
NESTING = 64  # of a rule, a YAML document or an attribute
INCLUDE_DEPTH = 32
YAML_NODES = 200_000  # with every alias expanded
RULE_CASES = 4096  # what the `for` clauses of one rule expand to
MATCH_STEPS = 500_000  # of backtracking at one node, on top of what the graph's size explains
EVALUATION_STEPS = 1_000_000  # of the expressions of one match
COMPUTED_ELEMENTS = 2**26  # of an array that a rule computes, unless an operand is as large
COMPUTED_ITEMS = 2**20  # of a list, range or string that a rule computes

# A runtime allocates every constant in full, even in a branch that it does not take.
SPLAT_BYTES = 2**20
