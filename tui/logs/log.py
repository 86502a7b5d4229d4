"""One log, addressed by byte offset."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from pathlib import Path

from sparkqual.orchestrator.record.arrivals import ENTRY, arrivals_of
from sparkqual.tui.logs.window import Window

BLOCK = 2048
"""A line also breaks at a multiple of this, after a whole block with no newline, so no read has to look far."""


class Log:
    def __init__(self, content: Path | bytes, label: str = "") -> None:
        self.label = label
        self.bytes = Window(content)
        self._arrivals = Window(arrivals_of(content) if isinstance(content, Path) else b"")

    def measure(self) -> int:
        """Take in what has been written since, and return the size."""
        size = self.bytes.measure()
        self._arrivals.measure()
        return size

    def start(self, offset: int) -> int:
        """Where the line that holds this byte begins."""
        edge = offset - offset % BLOCK
        first = max(edge - BLOCK, 0)
        newline = self._unified(first, offset - first).rfind(b"\n")
        return first + newline + 1 if newline >= 0 else edge

    def end(self, start: int) -> int:
        """Where the line that begins here ends, its newline included."""
        data = self._unified(start, BLOCK + -start % BLOCK)
        return start + (data.find(b"\n") + 1 or len(data))

    def text(self, start: int) -> str:
        # A character that a forced break would cut in two stays with the line in which it began.
        size = self.end(start) - start
        data = self.bytes.read(start, size + 3)
        forced = start > 0 and start % BLOCK == 0 and self.bytes.read(start - 1, 1) not in b"\r\n"
        first = _continuation(data[:3]) if forced else 0
        last = size if data[size - 1 : size] in b"\r\n" else size + _continuation(data[size:])
        return data[first:last].rstrip(b"\r\n").decode(errors="backslashreplace")

    def forward(self, start: int) -> Iterator[int]:
        """The beginnings of the lines from `start` on."""
        while (end := self.end(start)) > start:
            yield start
            start = end

    def backward(self, end: int) -> Iterator[int]:
        """The beginnings of the lines before `end`, the nearest first."""
        while end > 0:
            yield (end := self.start(end - 1))

    def arrival(self, offset: int) -> float:
        """When this byte reached the controller, or 0 if nobody noted it."""
        after = bisect_right(self._entries(), offset, key=lambda number: self._entry(number)[1])
        return self._entry(after - 1)[0] if after else 0

    def first_line(self, time: float, *, inclusive: bool) -> int:
        """Where the first line begins that arrived after `time`, or at it if `inclusive`."""
        if inclusive and time == 0:
            return 0
        size, entries = self.bytes.size, self._entries()
        number = (bisect_left if inclusive else bisect_right)(entries, time, key=lambda each: self._entry(each)[0])
        offset = self._entry(number)[1] if number in entries else size
        if offset >= size:
            return size
        start = self.start(offset)
        return start if start == offset else self.end(start)

    def _entries(self) -> range:
        return range(self._arrivals.size // ENTRY.size)

    def _entry(self, number: int) -> tuple[float, int]:
        time, offset = ENTRY.unpack(self._arrivals.read(number * ENTRY.size, ENTRY.size).ljust(ENTRY.size, b"\0"))
        return time, offset

    def _unified(self, offset: int, count: int) -> bytes:
        """With a newline for the last byte of each CRLF and each lone CR, as progress bars print."""
        return self.bytes.read(offset, count + 1).replace(b"\r\n", b" \n").replace(b"\r", b"\n")[:count]


def _continuation(data: bytes) -> int:
    return next((index for index, byte in enumerate(data) if byte & 0xC0 != 0x80), len(data))
