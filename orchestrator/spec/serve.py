"""The `serve` and `tripwires` of a recipe."""

from enum import StrEnum
from typing import Literal

from pydantic import JsonValue

from sparkqual.orchestrator.spec.model import Spec
from sparkqual.orchestrator.spec.values import Duration, Regex, Template


class Ranks(StrEnum):
    ALL = "all"
    HEAD = "head"
    WORKERS = "workers"


class Until(Spec):
    """Exactly one of the two is set."""

    port: Template | None = None
    log: Regex | None = None


class LaunchStep(Spec):
    run: Template
    nodes: Ranks = Ranks.ALL
    env: dict[str, Template] = {}
    until: Literal["exit"] | Until | None = None


class LogCommand(Spec):
    run: Template
    nodes: Ranks = Ranks.ALL


class LogFile(Spec):
    """Written as a bare path, or as `{path, nodes}`."""

    path: Template
    nodes: Ranks = Ranks.ALL


class Verify(Spec):
    run: Template
    paths: tuple[str, ...] = ()
    """Globs that choose among the changed files. Empty means all."""


class Serve(Spec):
    steps: tuple[LaunchStep, ...] = ()
    """`run: X` is read as one step on every rank. With no steps, sparkqual attaches."""
    port: Template = "8000"
    host: Template = "localhost"
    """Where the engine listens, as the head sees it."""
    ready: str = "/v1/models"
    timeout: Duration = 40 * 60
    stop: Template | None = None
    alive: Template | None = None
    logs: tuple[LogFile | LogCommand, ...] = ()
    verify: Verify | None = None
    model: Template | None = None
    api_key: Template | None = None
    extra: dict[str, JsonValue] = {}


class Tripwire(Spec):
    pattern: Regex
    log: Literal["ranks", "kernel"] = "ranks"
    fatal: bool = True
