"""Frozen results in; text, JSON, JUnit, Markdown and HTML out."""
