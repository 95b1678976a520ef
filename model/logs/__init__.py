"""What the rigs' logs mean in the model's terms."""
