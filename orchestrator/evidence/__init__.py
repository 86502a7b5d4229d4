"""Frozen facts, with no SQL and no I/O."""
