"""Rule 2: the verdict, as a pure function of the record."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from sparkqual.orchestrator.evidence.outcome import LAUNCH, Expect, Outcome
from sparkqual.orchestrator.evidence.outline import Outline
from sparkqual.orchestrator.evidence.run import AnyFact, Run, State
from sparkqual.orchestrator.evidence.timeline import Incident, Machine, Note
from sparkqual.orchestrator.verdict.against import compared
from sparkqual.orchestrator.verdict.caveats import caveats
from sparkqual.orchestrator.verdict.expectations import weigh
from sparkqual.orchestrator.verdict.judgement import ArmJudgement, Judgement, Result, Verdict
from sparkqual.orchestrator.verdict.mutants import with_fate
from sparkqual.orchestrator.verdict.observation import observe
from sparkqual.orchestrator.verdict.tripwires import unexpected


def judge(run: Run) -> Judgement:
    arms = _weighed(run)
    contradictions = list(_contradictions(arms))
    doubts = list(_doubts(run, arms))
    notes = [_prefixed(note) for note in run.each(Note) if not note.doubts]
    return Judgement(
        verdict=Verdict.REJECTED if contradictions else Verdict.INCONCLUSIVE if doubts else Verdict.QUALIFIED,
        partial=bool(run.outline.left_out),
        reasons=(*contradictions, *doubts),
        warnings=tuple(
            dict.fromkeys([*run.outline.warnings, *caveats(run.outline, {arm.name: arm for arm in arms}), *notes])
        ),
        arms=tuple(arms),
    )


def _weighed(run: Run) -> list[ArmJudgement]:
    outline = run.outline
    facts: defaultdict[str | None, list[AnyFact]] = defaultdict(list)
    for fact in run.facts:
        if not isinstance(fact, Machine):
            facts[fact.arm].append(fact)
    observed = [observe(outline, arm, facts[arm.name]) for arm in outline.arms]

    checks = {check.name: check for check in outline.checks}
    columns: defaultdict[str, dict[str, Result]] = defaultdict(dict)
    for seen in observed:
        for result in seen.results:
            columns[result.check][result.arm] = result
    for name, column in columns.items():
        if against := checks[name].against:
            reference = column.get(against)
            column.update({arm: compared(checks[name], result, reference) for arm, result in column.items()})

    arms = []
    for arm, seen in zip(outline.arms, observed, strict=True):
        results = [weigh(arm, checks[name], columns[name]) for name in arm.expect]
        arms.append(with_fate(arm, seen.model_copy(update={"results": _past_the_launch(outline, results)})))
    return arms


def _past_the_launch(outline: Outline, results: Sequence[Result]) -> tuple[Result, ...]:
    """Where the failed launch is the bug, the checks that it blocked gate nothing."""
    if not any(each.check == LAUNCH and each.met and each.outcome is not Outcome.PASSED for each in results):
        return tuple(results)
    return tuple(
        each.but(gates=False, fate=None, remark="the launch failed, as expected")
        if each.outcome is Outcome.BLOCKED and outline.check(each.check).engine
        else each
        for each in results
    )


def _contradictions(arms: Sequence[ArmJudgement]) -> Iterator[str]:
    for arm in arms:
        contradicted = [result for result in arm.results if result.met is False]
        yield from map(_account, contradicted)
        told = {name for result in contradicted for name in result.tripped}
        for name in dict.fromkeys(total.name for total in unexpected(arm) if total.name not in told):
            yield f"{arm.name}: the tripwire {name} fired"


def _doubts(run: Run, arms: Sequence[ArmJudgement]) -> Iterator[str]:
    results = [result for arm in arms for result in arm.results if result.gates]
    finished = run.state is State.FINISHED
    if not finished:
        yield "the run is still going" if run.state is State.RUNNING else f"the run was {run.state}"
        if (incidents := list(run.each(Incident))) and (last := incidents[-1]).halts:
            yield f"{last.detail}: {last.action}"
    yield from (_prefixed(note) for note in run.each(Note) if note.doubts)
    undecided = [result for result in results if result.met is None]
    yield from (_account(result) for result in undecided if finished or not result.pending)
    if not finished or undecided:
        return
    yield from (f"{arm.name} did not run to its end" for arm in arms if not arm.closed)
    passes = [each for each in results if each.expected.outcome is Expect.PASS]
    if all(each.check == LAUNCH or each.reference for each in passes):
        yield "no check was expected to pass, so nothing was shown to work"


def _account(result: Result) -> str:
    details = "; ".join(filter(None, (result.remark, result.reason)))
    verb = "was " if result.outcome.unknown or result.outcome is Outcome.DOWN else ""
    seen = f"{result.arm}: {result.check} {verb}{result.outcome}, expected {result.expected.outcome}"
    return f"{seen}: {details}" if details else seen


def _prefixed(note: Note) -> str:
    return f"{note.arm}: {note.text}" if note.arm else note.text
