"""What comes of holding one arm's readings against another's."""

from collections.abc import Callable, Sequence

from sparkqual.orchestrator.evidence.frozen import Frozen
from sparkqual.orchestrator.evidence.measurement import Reading
from sparkqual.orchestrator.evidence.outcome import Outcome
from sparkqual.orchestrator.evidence.outline import CheckOutline


class Comparison(Frozen):
    """The compared arm's outcome. Each kind of check subclasses this with the figures for its table."""

    outcome: Outcome
    reason: str = ""
    failed: tuple[str, ...] = ()
    """The cases that count against the arm."""


Compare = Callable[[CheckOutline, Sequence[Reading], Sequence[Reading]], Comparison]
"""Takes the check, the arm's readings and the reference's: one for each launch and repeat, none of them unknown."""
