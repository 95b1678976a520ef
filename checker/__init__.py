"""The model language and everything that checks a model. It knows nothing of the protocol."""
