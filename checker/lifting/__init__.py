"""Lifts a model's plain functions to the intermediate form."""
