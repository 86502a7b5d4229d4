import re
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparkqual.orchestrator.checks.runners import tally
from sparkqual.orchestrator.checks.runners.table import RUNNERS
from sparkqual.orchestrator.evidence.measurement import Reading
from sparkqual.orchestrator.evidence.outcome import Outcome
from sparkqual.orchestrator.spec.checks import RunnerName
from tests.runners.corpus import LABELS, LOGS, reading

TEXT = {label["file"]: (LOGS / label["file"]).read_bytes() for label in LABELS}
PASSING = [label for label in LABELS if label["outcome"] == "passed"]
RED = [label for label in LABELS if label["outcome"] == "failed" and label["failed"]]
LINES = sorted({line for text in TEXT.values() for line in text.splitlines(keepends=True)})
WHOLE_SUMMARY = {
    "doctest": rb"Status: SUCCESS!\n",
    "gtest": rb"\[  PASSED  \] \d+ tests?\.\n",
    "catch2": rb"(?m)^(All tests passed .*|assertions: .*|Passed all .*)\n",
    "ctest": rb"tests failed out of \d+\n",
    "pytest": rb" passed.* in [\d.]+s.*\n",
    "unittest": rb"\nOK.*\n",
    "zig": rb"tests passed.*\n",
    "cargo": rb"test result: ok.*\n",
    "go": rb'(?m)^(ok  \t.*|PASS)\n|"Action":"pass","Package":"[^"]*","Elapsed":[\d.]+}',
    "junit": rb"</testsuites?>\s*$",
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    log = tmp_path_factory.mktemp("logs") / "log"

    def read(data, runner="auto", exit=0):
        log.write_bytes(data)
        return reading(log, exit, runner)

    return read


def test_the_recipe_format_names_every_runner():
    assert set(RunnerName.__args__) == {*RUNNERS, "auto", "exit"}


@pytest.mark.parametrize("label", PASSING, ids=lambda label: label["file"])
@settings(derandomize=True, deadline=None, max_examples=15)
@given(lost=st.integers(1, 120), fraction=st.floats(0, 1), auto=st.booleans())
def test_a_passing_log_cut_short_passes_only_if_a_whole_summary_remains(read, label, lost, fraction, auto):
    text = TEXT[label["file"]]
    for kept in (text[:-lost], text[: int(fraction * len(text))]):
        if read(kept, "auto" if auto else label["runner"]).outcome is Outcome.PASSED:
            assert re.search(WHOLE_SUMMARY[label["runner"]], kept)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PASSING), min_size=1, max_size=3), st.sampled_from(RED), st.integers(0, 3))
def test_one_failing_run_among_passing_ones_of_any_runners_fails(read, good, bad, place):
    labels = [*good[:place], bad, *good[place:]]
    seen = read(b"\n".join(TEXT[label["file"]] for label in labels))
    assert (seen.outcome, list(seen.failed)) == (Outcome.FAILED, bad["failed"])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(st.sampled_from(LINES) | st.binary(max_size=30) | st.just(b"9" * 5000), max_size=25),
    st.sampled_from(LABELS),
    st.floats(0, 1),
    st.none() | st.integers(0, 255),
)
def test_no_input_crashes_a_parser(read, pieces, label, fraction, exit):
    text = TEXT[label["file"]]
    place = int(fraction * len(text))
    data = text[:place] + b"".join(pieces) + text[place:]
    for runner in ("auto", *RUNNERS):
        seen = read(data, runner, exit)
        assert Reading.model_validate_json(seen.model_dump_json()) == seen
        assert seen.reason
        assert seen.outcome is not Outcome.PASSED or (exit == 0 and seen.cases != 0 and not seen.failed)


@pytest.mark.parametrize("runner", WHOLE_SUMMARY)
@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(1, 8), st.integers(1, 2)), max_size=6))
def test_a_runners_own_lines_in_any_order_do_not_crash_it(read, runner, stretches):
    own = b"".join(TEXT[label["file"]] for label in LABELS if label["runner"] == runner).splitlines(keepends=True)
    data = b"".join(b"".join(own[int(at * len(own)) :][:length]) * times for at, length, times in stretches)
    seen = read(data, runner)
    assert seen.outcome is not Outcome.PASSED or re.search(WHOLE_SUMMARY[runner], data)


def test_a_summary_line_that_is_printed_twice_counts_once(read):
    seen = read(b"[==========] 4 tests from 1 test suite ran.\n" + b"[  PASSED  ] 4 tests.\n" * 2)
    assert (seen.outcome, seen.cases) == (Outcome.PASSED, 4)


@pytest.mark.parametrize("label", LABELS, ids=lambda label: label["file"])
def test_a_job_that_we_killed_is_incomplete_whatever_it_printed(label):
    seen = reading(LOGS / label["file"], None, label["runner"])
    assert (seen.outcome, list(seen.failed)) == (Outcome.INCOMPLETE, label["failed"])


def test_carriage_returns_change_nothing(read):
    for label in PASSING + RED:
        seen = read(TEXT[label["file"]].replace(b"\n", b"\r\n"), exit=label["exit"])
        assert (seen.outcome, seen.cases, list(seen.failed)) == (label["outcome"], label["cases"], label["failed"])


def test_a_huge_line_is_not_held_and_the_mark_at_its_end_is_seen(tmp_path):
    before, mark, after = TEXT["gtest--some-fail.log"].partition(b"[  FAILED  ] Attn.TopK (")
    log = tmp_path / "log"
    with log.open("wb") as file:
        file.write(before)
        file.writelines(b"x" * (1 << 20) for _ in range(64))
        file.write(mark + after)
    tracemalloc.start()
    try:
        seen = reading(log, 1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert seen.failed == ("Attn.TopK", "Sizes/Cache.Evicts/1")
    assert peak < 32 << 20


def test_names_past_the_limit_are_counted_and_never_taken_for_the_whole(read, monkeypatch):
    monkeypatch.setattr(tally, "MOST_NAMES", 1)
    seen = read(TEXT["gtest--some-fail.log"])
    assert (seen.cases, seen.failed, seen.detail.passed) == (5, ("Attn.TopK",), None)
    assert seen.detail.unnamed == "the log does not name 1 of the failures"
