"""The `checks` of a recipe."""

from enum import StrEnum
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from sparkqual.orchestrator.spec.model import Flaw, Spec, nearest, suggestion
from sparkqual.orchestrator.spec.values import (
    MAX_SIZES,
    Count,
    Duration,
    Fraction,
    Json,
    Many,
    Name,
    Regex,
    Sizes,
    Template,
)

RunnerName = Literal[
    "auto", "doctest", "gtest", "catch2", "ctest", "pytest", "unittest", "zig", "cargo", "go", "junit",
    "observations", "exit",
]  # fmt: skip
Figure = Literal["decode", "prefill", "ttft", "itl"]
Streams = Annotated[int, Field(ge=1, le=4096)]
Warmers = Annotated[
    Annotated[bool, Tag("<flag>")] | Annotated[dict[Count, Count], Tag("<sizes>")],
    Discriminator(lambda value: "<sizes>" if isinstance(value, dict) else "<flag>"),
]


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
    repeat: Annotated[int, Field(ge=1, le=100_000)] = 1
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
    min_cases: Count = 1
    against: Name | None = None
    nodes: Where = Where.ANY
    engine: bool = False

    @property
    def needs_engine(self) -> bool:
        return self.engine

    @model_validator(mode="after")
    def _countable(self) -> Self:
        if self.runner == "junit" and not self.results:
            raise Flaw("`runner: junit` needs `results`", "Add the path of the XML file that the command writes.")
        if self.results and self.runner not in ("junit", "auto"):
            raise Flaw(f"`runner: {self.runner}` reads no `results`", "Use `runner: junit`.", ("results",))
        if self.runner == "exit" and self.min_cases > 1:
            raise Flaw("`runner: exit` counts no cases", "Choose a runner that does.", ("min_cases",))
        return self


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
    extra: Json = {}
    """More fields for every request body, over those of `serve.extra`."""


class ProbeCheck(EngineCheck):
    kind: Literal["probe"]
    api: Api = Api.CHAT
    tokens: Sizes = ()
    neighbours: Annotated[int, Field(ge=0, le=256)] = 0
    warm_prefix: Warmers = False
    min_cached: Annotated[int, Field(ge=0)] | None = None
    tool: bool = False
    output: Count = 64
    stall: Duration = 300
    requests: Template | None = None

    @property
    def sizes(self) -> set[int]:
        """`tokens` with their neighbours."""
        return {
            near for size in self.tokens for near in range(max(size - self.neighbours, 1), size + self.neighbours + 1)
        }

    @model_validator(mode="after")
    def _has_cases(self) -> Self:
        if not self.tokens and not self.requests:
            raise Flaw("a probe needs `tokens` or `requests`", "Add sizes, such as `tokens: [512, 4096]`.")
        if self.tool and self.api is Api.COMPLETIONS:
            raise Flaw("the completions API has no tools", "Use `api: chat` or `api: responses`.", ("tool",))
        if len(sizes := self.sizes) > MAX_SIZES:
            raise Flaw(f"there are more than {MAX_SIZES} sizes", "Ask for fewer.", ("neighbours",))
        for size in self.warm_prefix if isinstance(self.warm_prefix, dict) else ():
            if size not in sizes:
                raise Flaw(f"{size} is not among `tokens`", "Write {SIZE: WARMER_SIZE}.", ("warm_prefix", str(size)))
        return self


class SoakCheck(EngineCheck):
    kind: Literal["soak"]
    duration: Duration
    streams: Streams = 4
    tokens: Count = 1024
    output: Count = 256
    temperature: Annotated[float, Field(ge=0)] = 0.7
    turns: Count = 8
    stall: Duration = 300
    stop_on: Literal["first_failure"] | None = None
    requests: Template | None = None
    run: Template | None = None

    @property
    def limit(self) -> float:
        return self.timeout or 3 * self.duration + 3600

    @model_validator(mode="after")
    def _can_finish(self) -> Self:
        if self.requests and self.run:
            raise Flaw("a soak has one workload", "Keep either `requests` or `run`.", ("run",))
        if self.timeout and self.timeout <= self.duration:
            raise Flaw("the soak would time out before its `duration`", "Raise or remove `timeout`.", ("timeout",))
        return self


class BenchCheck(EngineCheck):
    kind: Literal["bench"]
    tokens: Count = 2048
    output: Count = 128
    streams: Annotated[Many[Streams], Field(min_length=1)] = (1,)
    rounds: Count = 8
    launches: Count = 1
    against: Name | None = None
    tolerance: Fraction = 0.03
    gate: Annotated[Many[Figure], Field(min_length=1)] = ("decode",)


class ParityCheck(EngineCheck):
    kind: Literal["parity"]
    against: Name
    tokens: Annotated[Sizes, Field(min_length=1)] = (64, 512)
    output: Count = 64
    logprobs: Annotated[float, Field(ge=0)] | None = None


AnyCheck = TestCheck | FindingsCheck | ProbeCheck | SoakCheck | BenchCheck | ParityCheck
KINDS = tuple(get_args(model.model_fields["kind"].annotation)[0] for model in get_args(AnyCheck))


def _of_a_kind(data: Any) -> Any:
    if isinstance(data, CommonCheck):
        return data
    if not isinstance(data, dict):
        raise Flaw("a check is a mapping with a `kind`", "Write it like {kind: test, run: make test}.")
    if "kind" not in data:
        if key := nearest("kind", data):
            raise Flaw(f"unknown key `{key}`", "Did you mean `kind`?", (key,))
        raise Flaw("`kind` is missing", f"Choose from: {', '.join(KINDS)}.")
    if data["kind"] not in KINDS:
        raise Flaw(f"`{data['kind']}` is not a kind of check", suggestion(str(data["kind"]), KINDS), ("kind",))
    return data


Check = Annotated[AnyCheck, Field(discriminator="kind"), BeforeValidator(_of_a_kind)]


def reference_of(check: AnyCheck) -> str | None:
    """The arm that a check is compared with."""
    return None if isinstance(check, ProbeCheck | SoakCheck) else check.against
