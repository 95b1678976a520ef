"""The coordinator: what it sends, and what it does with each answer."""
