"""Where a chunk's rows lie in the buffer that the kernels read."""

from __future__ import annotations

CHUNK = 256
"""Rows in one step of a prefill."""
ROW_BYTES = 8
SMALL = 16
"""A chunk of up to this many rows goes to the decode kernel, which loads 16 bytes at a time."""


def place(rows: list[int]) -> tuple[list[int], int]:
    """The buffer for a chunk that continues a prompt, and the slot of its first row."""
    start = CHUNK - len(rows)
    return [0] * start + rows, start
