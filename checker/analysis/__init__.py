"""What the lifted steps read and write, and the smaller search that follows from it."""
