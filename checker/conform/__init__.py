"""Holds a recorded run against a model. `judging.judge` is the way in; a model builds its `logs` on `clues`."""
