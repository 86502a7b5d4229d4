"""A log as a stream of plain lines."""

import re
from collections.abc import Iterator
from pathlib import Path

LONGEST = 4 << 20
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(?:\a|\x1b\\)|[ -/]*[0-~])|[\x0e\x0f]")


def lines(path: Path) -> Iterator[str]:
    """Each line without colour codes. All end in a newline but a torn last one, and a huge one loses its middle."""
    with path.open(encoding="utf-8", errors="replace") as file:
        while line := file.readline(LONGEST):
            if not line.endswith("\n"):
                tail = ""
                while not tail.endswith("\n") and (more := file.readline(LONGEST)):
                    tail = (tail + more)[-LONGEST:]
                line += tail
            yield _ESCAPE.sub("", line) if "\x1b" in line else line


def clip(text: str, width: int) -> str:
    """Keeps both ends, since a runner's mark may follow a test's own output on the same line."""
    return text if len(text) <= width else f"{text[: width // 2]}…{text[-width // 2 :]}"
