"""Explores every state of a scope."""
