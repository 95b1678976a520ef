"""Test sequences for a part of a model, chosen so that every mutant of its steps fails one."""
