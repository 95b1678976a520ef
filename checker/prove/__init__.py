"""Proves properties with z3."""
