"""Holds recorded runs against a model."""
