"""Several logs as one, in the order in which their lines arrived."""

import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sparkqual.tui.logs.log import Log


class Line(NamedTuple):
    """Lines sort into the order of the stream."""

    arrival: float
    log: int
    offset: int


class Stream:
    def __init__(self, title: str, logs: Sequence[Log]) -> None:
        self.title = title
        self.logs = tuple(logs)

    def measure(self) -> list[int]:
        return [log.measure() for log in self.logs]

    def line(self, log: int, offset: int) -> Line:
        """The line that holds this byte."""
        return self._line(log, self.logs[log].start(offset))

    def text(self, line: Line) -> str:
        return self.logs[line.log].text(line.offset)

    def cut(self, line: Line) -> list[int]:
        """For each log, how many of its bytes come before this line."""
        return [
            line.offset if index == line.log else log.first_line(line.arrival, inclusive=index > line.log)
            for index, log in enumerate(self.logs)
        ]

    def forward(self, line: Line | None) -> Iterator[Line]:
        """From this line on, or from the first."""
        cut = self.cut(line) if line else [0] * len(self.logs)
        return heapq.merge(*(self._lines(index, log.forward(cut[index])) for index, log in enumerate(self.logs)))

    def backward(self, line: Line | None) -> Iterator[Line]:
        """From the one before this line, or from the last."""
        cut = self.cut(line) if line else [log.bytes.size for log in self.logs]
        each = (self._lines(index, log.backward(cut[index])) for index, log in enumerate(self.logs))
        return heapq.merge(*each, reverse=True)

    def _lines(self, log: int, starts: Iterator[int]) -> Iterator[Line]:
        return (self._line(log, start) for start in starts)

    def _line(self, log: int, start: int) -> Line:
        return Line(self.logs[log].arrival(start) if len(self.logs) > 1 else 0, log, start)
