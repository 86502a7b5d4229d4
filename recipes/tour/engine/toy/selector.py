"""Picks the part of the context that a decode step attends to."""

from __future__ import annotations

RATIO = 4
"""Tokens of context for each candidate."""
CAPTURED = 1024


class Selector:
    def __init__(self) -> None:
        self.stride = CAPTURED
        self.violations = 0

    def select(self, state: int, context: int) -> int:
        live = context // RATIO + 1
        if live > self.stride:
            self.violations += 1
            print(f"toy: TOPK-BOUND-VIOL count={self.violations} live_n={live} baked_stride={self.stride}", flush=True)
            live = self.stride
        return state % live
