"""One module for each command, with `configure(parser)` and `run(arguments) -> exit code`.

Only the module of the command that is run is imported.
"""

COMMANDS = {
    "optimize": "rewrite a model, and write the result",
    "check": "find the errors in rule files and packs, and warn of likely ones",
    "fmt": "lay out rule files",
    "packs": "list the packs, or the rules of one",
}
