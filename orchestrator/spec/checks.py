"""The `checks` of a recipe."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from sparkqual.orchestrator.spec.model import Spec
from sparkqual.orchestrator.spec.values import Duration, Fraction, Name, Regex, Template

RunnerName = Literal[
    "auto", "doctest", "gtest", "catch2", "ctest", "pytest", "unittest", "zig", "cargo", "go", "junit",
    "observations", "exit",
]  # fmt: skip
Figure = Literal["decode", "prefill", "ttft", "itl"]


class Where(StrEnum):
    ANY = "any"
    HEAD = "head"
    ALL = "all"
    CONTROLLER = "controller"


class Api(StrEnum):
    CHAT = "chat"
    RESPONSES = "responses"
    COMPLETIONS = "completions"


class CommonCheck(Spec):
    timeout: Duration | None = None
    repeat: int = 1
    requires: Template | None = None

    @property
    def limit(self) -> float:
        """How long one repeat may take."""
        return self.timeout or 3600

    @property
    def needs_engine(self) -> bool:
        return True


class TestCheck(CommonCheck):
    __test__ = False

    kind: Literal["test"]
    run: Template
    runner: RunnerName = "auto"
    results: Template | None = None
    min_cases: int = 1
    against: Name | None = None
    nodes: Where = Where.ANY
    engine: bool = False

    @property
    def needs_engine(self) -> bool:
        return self.engine


class FindingsCheck(CommonCheck):
    kind: Literal["findings"]
    run: Template
    pattern: Regex | None = None
    against: Name | None = None
    nodes: Where = Where.ANY

    @property
    def needs_engine(self) -> bool:
        return False


class EngineCheck(CommonCheck):
    extra: dict[str, JsonValue] = {}
    """More fields for every request body, over those of `serve.extra`."""


class ProbeCheck(EngineCheck):
    kind: Literal["probe"]
    api: Api = Api.CHAT
    tokens: tuple[int, ...] = ()
    """Ranges such as `10340..10370` are spelt out on reading."""
    neighbours: int = 0
    warm_prefix: bool | dict[int, int] = False
    min_cached: int | None = None
    tool: bool = False
    output: int = 64
    stall: Duration = 300
    requests: str | None = None


class SoakCheck(EngineCheck):
    kind: Literal["soak"]
    duration: Duration
    streams: int = 4
    tokens: int = 1024
    output: int = 256
    temperature: float = 0.7
    turns: int = 8
    stall: Duration = 300
    stop_on: Literal["first_failure"] | None = None
    requests: str | None = None
    run: Template | None = None

    @property
    def limit(self) -> float:
        return self.timeout or 3 * self.duration + 3600


class BenchCheck(EngineCheck):
    kind: Literal["bench"]
    tokens: int = 2048
    output: int = 128
    streams: tuple[int, ...] = (1,)
    rounds: int = 8
    launches: int = 1
    against: Name | None = None
    tolerance: Fraction = 0.03
    gate: tuple[Figure, ...] = ("decode",)


class ParityCheck(EngineCheck):
    kind: Literal["parity"]
    against: Name
    tokens: tuple[int, ...] = (64, 512)
    output: int = 64
    logprobs: float | None = None


Check = Annotated[
    TestCheck | FindingsCheck | ProbeCheck | SoakCheck | BenchCheck | ParityCheck, Field(discriminator="kind")
]
