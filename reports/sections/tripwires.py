"""What the tripwires counted, in the logs of which ranks."""

from collections.abc import Iterator, Sequence

from sparkqual.orchestrator.evidence.run import Run
from sparkqual.orchestrator.verdict.judgement import ArmJudgement, TripwireTotal
from sparkqual.orchestrator.verdict.tripwires import unexpected
from sparkqual.reports.blocks import Block, Excerpt, Fold, Table
from sparkqual.reports.figures import counted, moment, number
from sparkqual.reports.markdown import Markdown, code, joined, names, say
from sparkqual.reports.sections import wording


def folds(run: Run, arms: Sequence[ArmJudgement]) -> Iterator[Fold]:
    if not (wires := run.outline.tripwires):
        return
    table = Table(["Arm", "Tripwire", "Node", "Hits:", "When (UTC)", "Values", "Suspect requests"])
    first: dict[str, Excerpt] = {}
    for arm in arms:
        for alike in _alike(arm.tripwires):
            total = alike[0]
            times = min(each.first for each in alike), max(each.last for each in alike)
            table.add(
                code(arm.name),
                joined([code(total.name), "(only counted)" * (not total.fatal)], " "),
                wording.ranks(each.node for each in alike),
                number(total.count) + " each" * (len(alike) > 1),
                " to ".join(dict.fromkeys(moment(at)[11:] for at in times)),
                _ranges(total),
                names((name for each in alike for name in each.suspects), 2),
                notable=total.fatal,
            )
            first.setdefault(total.name, Excerpt(say("The first hit of {}:", code(total.name)), total.line))
    launched = [arm for arm in arms if any(each.check == "launch" and each.met for each in arm.results)]
    clean = [arm.name for arm in launched if arm.closed and not arm.tripwires]
    patterns = Table(["Tripwire", "Pattern", "Watches"])
    for wire in wires:
        patterns.add(
            code(wire.name), code(wire.pattern, 300), "the kernel's log" if wire.kernel else "every rank's log"
        )
    hits = {arm.name: sum(total.count for total in arm.tripwires) for arm in arms if arm.tripwires}
    gist = f"{counted(sum(hits.values()), 'hit')} in {counted(len(hits), 'arm')}" if hits else "no hits"
    blocks: list[Block | Markdown] = [
        table,
        say("No hits on {}.", names(clean)) if clean else Markdown(),
        *list(first.values())[:5],
        patterns,
    ]
    yield Fold("Tripwires", gist, blocks, open=any(any(unexpected(arm)) for arm in arms))


def _alike(totals: Sequence[TripwireTotal]) -> list[list[TripwireTotal]]:
    groups: dict[object, list[TripwireTotal]] = {}
    for total in totals:
        groups.setdefault((total.name, total.count, *total.ranges.items()), []).append(total)
    return list(groups.values())


def _ranges(total: TripwireTotal) -> Markdown:
    spans = {name: "..".join(dict.fromkeys(f"{end:.12g}" for end in ends)) for name, ends in total.ranges.items()}
    return joined((code(f"{name}={span}") for name, span in list(spans.items())[:8]), " ")
