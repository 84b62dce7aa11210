"""HLO text."""
