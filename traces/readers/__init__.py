"""One reader for each log format. Each takes a `Document` and gives a `Trace`."""
