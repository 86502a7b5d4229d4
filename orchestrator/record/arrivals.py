"""When each stretch of a log reached the controller. Logs carry no times, so this is what merges the ranks'."""

import struct
import time
from pathlib import Path

ENTRY = struct.Struct("<dQ")
"""Unix time, and the offset from which the log's bytes arrived at or after it. Both only rise."""
GRAIN = 0.05
"""The least time between two entries."""


def arrivals_of(log: Path) -> Path:
    return log.with_name(log.name + ".arrivals")


class Arrivals:
    def __init__(self, log: Path) -> None:
        self._path = arrivals_of(log)
        self._last = 0.0

    def note(self, offset: int) -> None:
        """Call before writing at `offset`, so that a viewer never sees bytes without their time."""
        if (now := time.time()) >= self._last + GRAIN:
            self._last = now
            with self._path.open("ab") as file:
                file.write(ENTRY.pack(now, offset))
