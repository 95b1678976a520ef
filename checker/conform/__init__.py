"""Holds a recorded run against a model. `checking.judge` is the way in; a model builds its `logs` on `observations`."""
