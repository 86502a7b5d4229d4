"""The detail of checks that talk to an engine."""

from typing import Literal

from sparkqual.orchestrator.evidence.frozen import Frozen


class Generation(Frozen):
    """A greedy reply to a synthetic prompt."""

    text: str
    tokens: tuple[str, ...] = ()
    logprobs: tuple[float, ...] = ()
    """One for each token. Both are empty if the engine gives none."""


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
    """The engine's own words, which an expectation's `log` may match. Empty for the user's own requests."""
    warmed_by: int | None = None
    """The size of the prompt sent first. The request was warm only if `cached_tokens` says so."""
    generations: tuple[Generation, ...] = ()
    """For parity: the reply, each time that the prompt was sent."""
    prefill_gap: float | None = None
    """For parity: the largest difference between a token's logprob in decode and in prefill, in nats."""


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
    pattern: str = ""
    """The failing sizes in a phrase, such as "every odd size from 10353 to 10367"."""


class SoakPoint(Frozen):
    """One interval of a soak, ending `seconds` into it."""

    seconds: float
    tokens_per_second: float
    first_token_seconds: float | None = None
    request_seconds: float | None = None
    available_bytes: dict[str, int] = {}


class Lane(Frozen):
    """One of a soak's streams. The token counts are of follow-up turns, which a prefix cache should mostly hold."""

    requests: int = 0
    prompt_tokens: int = 0
    cached_tokens: int | None = None


class SoakDetail(Frozen):
    """The figures are those of the last stretch. A reboot starts a new one."""

    kind: Literal["soak"] = "soak"
    load: Literal["synthetic", "requests", "command"] = "synthetic"
    duration: float
    """As asked for."""
    longest_stretch: float
    stretches: int = 1
    paused_seconds: float = 0
    """Lost to a dropped link, and made up at the end."""
    requests: int = 0
    """Or how many times the command ran."""
    failures: int = 0
    output_tokens: int = 0
    longest_prompt: int | None = None
    lanes: tuple[Lane, ...] = ()
    series: tuple[SoakPoint, ...] = ()
    """At most 60 points."""
    memory_growth: dict[str, int] = {}
    """For each node, how far its available bytes fell from the first quarter of the stretch to the last."""


class ParityDetail(Frozen):
    kind: Literal["parity"] = "parity"
    generations: dict[str, tuple[Generation, ...]] = {}
    """For each prompt, by its size: the reply, each time that it was sent."""
    prefill_gap: float | None = None
    """None where the engine cannot score a prompt."""


class BenchRound(Frozen):
    """One batch of requests, sent together. A figure is None if the replies could not show it."""

    ttft: float | None = None
    """Seconds to the first token: the median of the streams."""
    prefill: float | None = None
    """Prompt tokens a second, all streams together."""
    decode: float | None = None
    """Output tokens a second after each stream's first, all streams together."""
    itl: float | None = None
    """Seconds from one token to the next: the median of the streams' means."""
    longest_gap: float | None = None
    """The longest wait between two tokens of one stream, in seconds."""


class BenchLevel(Frozen):
    streams: int
    rounds: tuple[BenchRound, ...]

    def values(self, figure: str) -> list[float]:
        return [value for each in self.rounds if (value := getattr(each, figure)) is not None]


class BenchDetail(Frozen):
    kind: Literal["bench"] = "bench"
    launch: int = 1
    levels: tuple[BenchLevel, ...] = ()
    clocks: dict[str, float] = {}
    """Each node's median GPU clock under load, in MHz."""


ServingDetail = LaunchDetail | ProbeDetail | SoakDetail | ParityDetail | BenchDetail
