"""Seeded faults, in runs whose verdict is known. See docs/recovery.md."""
