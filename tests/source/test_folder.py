import os
import shutil

import pytest

from sparkqual.orchestrator.evidence.errors import BadInput
from sparkqual.orchestrator.source.folder import LARGEST_FILE
from sparkqual.orchestrator.source.resolve import Base, resolve
from sparkqual.orchestrator.source.store import Store
from tests.source.repos import Repo, files_of, write


def as_it_is(store, folder):
    return resolve(store, ".", None, folder)


def snapshot(folder):
    return {path: (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


def test_a_clean_checkout_is_its_commit(store, repo):
    assert as_it_is(store, repo.path) == Base(repo.first, repo.tree(), repo.tree(), False)


def test_uncommitted_work_is_what_git_would_commit_and_the_checkout_is_untouched(store, repo):
    write(repo.path, {"kept.log": "tracked, though ignored", "becomes_folder": "x", "becomes_link/f": "x"})
    repo.git("add", "-f", "kept.log")
    commit = repo.commit()
    shutil.rmtree(repo.path / "becomes_link")
    (repo.path / "becomes_link").symlink_to(write(repo.path.parent / "outside", {"f": "private"}))
    write(repo.path, {"README": None, "becomes_folder": None, "src/a.c": "two\n", "kept.log": "edited"})
    write(repo.path, {"becomes_folder/f": "y", "run.sh": "", "new.bin": bytes(range(256)), "build/o": "", "x.log": ""})
    (repo.path / "run.sh").chmod(0o755)
    (repo.path / "dangling").symlink_to("nowhere")
    before = snapshot(repo.path)
    base = as_it_is(store, repo.path)
    assert snapshot(repo.path) == before
    repo.commit()
    assert base == Base(commit, repo.tree(), repo.tree(commit), True)


def test_an_edit_cannot_hide_behind_its_size_its_mtime_or_the_index(store, repo):
    as_it_is(store, repo.path)
    repo.git("update-index", "--assume-unchanged", "src/a.c")
    repo.git("update-index", "--skip-worktree", "README")
    was = (repo.path / "src/a.c").stat()
    write(repo.path, {"src/a.c": "two\n", "README": "HELLO\n"})
    os.utime(repo.path / "src/a.c", ns=(was.st_atime_ns, was.st_mtime_ns))
    base = as_it_is(store, repo.path)
    assert store.changed_files(base.commit_tree, base.tree) == ["README", "src/a.c"]


def test_a_sparse_checkout_is_whole(store, repo):
    repo.git("sparse-checkout", "set", "docs")
    assert not (repo.path / "src").exists()
    assert as_it_is(store, repo.path).tree == repo.tree()


def test_a_ref_ignores_the_working_files(store, repo, tmp_path):
    write(repo.path, {"README": "dirty"})
    assert resolve(store, "engine", "main", tmp_path) == Base(repo.first, repo.tree(), repo.tree(), False)


def test_a_subfolder_is_the_root(store, repo, tmp_path):
    write(repo.path, {"README": "dirty elsewhere"})
    for ref in (None, "main"):
        base = resolve(store, "engine/src", ref, tmp_path)
        assert (base.commit, base.uncommitted, files_of(store, base.tree)) == (repo.first, False, {"a.c": b"one\n"})


def test_a_folder_that_no_commit_holds_names_none(store, repo):
    base = as_it_is(store, write(repo.path / "fresh", {"a": "1", "x.log": ""}))
    assert (base.commit, base.uncommitted, files_of(store, base.tree)) == (None, True, {"a": b"1"})


@pytest.mark.parametrize("place", ["plain", "engine/build/site-packages/toy"])
def test_a_plain_or_wholly_ignored_folder_is_taken_whole_but_for_bytecode(store, repo, tmp_path, place):
    folder = write(tmp_path / place, {"a.py": "1", "x.log": "2", "d/__pycache__/a.pyc": ""})
    os.mkfifo(folder / "pipe")
    base = as_it_is(store, folder)
    assert (base.commit, base.commit_tree, base.uncommitted) == (None, None, False)
    assert files_of(store, base.tree) == {"a.py": b"1", "x.log": b"2"}


def test_a_repository_inside_a_plain_folder_keeps_its_ignored_files(store, repo, tmp_path):
    write(repo.path, {"build/o": ""})
    assert set(store.entries(as_it_is(store, tmp_path).tree)) == {
        "engine/.gitignore",
        "engine/README",
        "engine/src/a.c",
    }


def test_files_to_leave_out_go_unless_git_tracks_them(store, repo, tmp_path):
    own = [write(folder, {"recipe.yaml": "", "a": ""}) / "recipe.yaml" for folder in (repo.path, tmp_path / "plain")]
    for folder, kept in (("engine", {".gitignore", "README", "src/a.c", "a"}), ("plain", {"a"})):
        assert set(store.entries(resolve(store, folder, None, tmp_path, [*own, repo.path / "README"]).tree)) == kept


def test_the_cache_is_no_part_of_the_source_that_holds_it(repo):
    store = Store(repo.path / "state")
    assert as_it_is(store, repo.path).tree == repo.tree()


def test_a_worktree_and_a_bare_repository_are_read(store, repo, tmp_path):
    repo.git("worktree", "add", "-q", "../linked")
    repo.git("clone", "-q", "--bare", ".", "../bare.git")
    assert as_it_is(store, tmp_path / "linked") == as_it_is(store, tmp_path / "bare.git") == as_it_is(store, repo.path)


def test_a_sha256_repository_gives_a_sha1_tree(store, repo, tmp_path):
    other = Repo(tmp_path / "other", files_of(store, as_it_is(store, repo.path).tree), "--object-format=sha256")
    assert as_it_is(store, other.path) == Base(other.first, repo.tree(), repo.tree(), False)


def test_the_users_settings_change_no_byte(store, repo, tmp_path, user_config, monkeypatch):
    user_config("[core]\nautocrlf = true\nfileMode = false\n")
    write(repo.path, {"dos.txt": b"a\r\n"})
    for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY"):
        monkeypatch.setenv(name, str(tmp_path / "elsewhere"))
    assert files_of(store, as_it_is(store, repo.path).tree)["dos.txt"] == b"a\r\n"
    assert resolve(store, repo.url, None, tmp_path).commit == repo.first
    assert not (tmp_path / "elsewhere").exists()


def test_line_endings_that_git_added_on_checkout_are_no_change(store, repo):
    repo.commit({".gitattributes": "*.bat text eol=crlf\n", "run.bat": "a\nb\n"})
    write(repo.path, {"run.bat": None})
    repo.git("checkout", "run.bat")
    assert (repo.path / "run.bat").read_bytes() == b"a\r\nb\r\n"
    assert not as_it_is(store, repo.path).uncommitted
    write(repo.path, {"README": b"hello\r\n"})
    base = as_it_is(store, repo.path)
    assert store.changed_files(base.commit_tree, base.tree) == ["README"]


@pytest.mark.parametrize(
    ("place", "ref", "said"),
    [
        ("nowhere", None, "neither a git URL nor a folder"),
        ("engine/README", None, "neither a git URL nor a folder"),
        ("nul\0", None, "neither a git URL nor a folder"),
        ("empty", None, "holds no files"),
        ("empty", "main", "not in a git repository"),
        ("engine", "mian", "has no branch"),
        ("engine", "--all", "has no branch"),
        ("engine", "^main", "has no branch"),
        ("engine", "nul\0", "has no branch"),
        ("engine/later", "main", "holds no files at main"),
    ],
)
def test_what_is_not_a_source_is_refused(store, repo, tmp_path, place, ref, said):
    (tmp_path / "empty").mkdir()
    write(repo.path, {"later/f": ""})
    with pytest.raises(BadInput, match=said):
        resolve(store, place, ref, tmp_path)


def test_model_weights_left_in_the_folder_are_refused(store, repo):
    with (repo.path / "model.gguf").open("wb") as file:
        file.truncate(LARGEST_FILE + 1)
    with pytest.raises(BadInput, match=r"model\.gguf is 512 MiB"):
        as_it_is(store, repo.path)
