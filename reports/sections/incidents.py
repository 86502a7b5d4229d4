"""What the infrastructure did, and what was done about it."""

from collections import Counter
from collections.abc import Iterator

from sparkqual.orchestrator.evidence.run import Run
from sparkqual.orchestrator.evidence.timeline import Incident, IncidentKind
from sparkqual.reports.blocks import Fold, Table
from sparkqual.reports.figures import moment
from sparkqual.reports.markdown import code, joined


def folds(run: Run) -> Iterator[Fold]:
    if not (incidents := list(run.each(Incident))):
        return
    table = Table(["When (UTC)", "Kind", "Node", "During", "What happened", "What was done"])
    for each in incidents:
        during = joined(map(code, filter(None, (each.arm, each.check, each.case))), " / ")
        row = moment(each.at)[11:], each.kind.replace("_", " "), each.node, during, each.detail, each.action
        table.add(*row, notable=each.kind not in (IncidentKind.LINK, IncidentKind.LOCK))
    kinds = Counter(each.kind.replace("_", " ") for each in incidents)
    yield Fold("Incidents", ", ".join(f"{kind} ×{count}" for kind, count in kinds.items()), [table])
