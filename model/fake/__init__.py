"""The Broker alone, driven by a client's requests and a test's events."""
