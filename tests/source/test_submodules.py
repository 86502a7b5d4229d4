import shutil

import pytest

from sparkqual.orchestrator.evidence.errors import BadInput
from sparkqual.orchestrator.source.resolve import resolve
from tests.source.repos import Repo, files_of, write

WHOLE = {"main.c": b"main", "deps/lib/lib.c": b"lib", "deps/lib/inner/inner.c": b"inner"}


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forge")
    inner = Repo(folder / "inner", {"inner.c": "inner"})
    lib = Repo(folder / "lib", {"lib.c": "lib"})
    lib.git("submodule", "add", "-q", "../inner", "inner")
    lib.commit()
    top = Repo(folder / "top", {"main.c": "main"})
    top.git("submodule", "add", "-q", "--name", "a.name", "../lib", "deps/lib")
    top.commit()
    inner.commit({"inner.c": "moved on since"})
    return top


def sources(store, tree):
    return {path: content for path, content in files_of(store, tree).items() if path.endswith(".c")}


def test_submodules_come_along_at_their_pinned_commits(store, top, tmp_path):
    assert sources(store, resolve(store, top.url, None, tmp_path).tree) == WHOLE


@pytest.mark.parametrize("options", [[], ["--recursive"]])
def test_a_clone_is_the_same_tree_whether_or_not_they_are_checked_out(store, top, tmp_path, options):
    top.git("clone", "-q", *options, top.url, str(tmp_path / "clone"))
    assert resolve(store, "clone", None, tmp_path) == resolve(store, top.url, None, tmp_path)
    assert resolve(store, "clone/deps", None, tmp_path) == resolve(store, "clone/deps", "HEAD", tmp_path)
    assert "lib/inner/inner.c" in store.entries(resolve(store, "clone/deps", None, tmp_path).tree)


def test_uncommitted_work_in_a_submodule_is_taken(store, top, tmp_path):
    top.git("clone", "-q", "--recursive", top.url, str(tmp_path / "clone"))
    write(tmp_path / "clone/deps/lib/inner", {"inner.c": "dirty", "new.c": "new"})
    base = resolve(store, "clone", None, tmp_path)
    assert base.uncommitted
    assert store.changed_files(base.commit_tree, base.tree) == ["deps/lib/inner/inner.c", "deps/lib/inner/new.c"]


def test_a_submodule_commit_that_was_never_pushed_comes_from_the_checkout(store, top, repo, tmp_path):
    repo.git("submodule", "add", "-q", top.path.with_name("inner").as_uri(), "inner")
    write(repo.path, {"inner/inner.c": "unpushed"})
    repo.git("-C", "inner", "commit", "-qam", "Local")
    repo.commit()
    assert files_of(store, resolve(store, "engine", "main", tmp_path).tree)["inner/inner.c"] == b"unpushed"
    with pytest.raises(BadInput, match=r"submodule inner: .* has no branch"):
        resolve(store, repo.url, "main", tmp_path)


def test_a_removed_submodule_is_gone(store, top, tmp_path):
    top.git("clone", "-q", "--recursive", top.url, str(tmp_path / "clone"))
    shutil.rmtree(tmp_path / "clone/deps")
    assert sources(store, resolve(store, "clone", None, tmp_path).tree) == {"main.c": b"main"}


def test_a_repository_from_elsewhere_may_not_pull_in_one_from_this_machine(store, top, repo, tmp_path, user_config):
    repo.git("submodule", "add", "-q", str(top.path), "stolen")
    repo.commit()
    user_config(f'[url "{tmp_path.as_uri()}/"]\ninsteadOf = forge:\n')
    with pytest.raises(BadInput, match="points into this machine"):
        resolve(store, "forge:engine", None, tmp_path)
