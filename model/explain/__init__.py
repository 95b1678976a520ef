"""The protocol's words for steps, stuck states and rig recipes."""
