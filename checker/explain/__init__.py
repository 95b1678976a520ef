"""Puts counterexamples into words."""
