"""A model that has nothing to do with the protocol: clients that share locks."""
