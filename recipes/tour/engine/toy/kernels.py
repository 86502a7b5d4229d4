"""One rank's share of the arithmetic."""

from __future__ import annotations

from .layout import ROW_BYTES, SMALL, place

MODULUS = 2**61 - 1


class MisalignedLoad(Exception):
    pass


def fold(rank: int, state: int, rows: list[int]) -> int:
    """Take rows into a rank's state. Each rank has its own weight, so no reply is right without all of them."""
    weight = 1_000_003 + 2 * rank
    for row in rows:
        state = (state * weight + row + 1) % MODULUS
    return state


def extend(rank: int, state: int, rows: list[int]) -> int:
    """Fold a chunk that continues a prompt, by way of the chunk buffer."""
    buffer, start = place(rows)
    if len(rows) <= SMALL and start * ROW_BYTES % 16:
        raise MisalignedLoad(f"the decode kernel cannot load {len(rows)} rows at byte {start * ROW_BYTES}")
    return fold(rank, state, buffer[start : start + len(rows)])
