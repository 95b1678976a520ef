"""The Harness: its handlers, and the journal that they write."""
