"""A fold for each check, holding the table that is natural to its kind."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from sparkqual.orchestrator.evidence.outcome import Outcome
from sparkqual.orchestrator.evidence.outline import CheckOutline, Outline
from sparkqual.orchestrator.verdict.judgement import Judgement, Result
from sparkqual.reports.blocks import Block, Fold, Table
from sparkqual.reports.markdown import Markdown, code, joined, prose, say
from sparkqual.reports.sections import benches, findings, parities, probes, soaks, tests, wording

EXCERPTS = 4


class Kind(Protocol):
    def gist(self, check: CheckOutline, results: Sequence[Result]) -> str: ...

    def blocks(self, check: CheckOutline, results: Sequence[Result]) -> Iterator[Block | Markdown]: ...


KINDS: dict[str, Kind] = {
    "test": tests,
    "findings": findings,
    "probe": probes,
    "soak": soaks,
    "bench": benches,
    "parity": parities,
}


def folds(outline: Outline, judgement: Judgement) -> Iterator[Fold]:
    for check in outline.checks:
        results = [result for result in judgement.results if result.check == check.name and not result.pending]
        if fold := fold_of(check, results):
            yield fold


def fold_of(check: CheckOutline, results: Sequence[Result], *, claims: bool = True) -> Fold | None:
    kind = KINDS.get(check.kind)
    measured = kind and any(result.cases or (result.reading and result.reading.detail) for result in results)
    if not measured and all(result.outcome is Outcome.PASSED for result in results):
        return None
    blocks = [
        *(kind.blocks(check, results) if kind and measured else [_outcomes(results)]),
        joined(map(_remark, results), " ") if measured and check.kind != "test" else Markdown(),
        joined([wording.claim(result) for result in results if claims and not result.fate][:10], " "),
        *list(wording.excerpts(results))[:EXCERPTS],
    ]
    gist = kind.gist(check, results) if kind and measured else ""
    return Fold(
        "Check", gist, blocks, open=wording.troubling(each for each in results if not each.fate), name=check.name
    )


def _remark(result: Result) -> Markdown:
    """Why a pass or a failure does or does not count, which only the table of a test has a column for."""
    if not result.remark or result.reference or result.fate:
        return Markdown()
    return say("On {}, {}.", code(result.arm), prose(result.remark))


def _outcomes(results: Sequence[Result]) -> Table:
    table = Table(["Arm", "Outcome", "Exit:", "Why"])
    for result in results:
        status = result.reading.exit if result.reading else None
        table.add(code(result.arm), result.outcome, status, prose(wording.why(result)), notable=not result.met)
    return table
