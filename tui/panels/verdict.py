"""Why a run stands as it does, and what it does not show."""

import shlex

from rich.console import Group, RenderableType

from sparkqual.tui.panels import timeline
from sparkqual.tui.panels.banner import standing
from sparkqual.tui.panels.sections import section
from sparkqual.tui.snapshot import Snapshot
from sparkqual.tui.wording import line, prose


def document(snapshot: Snapshot) -> RenderableType:
    outline, judgement = snapshot.run.outline, snapshot.judgement
    local = ["It ran on the built-in cluster, not on real nodes."] if outline.local else []
    return Group(
        line(standing(snapshot.run, judgement), f"  {outline.title}"),
        *section("Reasons", map(prose, judgement.reasons)),
        *section("Warnings", map(prose, judgement.warnings)),
        *section("Left out", map(prose, outline.left_out)),
        *section("Scope", map(prose, [*local, *outline.scope])),
        *section("Timeline", [timeline.document(snapshot)]),
        *section("Command", [prose(shlex.join(("sparkqual", *outline.command)))] if outline.command else []),
    )
