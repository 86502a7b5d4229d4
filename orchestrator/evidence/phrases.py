"""Wording that reasons, listings and views share."""

from collections.abc import Sequence


def some(names: Sequence[str], most: int) -> str:
    """`a, b`, or `a, b and 9 more`."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
