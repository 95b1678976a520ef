"""Thin commands that wire the model, the checker, the readers and the reports together."""
