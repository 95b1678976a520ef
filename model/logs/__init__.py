"""What logs mean for this protocol. `reading.read` turns a run into the script that the checker holds."""
