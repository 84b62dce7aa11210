"""Explaining, comparing and verifying models and rules."""
