"""`serve.verify`: proof that each rank sees the arm's changed files, and not a stock image's."""

from collections.abc import Mapping

from sparkqual.orchestrator.cluster.hold import Hold
from sparkqual.orchestrator.conduct.context import Context
from sparkqual.orchestrator.conduct.jobs import chore
from sparkqual.orchestrator.conduct.tasks import together
from sparkqual.orchestrator.source.entry import blob_id
from sparkqual.orchestrator.source.globs import select
from sparkqual.orchestrator.spec.serve import Verify


async def mismatches(context: Context, arm: str, holds: Mapping[str, Hold], verify: Verify) -> dict[str, str]:
    """For each node that sees something else, what."""
    outline = context.plan.outline.arm(arm)
    if not outline.tree or not (paths := select(outline.changed_files, verify.paths)):
        return {}
    entries = context.store.entries(outline.tree)

    async def differs(hold: Hold) -> str:
        for path in (path for path in paths if entries[path].mode != "120000"):
            command = context.command(context.scope(arm, hold.name, path=path), verify.run)
            code, content = await chore(hold, {**command, "run": f"exec 2>/dev/null\n{command['run']}"})
            if code != 0:
                return f"`verify` could not print {path} (exit {code})"
            if blob_id(content) != entries[path].sha:
                return f"the engine's {path} differs from the arm's"
        return ""

    findings = await together(map(differs, holds.values()))
    return {name: finding for name, finding in zip(holds, findings, strict=True) if finding}
