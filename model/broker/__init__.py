"""The Broker: Runtime Sessions, executions and workers."""
