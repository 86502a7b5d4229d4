"""Finding text in a stream, a chunk at a time, with a turn for the keyboard between chunks."""

import asyncio
import re
from dataclasses import dataclass

from sparkqual.tui.logs.log import Log
from sparkqual.tui.logs.stream import Line, Stream

CHUNK = 1 << 17
MARGIN = 1024
"""Read on both sides of a chunk, so that a match may lie across its edge. No query is longer."""


@dataclass(frozen=True)
class Query:
    name: str
    patterns: tuple[str, ...]
    """Each begins with a literal, which `re` finds at the speed of memory. An alternation is ten times slower."""
    fold: bool = True
    """Whether the patterns are held against lower-cased text."""

    @classmethod
    def of(cls, text: str) -> "Query":
        """Plain text, in either case unless it has a capital."""
        return cls(text, (re.escape(text[: MARGIN // 4]),), fold=text == text.lower())

    @property
    def highlight(self) -> re.Pattern[str]:
        return re.compile("|".join(self.patterns), re.ASCII | (re.IGNORECASE if self.fold else 0))

    def matches(self, log: Log, start: int, end: int, *, last: bool) -> int | None:
        """The first or last offset from `start` up to `end` at which a match begins."""
        base = max(start - MARGIN, 0)
        data = log.bytes.read(base, end - base + MARGIN)
        data = data.lower() if self.fold else data
        found = []
        for pattern in self.patterns:
            starts = (base + match.start() for match in re.compile(pattern.encode()).finditer(data, start - base))
            inside = (offset for offset in starts if offset < end)
            if (offset := max(inside, default=None) if last else next(inside, None)) is not None:
                found.append(offset)
        return (max if last else min)(found, default=None)


ERRORS = Query(
    "an error",
    (
        r"error(?<!-werror)(?<!_error)(?![\w.=/-])",
        r"failed(?<!\b0 failed)(?<!_failed)(?![\w=])",
        r"fatal\b",
        r"panic(?:ked)?\b",
        r"traceback \(most",
        r"segmentation fault",
        r"core dumped",
        r"out of memory",
        r"illegal memory access",
        r"misaligned",
        r"exception\b",
    ),
)


async def find(stream: Stream, query: Query, beyond: Line | None, *, backward: bool = False) -> Line | None:
    """The nearest line past `beyond` that matches. With no `beyond`, the search begins at the stream's end or start."""
    sizes = stream.measure()
    edges = stream.cut(beyond) if beyond else sizes if backward else [0] * len(sizes)
    if beyond and not backward:
        edges[beyond.log] = stream.logs[beyond.log].end(beyond.offset)
    best = None
    for index, log in enumerate(stream.logs):
        # No log is read past the best line so far.
        limit = stream.cut(best)[index] if best else 0 if backward else sizes[index]
        low, high = (limit, edges[index]) if backward else (edges[index], limit)
        starts = range(low, high, CHUNK)
        for start in reversed(starts) if backward else starts:
            if (offset := query.matches(log, start, min(start + CHUNK, high), last=backward)) is not None:
                best = stream.line(index, offset)
                break
            await asyncio.sleep(0)
    return best
