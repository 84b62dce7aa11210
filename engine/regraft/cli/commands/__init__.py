"""One module for each command, with `configure(parser)` and `run(arguments) -> exit code`.

Only the module of the command that is run is imported.
"""

COMMANDS = {
    "optimize": "rewrite a model, and write the result",
    "fmt": "lay out rule files",
    "packs": "list the packs, or the rules of one",
}
