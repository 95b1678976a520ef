"""The managed-agent protocol."""
