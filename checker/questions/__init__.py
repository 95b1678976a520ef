"""Answers questions about one entity's rows, and about error codes. A model's `questions` module gives the words."""
