"""What logs mean for this protocol. `reading.read` turns a run into the observations that the checker holds."""
