"""Operator recovery."""
