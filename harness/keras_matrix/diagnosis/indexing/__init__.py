"""Writes the release index from the released packages. `diagnose` imports none of this."""
