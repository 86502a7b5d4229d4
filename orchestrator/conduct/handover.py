"""What one controller leaves for the next: `resume`, `stop`, or a run that adopts an engine."""

from sparkqual.orchestrator.evidence.frozen import Frozen


class Options(Frozen):
    """How to conduct a run. Times are in seconds."""

    wait: float = 0
    """How long to queue for the lock."""
    fail_fast: bool = False
    preflight: bool = False
    keep_up: float = 0
    reuse: int | None = None
    reuse_benchmarks: bool = False


class Kept(Frozen):
    """An engine that was left serving."""

    run: int
    arm: str
    launch: str
    """What the ids of its jobs begin with."""
    served: bool
    """False for a launch that failed, and was left to be inspected."""
    tenures: dict[str, str]
    until: float

    def wrote(self, log: str) -> bool:
        """Whether a log, by its name in any run's record, is one of this engine's."""
        return f".{self.launch}-" in log


class Handover(Frozen):
    session: str
    epoch: int = 1
    options: Options = Options()
    kept: Kept | None = None
    """In a finished run, what it left. In any other, what it inherited and has not yet dealt with."""
