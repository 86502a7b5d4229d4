import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from sparkqual.orchestrator.evidence.errors import BadInput, RecordError
from sparkqual.orchestrator.source.entry import FILE, Entry
from sparkqual.orchestrator.source.resolve import resolve
from sparkqual.orchestrator.source.store import Store
from tests.source.repos import files_of, tree_of


def test_any_name_survives(store):
    names = ["a b", 'q"uote', "new\nline", "back\\slash", "tab\t", "é", os.fsdecode(b"\xff"), "-x", "A", "a", "d/.gitx"]
    files = {name: os.fsencode(name) for name in names}
    assert files_of(store, tree_of(store, files)) == files


@pytest.mark.parametrize("path", ["../x", "a/../x", ".git/config", "a/.GIT/x", "/etc/x", "a//b", "./a", "a/.git"])
def test_a_path_that_could_leave_the_tree_is_refused(shared_store, path):
    with pytest.raises(BadInput, match="holds the path"):
        tree_of(shared_store, {path: "x"})


def test_a_path_is_not_both_file_and_folder(store):
    with pytest.raises(BadInput, match="both a file and a folder"):
        tree_of(store, {"a": "x", "a/b/c": "y"})


def test_changed_files_are_those_that_exist_afterwards(store):
    a = tree_of(store, {"same": "1", "edited": "1", "gone": "1"})
    b = tree_of(store, {"same": "1", "edited": "2", "new": "3"})
    assert store.changed_files(a, b) == ["edited", "new"]
    assert b"deleted file mode" in store.diff(a, b)


def test_a_tree_outlives_gc(store):
    tree = tree_of(store, {"a": "1"})
    store.git.run("gc", "--prune=now")
    assert store.has(tree)
    assert not store.has("1" * 40)


def test_prune_frees_all_but_the_kept_and_the_recent(store, repo, tmp_path):
    repo.git("tag", "-a", "-m", "Release", "v1")
    fetched = resolve(store, repo.url, "v1", tmp_path).tree
    kept, other = tree_of(store, {"a": "1"}), tree_of(store, {"a": "2"})
    store.prune([kept])
    assert store.has(other)
    store.prune([kept], grace=-1)
    assert [store.has(tree) for tree in (kept, other, fetched)] == [True, False, False]
    assert resolve(store, repo.url, repo.first, tmp_path).tree == fetched
    assert store.has(fetched)


def test_many_may_create_fill_and_prune_one_store_at_once(repo, tmp_path):
    def work(number):
        store = Store(tmp_path / "cache")
        tree = resolve(store, repo.url if number % 2 else str(repo.path), "main", tmp_path).tree
        if number % 4 == 0:
            store.prune([])
        return files_of(store, tree)["README"]

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(work, range(8))) == {b"hello\n"}


def test_a_damaged_store_says_what_to_do(store):
    with pytest.raises(RecordError, match="delete it"):
        store.write({"a": Entry(FILE, "1" * 40)})
    tree = tree_of(store, {"a": "1"})
    sha = store.entries(tree)["a"].sha
    shutil.rmtree(store.folder / "objects" / sha[:2])
    assert not store.has(tree)
    with pytest.raises(RecordError, match="missing or damaged"):
        store.read(sha)
