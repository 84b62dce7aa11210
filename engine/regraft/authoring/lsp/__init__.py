"""The language server. Only `server` knows the protocol, and needs pygls."""
