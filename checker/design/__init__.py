"""Compares and repairs contracts."""
