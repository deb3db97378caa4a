"""Repeats the experiments of both papers; docs/reproduction.md has the results."""
