import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparkqual.orchestrator.evidence.errors import BadInput
from sparkqual.orchestrator.source.patch import apply_patch
from sparkqual.orchestrator.source.resolve import resolve
from tests.source.repos import files_of, tree_of, write

HEADER = b"diff --git a/f b/f\n--- a/f\n+++ b/f\n"
PATCH = HEADER + "@@ -1,3 +1,3 @@\n a\n-b\n+é \n c\n".encode()
ON_DOS = HEADER + "@@ -1,3 +1,3 @@\n a\r\n-b\r\n+é \r\n c\r\n".encode()
FORMS = {
    "plain": PATCH,
    "saved with CRLF": PATCH.replace(b"\n", b"\r\n"),
    "made on a CRLF file": ON_DOS,
    "both": ON_DOS.replace(b"\n", b"\r\n"),
    "BOM": codecs.BOM_UTF8 + PATCH,
    "PowerShell": PATCH.decode().replace("\n", "\r\n").encode("utf-16"),
    "no last newline": PATCH[:-1],
    "diff -u": PATCH.split(b"\n", 1)[1],
    "in a message": b"Try this:\n\n" + PATCH + b"\nThanks\n",
}


def patched(store, files, patch):
    return files_of(store, apply_patch(store, tree_of(store, files), patch, "fix.patch"))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("form", FORMS)
def test_a_patch_applies_however_it_was_saved_and_the_file_keeps_its_endings(shared_store, form, ending):
    after = patched(shared_store, {"f": "a\nb\nc\n".replace("\n", ending)}, FORMS[form])
    assert after == {"f": "a\né \nc\n".replace("\n", ending).encode()}


def test_each_file_of_a_patch_keeps_its_own_endings(shared_store):
    patch = PATCH + b"--- a/g\n+++ b/g\n@@ -1,2 +1,2 @@\n\n-b\n\\ No newline\n+c\n\\ No newline\n"
    after = patched(shared_store, {"f": "a\nb\nc\n", "g": "\r\nb"}, patch.replace(b"\n", b"\r\n"))
    assert after == {"f": "a\né \nc\n".encode(), "g": b"\r\nc"}


def test_a_series_and_its_diff_give_the_tree_that_git_has(store, repo, tmp_path, user_config):
    user_config("[apply]\nwhitespace = fix\n[diff]\nnoprefix = true\n[core]\nautocrlf = true\n")
    base = resolve(store, "engine", None, tmp_path).tree
    quoted = "Add things\n\n- a list\n\ndiff --git a/README b/README\n--- a/README\n+++ b/README\n@@ -1 +1 @@\n-x\n+y"
    repo.commit({"bin/w.bin": bytes(range(256)), "a b/é.txt": "--\ntrailing  \n", "empty": "", "dos": "x\r\n"}, quoted)
    repo.commit({}, "Nothing")
    repo.git("mv", "src/a.c", "src/b.c")
    (repo.path / "README").chmod(0o755)
    (repo.path / "link").symlink_to("README")
    repo.commit({"a b/é.txt": "trailing  \n"})
    repo.commit({"src/a.c": "again\n", "src/b.c": "one\ntwo", "bin/w.bin": b"\0\1", ".gitignore": None})
    for patch in (
        repo.raw("format-patch", "--stdout", "--cover-letter", "--always", repo.first),
        repo.raw("diff", "--binary", repo.first),
        repo.raw("diff", "--binary", "--no-prefix", repo.first),
    ):
        assert apply_patch(store, base, patch, "series") == repo.tree()
    assert apply_patch(store, base, store.diff(base, repo.tree()), "ours") == repo.tree()


def test_the_commit_that_does_not_apply_is_named(store, repo):
    repo.commit({"new": "1\n"}, "Fine")
    repo.commit({"README": "bye\n"}, "Stale")
    with pytest.raises(BadInput, match=r"fix.patch \(\[PATCH 2/2\] Stale\) does not apply: .*README"):
        patched(store, {"README": "other\n"}, repo.raw("format-patch", "--stdout", repo.first))


def test_a_binary_change_that_the_patch_left_out_is_refused(store, repo):
    repo.commit({"w.bin": b"\0"})
    write(repo.path, {"w.bin": b"\0\1"})
    with pytest.raises(BadInput, match="git diff --binary"):
        patched(store, {"w.bin": b"\0"}, repo.raw("diff"))


@pytest.mark.parametrize(
    ("patch", "said"),
    [
        (b"", "holds no patch"),
        (b"<html>404</html>", "holds no patch"),
        (b"\xff\xfe\0", "damaged UTF-16"),
        (PATCH.replace(b"-b", b"-x"), "does not apply: patch failed: f:1"),
        (PATCH.replace(b"/f", b"/g"), "g: does not exist"),
        (HEADER + b"@@ -1,3 +1,3 @@\n a\n-x\n+b\n c\n", "already has the change"),
        (HEADER + b"@@ -1,3 +1,3 @@\n a\n-b\n+b\n c\n", "changes nothing"),
        (PATCH[:-3], "cut short"),
        (PATCH + b"+added by hand\n", "edited by hand"),
        (PATCH + b" d\n-removed by hand\n", "edited by hand"),
        (PATCH + b"\n+after a blank line\n", "edited by hand"),
        (PATCH + b"@@ ... @@\n-x\n+y\n", "edited by hand"),
        (PATCH + b"Only in b: new.c\n", "leaves a change out"),
        (b"--- /dev/null\n+++ b/../x\n@@ -0,0 +1 @@\n+x\n", "invalid path"),
        (b"--- /dev/null\n+++ b/.git/hooks/x\n@@ -0,0 +1 @@\n+x\n", "invalid path"),
        (
            b"diff --git a/s b/s\nnew file mode 160000\n--- /dev/null\n+++ b/s\n@@ -0,0 +1 @@\n+Subproject commit %s\n"
            % (b"1" * 40),
            "adds the submodule s",
        ),
    ],
)
def test_a_patch_that_would_not_do_what_it_says_is_refused(shared_store, patch, said):
    with pytest.raises(BadInput, match=said):
        patched(shared_store, {"f": "a\nb\nc\n"}, patch)


texts = st.lists(st.sampled_from(["a\n", "b\r\n", "\n", "--\n", "-- a/f\n", "++ b/f\n", "\\\n", "@@\n", "x"])).map(
    "".join
)


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(texts, texts, texts)
def test_any_diff_applies_exactly(shared_store, before, after, added):
    old, new = tree_of(shared_store, {"f": before}), tree_of(shared_store, {"f": after, "g": added})
    assert apply_patch(shared_store, old, shared_store.diff(old, new), "p") == new
