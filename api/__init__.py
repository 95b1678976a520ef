"""Quiesce's Python API."""
