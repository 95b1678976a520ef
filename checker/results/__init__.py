"""Frozen results: all that a report may import."""
