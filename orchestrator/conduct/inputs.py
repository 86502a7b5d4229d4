"""A recipe's `inputs`: what an arm depends on besides its source, which must match across ranks and arms."""

from functools import partial

from sparkqual.orchestrator.cluster.hold import Hold
from sparkqual.orchestrator.conduct.context import Context
from sparkqual.orchestrator.conduct.images import Images, ToolFailed
from sparkqual.orchestrator.conduct.readiness import is_waking
from sparkqual.orchestrator.evidence.build import Build, Input
from sparkqual.orchestrator.spec.recipe import Image


async def hash_inputs(context: Context, arm: str, hold: Hold) -> tuple[tuple[Input, ...], str]:
    """Returns the inputs, and what is wrong if one is missing."""
    scope, inputs = context.scope(arm, hold.name), list[Input]()
    waking = partial(is_waking, context.journal, hold.name, context.plan.hosts.recovery)
    for each in context.plan.recipe.inputs:
        if isinstance(each, Image):
            try:
                sha256 = await Images(context, arm, hold, waking).content(name := scope.text(each.image))
            except ToolFailed as failure:
                return tuple(inputs), str(failure)
        else:
            sha256 = await hold.ask("hash", folder=context.folder, path=(name := scope.text(each.path)))
        if sha256 is None:
            return tuple(inputs), f"the input {name} is missing"
        inputs.append(Input(name=name, sha256=sha256))
    return tuple(inputs), ""


def disagreement(context: Context, build: Build) -> str:
    """Ranks must agree on each input, wherever each keeps it. Arms must agree on those that they name alike."""
    if not build.inputs:
        return ""
    for other in (*context.sighted, *(fact for fact in context.journal.writer.facts if isinstance(fact, Build))):
        for own, theirs in zip(build.inputs, other.inputs, strict=False):
            if (
                other.status.proven
                and own.sha256 != theirs.sha256
                and (other.arm == build.arm or own.name == theirs.name)
            ):
                rank = context.plan.outline.rank(other.node)
                return f"the input {own.name} differs from that of {other.arm} on rank {rank}"
    context.sighted.append(build)
    return ""
