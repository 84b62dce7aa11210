"""The engine: match, guard, commit, repeat."""
