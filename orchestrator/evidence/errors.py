"""The failures that a user can act on. Anything else that escapes is a bug."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    """One thing wrong with the user's input."""

    cause: str
    fix: str = ""
    file: str = ""
    line: int | None = None

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}: " if self.line else f"{self.file}: " if self.file else ""
        return f"{place}{self.cause}" + (f"\n  {self.fix}" if self.fix else "")


class SparkqualError(Exception):
    """A failure whose message is written for the user."""


class BadInput(SparkqualError):
    """Files or arguments that cannot be used, with every problem found."""

    def __init__(self, *problems: Problem | str) -> None:
        self.problems = tuple(Problem(each) if isinstance(each, str) else each for each in problems)
        super().__init__("\n".join(map(str, self.problems)))


class Unavailable(SparkqualError):
    """The cluster is unreachable or busy, so nothing ran."""


class RecordError(SparkqualError):
    """The controller's own state cannot be read or written, as when its disk is full."""
