"""The bytes of a file that may grow, be missing or be removed at any time."""

from pathlib import Path

SPAN = 1 << 13
"""How much is kept on each side of a small read. A screen's lines are neighbours, and system calls are slow."""


class Window:
    """Shows the file as long as it was at the last `measure`. It may also be given bytes at hand."""

    def __init__(self, content: Path | bytes) -> None:
        self._path = content if isinstance(content, Path) else None
        self._start, self._kept = 0, content if isinstance(content, bytes) else b""
        self.size = len(self._kept)
        self.measure()

    def measure(self) -> int:
        if self._path:
            try:
                size = self._path.stat().st_size
            except OSError:
                size = 0
            if size != self.size:
                self.size, self._kept = size, b""
        return self.size

    def read(self, offset: int, count: int) -> bytes:
        end = min(offset + count, self.size)
        if self._path and offset < end and not self._start <= offset < end <= self._start + len(self._kept):
            self._start = max(offset - SPAN, 0)
            try:
                with self._path.open("rb", buffering=0) as file:
                    file.seek(self._start)
                    self._kept = file.read(end + SPAN - self._start)
            except OSError:
                self._kept = b""
        return self._kept[offset - self._start : end - self._start] if offset < end else b""
