"""Reads logs into events. It knows formats, and no route."""
