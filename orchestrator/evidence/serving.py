"""The detail of checks that talk to an engine."""

from typing import Literal

from sparkqual.orchestrator.evidence.frozen import Frozen


class Exchange(Frozen):
    """One request and what came of it. A figure that the engine did not report is None, never zero."""

    request_sha256: str
    synthetic: bool = True
    prompt_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    seconds: float = 0
    first_token_seconds: float | None = None
    error: str = ""
    """The engine's own words, which an expectation's `log` may match."""


class LaunchDetail(Frozen):
    kind: Literal["launch"] = "launch"
    seconds: float = 0
    model: str | None = None
    context: int | None = None
    dialect: str | None = None
    warm_from: int | None = None
    """The run that left this engine serving, if this run did not launch it."""


class ProbeDetail(Frozen):
    kind: Literal["probe"] = "probe"
    api: str


ServingDetail = LaunchDetail | ProbeDetail
