"""The compiled explorer."""
