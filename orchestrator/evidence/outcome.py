"""What a check can come to, and what a recipe can claim of it."""

from enum import StrEnum

from sparkqual.orchestrator.evidence.frozen import Frozen

LAUNCH = "launch"
"""The built-in check of every arm that needs an engine."""


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    CRASHED = "crashed"
    DOWN = "down"
    VACUOUS = "vacuous"
    INCOMPLETE = "incomplete"
    BLOCKED = "blocked"

    @property
    def red(self) -> bool:
        """Whether the code under test was seen to fail."""
        return self in (Outcome.FAILED, Outcome.CRASHED)

    @property
    def unknown(self) -> bool:
        """Whether nothing was learnt of the code under test."""
        return self in (Outcome.VACUOUS, Outcome.INCOMPLETE, Outcome.BLOCKED)

    @property
    def severity(self) -> int:
        """For `max`: a failure outweighs an unknown, and an unknown outweighs a pass."""
        return ("passed", "vacuous", "blocked", "incomplete", "down", "failed", "crashed").index(self)


class Expect(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    DOWN = "down"
    ANY = "any"


class Expectation(Frozen):
    outcome: Expect = Expect.PASS
    cases: tuple[str, ...] = ()
    only: bool = False
    log: str | None = None
    why: str | None = None
