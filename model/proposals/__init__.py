"""Rules that no build has."""
