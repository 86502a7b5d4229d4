"""The recipe file."""

from typing import Literal

from pydantic import Field, JsonValue

from sparkqual.orchestrator.evidence.outcome import Expect
from sparkqual.orchestrator.spec.checks import Check
from sparkqual.orchestrator.spec.model import Spec
from sparkqual.orchestrator.spec.serve import Serve, Tripwire
from sparkqual.orchestrator.spec.values import Duration, Name, Regex, RelativePath, Template


class RemotePatch(Spec):
    repo: Template
    ref: Template
    path: Template


class Source(Spec):
    repo: Template
    ref: Template | None = None
    patches: tuple[Template | RemotePatch, ...] = ()


class File(Spec):
    path: Template


class Image(Spec):
    image: Template


class BuildSpec(Spec):
    run: Template
    artifacts: tuple[RelativePath | Image, ...]
    must_log: tuple[str, ...] = ()
    keep: tuple[RelativePath, ...] = ()
    inputs: tuple[RelativePath, ...] = ()
    nodes: Literal["all", "head"] = "all"
    timeout: Duration = 3600


class Edit(Spec):
    file: RelativePath
    find: str
    replace: str


class Overlay(Spec):
    arm: Name = Field(alias="from")
    paths: tuple[RelativePath, ...]


class Mutate(Spec):
    """`mutate: hunks`, or `mutate: {hunks: true, paths, checks}`."""

    hunks: Literal[True] = True
    paths: tuple[str, ...] = ()
    checks: tuple[Name, ...] | None = None


class ExpectSpec(Spec):
    outcome: Expect = Expect.PASS
    cases: tuple[str, ...] = ()
    only: bool = False
    log: Regex | None = None
    why: str | None = None


class Arm(Spec):
    parent: Name | None = Field(None, alias="from")
    source: Source | None = None
    ref: Template | None = None
    patches: tuple[Template | RemotePatch, ...] = ()
    edits: tuple[Edit, ...] = ()
    overlay: Overlay | None = None
    vars: dict[str, JsonValue] = {}
    env: dict[str, Template] = {}
    rebuild: bool = False
    mutate: Mutate | None = None
    checks: tuple[Name, ...] | None = None
    expect: dict[Name, ExpectSpec] = {}


class Recipe(Spec):
    name: Name
    title: str = ""
    world: int | None = None
    source: Source | None = None
    vars: dict[str, JsonValue] = {}
    env: dict[str, Template] = {}
    inputs: tuple[File | Image, ...] = ()
    build: BuildSpec | None = None
    serve: Serve | None = None
    tripwires: dict[Name, Tripwire] = {}
    checks: dict[Name, Check]
    arms: dict[Name, Arm] = {"main": Arm()}
    scope: tuple[str, ...] = ()
    redact: tuple[str, ...] = ()
