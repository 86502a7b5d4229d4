"""From one command's output and exit status to a reading."""

from sparkqual.orchestrator.checks.runners import status
from sparkqual.orchestrator.checks.runners.reader import Reader
from sparkqual.orchestrator.checks.runners.tally import Tally
from sparkqual.orchestrator.checks.stage import Ran
from sparkqual.orchestrator.evidence.measurement import Reading
from sparkqual.orchestrator.evidence.outcome import Outcome
from sparkqual.orchestrator.evidence.testing import TestDetail
from sparkqual.orchestrator.spec.checks import TestCheck


def read(spec: TestCheck, ran: Ran) -> Reading:
    if spec.runner == "exit":
        return _trust_status(spec, ran)
    reader = Reader(spec.runner)
    if not spec.results:
        reader.read_log(ran.log)
    else:
        for path in ran.collected:
            reader.read_results(path)
        if not ran.collected:
            reader.tally.cut = f"the command wrote no {spec.results}, and a file from before it does not count"
        reader.watch_log(ran.log)
    return _conclude(spec, ran, reader)


def _by_status(ran: Ran) -> tuple[Outcome, str] | None:
    """What the status settles, whatever was printed."""
    if ran.exit is None:
        return Outcome.INCOMPLETE, ran.cut or "the command was cut short"
    if reason := status.never_started(ran.exit):
        return Outcome.BLOCKED, reason
    if signal := status.signal(ran.exit):
        return Outcome.CRASHED, f"died on {signal} (exit {ran.exit})"
    return None


def _trust_status(spec: TestCheck, ran: Ran) -> Reading:
    if settled := _by_status(ran):
        outcome, reason = settled
    elif ran.exit:
        outcome, reason = Outcome.FAILED, f"exit {ran.exit}; no cases were counted"
    elif spec.min_cases > 1:
        outcome, reason = Outcome.INCOMPLETE, "`min_cases` needs a runner that counts cases, and `exit` does not"
    else:
        outcome, reason = Outcome.PASSED, "exit 0; no cases were counted"
    detail = TestDetail(runner="exit", unnamed=reason if outcome.red else "")
    return Reading(outcome=outcome, reason=reason, exit=ran.exit, detail=detail)


def _conclude(spec: TestCheck, ran: Ran, reader: Reader) -> Reading:
    tally, runners = reader.tally, reader.runners.values()
    own_status = ran.exit is not None and any(runner.explains(ran.exit) for runner in runners)
    settled = None if own_status else _by_status(ran)
    idle = bool(tally.empty_runs) and any(ran.exit in runner.empty_exits for runner in runners)
    hint = "; ".join(runner.hint for runner in runners)

    red = bool(tally.failures or tally.total.failures or tally.error)
    unbuilt = bool(runners and tally.unbuilt) and not tally.failures and bool(red or ran.exit or not tally.runs)
    # A summary counts beside a death only when the runner wrote it in its signal handler.
    believed = (tally.runs or unbuilt) and not tally.cut and (not settled or tally.crash)
    cases = tally.total.cases if believed else None
    unnamed = _unnamed(tally, ran.exit if cases != 0 and believed and not red and not idle else 0)
    unfinished = _unfinished(reader, hint)
    short = _short(cases, spec.min_cases, hint)

    if tally.crash and (not settled or settled[0] is Outcome.CRASHED):
        outcome, reason = Outcome.CRASHED, tally.crash
    elif settled:
        outcome, reason = settled
    elif unbuilt:
        outcome, reason = Outcome.FAILED, f"the tests did not build: {tally.unbuilt}"
    elif red or unnamed:
        outcome, reason = Outcome.FAILED, _join(_failed(tally, cases), unnamed, tally.cut)
    elif unfinished:
        outcome, reason = Outcome.INCOMPLETE, unfinished
    elif short or idle:
        outcome = Outcome.INCOMPLETE if cases is None else Outcome.VACUOUS
        reason = _join(short or f"the last run found no case (exit {ran.exit})", _skipped(tally))
    else:
        outcome, reason = Outcome.PASSED, _passed(tally, cases, hint)

    named = cases is not None and tally.passes + len(tally.failures) >= cases
    return Reading(
        outcome=outcome,
        reason=reason,
        exit=ran.exit,
        cases=cases,
        skipped=tally.total.skipped,
        failed=tuple(dict.fromkeys(name for name, _ in tally.failures)),
        detail=TestDetail(
            runner="+".join(reader.runners) or spec.runner,
            passed=tuple(tally.passed) if named else None,
            skipped=tuple(tally.skipped),
            assertions=tally.total.assertions,
            failed_assertions=tally.total.failed_assertions,
            observations=tuple(tally.observations),
            failures=tuple(tally.failures),
            unnamed=unnamed,
            unfinished=unfinished or (short if cases is not None else ""),
            built=not unbuilt,
        ),
    )


def _unnamed(tally: Tally, unexplained_status: int | None) -> str:
    if (missing := tally.total.failures - len(tally.failures)) > 0 and not tally.error:
        return f"the log does not name {missing} of the failures"
    if unexplained_status:
        return f"every case passed, but the command exited {unexplained_status}"
    return tally.error


def _unfinished(reader: Reader, hint: str) -> str:
    tally = reader.tally
    if reason := tally.cut or tally.stopped:
        return reason
    if not reader.runners:
        return "no test runner was recognised in the output: choose one with `runner`, or `runner: exit` for a script"
    if tally.unbuilt:
        return f"something did not build: {tally.unbuilt}"
    return "" if tally.runs else f"there is no closing summary from {' or '.join(reader.runners)}: {hint}"


def _short(cases: int | None, least: int, hint: str) -> str:
    if cases is None:
        return f"`min_cases` needs a count, and the log has none: {hint}" if least > 1 else ""
    if not cases:
        return "no case ran"
    return f"only {_cases(cases)} ran, and `min_cases` is {least}" if cases < least else ""


def _failed(tally: Tally, cases: int | None) -> str:
    count = len(set(tally.failures))
    if not count:
        return ""
    return f"{count} of {_cases(cases)} failed" if cases and cases >= count else f"{_cases(count)} failed"


def _passed(tally: Tally, cases: int | None, hint: str) -> str:
    if cases is None:
        return f"no cases were counted: {hint}"
    return _join(
        f"{_cases(cases)} passed",
        _skipped(tally),
        "no assertion ran" if tally.total.assertions == 0 else "",
        f"{tally.empty_runs} of {tally.runs} runs had no case" if tally.empty_runs else "",
        tally.note,
    )


def _skipped(tally: Tally) -> str:
    return f"{tally.total.skipped} skipped" if tally.total.skipped else ""


def _cases(count: int) -> str:
    return "1 case" if count == 1 else f"{count} cases"


def _join(*phrases: str) -> str:
    return "; ".join(filter(None, phrases))
