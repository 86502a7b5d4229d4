"""The kinds of check. A new one is a module with a `measure`, a model in `spec.checks`, and a line here."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib import import_module
from typing import cast

from sparkqual.orchestrator.checks.stage import Stage
from sparkqual.orchestrator.evidence.measurement import Reading
from sparkqual.orchestrator.spec.checks import CommonCheck

Measure = Callable[[CommonCheck, Stage], Awaitable[Reading]]


@dataclass(frozen=True)
class Kind:
    module: str
    """Imported on first use, so that a run without an engine never loads an HTTP client."""
    generates: bool = False
    """It asks the engine for text, so the engine is ready only once it has produced some."""
    casewise: bool = False
    """All of its work is in `Stage.case`, so an incident costs one case and not the whole check."""

    @property
    def measure(self) -> Measure:
        return cast(Measure, import_module(f"{__package__}.{self.module}").measure)


KINDS = {
    "test": Kind("test"),
    "findings": Kind("findings"),
    "probe": Kind("probe", generates=True, casewise=True),
    "soak": Kind("soak", generates=True),
    "bench": Kind("bench", generates=True),
    "parity": Kind("parity", generates=True, casewise=True),
}
