import pytest

from sparkqual.orchestrator.evidence.errors import BadInput
from sparkqual.orchestrator.source.edit import apply_edit
from sparkqual.orchestrator.source.entry import EXECUTABLE, SYMLINK, Entry, blob_id
from tests.source.repos import files_of, tree_of

CODE = "int f(int ws) {\n\tif (ws < 0)  ws = 0;\n\tcheck();\n\tcheck();\n\treturn aaa;\n}\n"


@pytest.mark.parametrize(
    ("before", "find", "replace", "after"),
    [
        (b"a.*b\nab\n", "a.*b", r"\1", b"\\1\nab\n"),
        (b"a\r\nb\r\nc\r\n", "a\nb\n", "x\ny\n", b"x\r\ny\r\nc\r\n"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\nb\n", "a\r\nb", "c\r\nd", b"c\nd\n"),
        (b"\xff latin\n\xc3\xa9\n", "é", "e", b"\xff latin\ne\n"),
    ],
)
def test_only_the_anchor_changes(shared_store, before, find, replace, after):
    tree = apply_edit(shared_store, tree_of(shared_store, {"f": before, "g": "g"}), "./f", find, replace)
    assert files_of(shared_store, tree) == {"f": after, "g": b"g"}


@pytest.mark.parametrize(
    ("file", "find", "replace", "said"),
    [
        ("src/k.cu", "check();", "", "occurs 2 times in src/k.cu, at lines 3, 4"),
        ("src/k.cu", "aa", "", "occurs 2 times in src/k.cu, at lines 5, 5"),
        ("src/k.cu", "if (ws < 0) ws = 0;", "", "line 2, and differs only in spacing: '\\tif (ws < 0)  ws = 0;'"),
        ("src/k.cu", "check();\nreturn aab;", "", "The nearest text is at line 4: "),
        ("src/k.cu", "return", "return", "changes nothing"),
        ("src/k.cu", "", "x", "empty `find`"),
        ("k.cu", "return", "", "Did you mean src/k.cu?"),
        ("../src/k.cu", "return", "", "has no file"),
    ],
)
def test_an_anchor_that_is_not_exactly_one_place_is_refused(shared_store, file, find, replace, said):
    with pytest.raises(BadInput) as refusal:
        apply_edit(shared_store, tree_of(shared_store, {"src/k.cu": CODE}), file, find, replace)
    assert said in str(refusal.value)


def test_an_edit_keeps_the_mode_and_follows_no_link(store):
    tree = store.write({"run": Entry(EXECUTABLE, blob_id(b"run")), "link": Entry(SYMLINK, blob_id(b"run"))}, [b"run"])
    assert store.entries(apply_edit(store, tree, "run", "u", "a"))["run"] == Entry(EXECUTABLE, blob_id(b"ran"))
    with pytest.raises(BadInput, match="symbolic link"):
        apply_edit(store, tree, "link", "u", "a")
