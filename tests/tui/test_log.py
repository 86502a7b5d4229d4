from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from sparkqual.orchestrator.record.arrivals import ENTRY, arrivals_of
from sparkqual.tui.logs.log import BLOCK, Log
from sparkqual.tui.logs.search import CHUNK, ERRORS, Query, find
from sparkqual.tui.logs.stream import Stream
from sparkqual.tui.wording import printable, wrapped

QUICK = settings(derandomize=True, max_examples=60, deadline=None, database=None)
PIECES = ["\n", "\r", "\r\n", "a", "é", "語" * 700, "x" * (BLOCK - 1), "x" * BLOCK, "🙂" * 1100]


def texts(log):
    return [log.text(start) for start in log.forward(0)]


@QUICK
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_a_log_has_the_same_lines_from_either_end_and_loses_no_character(text):
    log = Log(text.encode())
    starts = list(log.forward(0))
    assert list(log.backward(len(text.encode()))) == starts[::-1]
    assert all(log.start(log.end(start) - 1) == start and log.end(start) - start < 2 * BLOCK for start in starts)
    assert "".join(texts(log)) == text.replace("\r", "").replace("\n", "")


def test_a_progress_bar_is_a_line_for_each_redraw():
    assert texts(Log(b"10%\r20%\r\ndone\n\nend")) == ["10%", "20%", "done", "", "end"]


def test_a_missing_log_is_empty(tmp_path):
    assert list(Stream("", [Log(tmp_path / "absent")]).backward(None)) == []


def test_the_end_of_a_terabyte_without_a_newline_is_read_without_the_rest(tmp_path):
    with (tmp_path / "log").open("wb") as file:
        file.seek(1 << 40)
        file.write(b"the end")
    stream = Stream("", [Log(tmp_path / "log")])
    assert [stream.text(line) for line in islice(stream.backward(None), 2)] == ["the end", "\0" * BLOCK]


@QUICK
@given(
    st.lists(st.tuples(st.integers(0, 2), st.sampled_from(["a\n", "b", "c\nd\n", "\ne"]), st.booleans()), max_size=12)
)
def test_merged_logs_keep_the_order_of_arrival_from_any_line(tmp_path_factory, writes):
    paths = [tmp_path_factory.mktemp("logs") / "log" for _ in range(3)]
    now, arrived = 1, [[], [], []]
    for rank, text, later in writes:
        now += later
        with arrivals_of(paths[rank]).open("ab") as arrivals, paths[rank].open("a") as file:
            arrivals.write(ENTRY.pack(now, len(arrived[rank])))
            file.write(text)
        arrived[rank] += [now] * len(text)
    stream = Stream("", [Log(path) for path in paths])
    lines = sorted((arrived[rank][start], rank, start) for rank in range(3) for start in stream.logs[rank].forward(0))
    assert list(stream.forward(None)) == lines == list(stream.backward(None))[::-1]
    for index, line in enumerate(stream.forward(None)):
        assert list(stream.forward(line)) == lines[index:]
        assert list(stream.backward(line)) == lines[:index][::-1]


async def test_a_search_visits_each_matching_line_of_each_log_in_both_directions():
    across_a_chunk = b".\n" * (CHUNK // 2 - 1) + b"Needle 1 needle\n"
    stream = Stream("", [Log(across_a_chunk + b"hay\nneedle 2\n"), Log(b"hay\n"), Log(b"NEEDLE 3")])
    for backward, expected in ((False, "123"), (True, "321")):
        line, seen = None, ""
        while line := await find(stream, Query.of("needle"), line, backward=backward):
            seen += stream.text(line).split()[1]
        assert seen == expected


async def test_a_query_is_plain_text_and_a_capital_makes_it_exact():
    stream = Stream("", [Log(b"abc\na.c [\nA.c [\n")])
    assert stream.text(await find(stream, Query.of("a.c ["), None)) == "a.c ["
    assert stream.text(await find(stream, Query.of("A.c"), None)) == "A.c ["


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("topk.cu:12:3: error: expected ';'", True),
        ("RuntimeError: CUDA out of memory", True),
        ("thread 'main' panicked at src/lib.rs", True),
        ("Traceback (most recent call last):", True),
        ("10 failed", True),
        ("gcc -Werror -c error.c", False),
        ("3 passed; 0 failed", False),
        ("requests=9 errors=0 num_failed=0", False),
    ],
)
async def test_what_counts_as_an_error(line, error):
    assert bool(await find(Stream("", [Log(line.encode())]), ERRORS, None)) is error
    assert bool(ERRORS.highlight.search(line)) is error


@QUICK
@given(st.text("ab 語", max_size=40), st.integers(2, 12))
def test_wrapping_keeps_every_character_within_the_width(text, width):
    rows = wrapped(text, width)
    assert "".join(rows) == text and all(cell_len(row) <= width for row in rows)


def test_nothing_that_a_terminal_would_obey_survives():
    assert printable("\x1b[1;31mred\x1b[0m \x1b]0;title\x07 \x9b2J \u202e") == "red ␛]0;title␇ \\x9b2J \\u202e"
