import base64
import functools
import http.server
import shutil
import threading

import pytest

from sparkqual.orchestrator.evidence.errors import BadInput
from sparkqual.orchestrator.source.resolve import Base, commits_between, fetch_file, resolve
from sparkqual.orchestrator.source.store import Store
from tests.source.repos import Repo, files_of


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("origin"), {"f": "first"})
    repo.git("tag", "-a", "-m", "Release", "v1")
    repo.commits = {"first": repo.first, "middle": repo.commit({"f": "middle"})}
    for name in ("pull", "dropped"):
        repo.git("checkout", "-q", "--detach", "main")
        repo.commits[name] = repo.commit({"f": name})
    repo.git("update-ref", "refs/pull/1/head", repo.commits["pull"])
    repo.git("checkout", "-q", "main")
    repo.commits["tip"] = repo.commit({"f": "tip"})
    repo.git("branch", "cafe", repo.first)
    return repo


@pytest.mark.parametrize(
    ("ref", "wanted"),
    [
        (None, "tip"),
        ("main", "tip"),
        ("main~1", "middle"),
        ("v1", "first"),
        ("cafe", "first"),
        ("pull/1/head", "pull"),
        ("refs/pull/1/head", "pull"),
        ("{middle}", "middle"),
        ("{middle:.7}", "middle"),
        ("{dropped}", "dropped"),
    ],
)
def test_a_ref_is_resolved(store, origin, tmp_path, ref, wanted):
    commit = origin.commits[wanted]
    tree = origin.tree(commit)
    assert resolve(store, origin.url, ref and ref.format(**origin.commits), tmp_path) == Base(commit, tree, tree, False)
    assert files_of(store, tree) == {"f": wanted.encode()}


@pytest.mark.parametrize(
    ("ref", "said"),
    [
        ("mian", "has no branch, tag or commit 'mian'"),
        ("main~9", "has no branch"),
        ("1" * 40, "has no branch"),
        ("{dropped:.8}", "needs its full hash"),
        ("--upload-pack=x", "is not a git ref"),
        ("main:refs/trees/x", "is not a git ref"),
        ("v1..main", "has no branch"),
    ],
)
def test_a_ref_that_is_not_there_is_refused(shared_store, origin, tmp_path, ref, said):
    resolve(shared_store, origin.url, "main", tmp_path)
    with pytest.raises(BadInput, match=said):
        resolve(shared_store, origin.url, ref.format(**origin.commits), tmp_path)


def test_a_branch_is_asked_for_again_but_a_cached_hash_is_not(store, repo, tmp_path):
    resolve(store, repo.url, "main", tmp_path)
    second = repo.commit({"README": "new"})
    assert resolve(store, repo.url, "main", tmp_path).commit == second
    shutil.rmtree(repo.path)
    assert resolve(Store(store.folder), repo.url, repo.first, tmp_path).commit == repo.first
    with pytest.raises(BadInput, match="cannot fetch"):
        resolve(store, repo.url, "main", tmp_path)


def test_one_repository_does_not_vouch_for_anothers_commit(store, repo, origin, tmp_path):
    resolve(store, repo.url, None, tmp_path)
    with pytest.raises(BadInput, match="has no branch"):
        resolve(store, origin.url, repo.first[:10], tmp_path)


def test_a_server_that_serves_no_hashes_is_searched(store, origin, tmp_path, user_config):
    user_config("[protocol]\nversion = 0\n")
    assert resolve(store, origin.url, origin.commits["middle"], tmp_path).commit == origin.commits["middle"]


def test_a_fetch_that_was_killed_blocks_nothing(store, repo, tmp_path):
    (store.folder / "shallow.lock").touch()
    assert resolve(store, repo.url, None, tmp_path).commit == repo.first


def test_the_users_url_rewrites_apply(store, repo, tmp_path, user_config):
    user_config(f'[url "{tmp_path.as_uri()}/"]\ninsteadOf = lab:\n[fetch]\nprune = true\npruneTags = true\n')
    assert resolve(store, "lab:engine", "main", tmp_path).commit == repo.first
    second = repo.commit({"README": "new"})
    assert resolve(store, "lab:engine", "main", tmp_path).commit == second


def test_a_shallow_clone_is_a_source_but_cannot_be_bisected(store, origin, tmp_path):
    origin.git("clone", "-q", "--depth=2", origin.url, str(tmp_path / "shallow"))
    assert resolve(store, (tmp_path / "shallow").as_uri(), "main~1", tmp_path).commit == origin.commits["middle"]
    with pytest.raises(BadInput, match="--unshallow"):
        commits_between(store, "shallow", "main~1", "main", tmp_path)


def test_a_commit_with_a_path_into_dot_git_is_refused(store, repo, tmp_path):
    odd = repo.git("mktree", stdin=f"040000 tree {repo.tree()}\t.git\n".encode())
    repo.git("branch", "odd", repo.git("commit-tree", "-m", "Odd", odd))
    with pytest.raises(BadInput, match=r"holds the path '\.git/"):
        resolve(store, repo.url, "odd", tmp_path)


def test_empty_folders_and_old_modes_are_normalised(store, repo, tmp_path):
    blob, empty = repo.git("rev-parse", "HEAD:README"), repo.git("mktree", stdin=b"")
    odd = repo.git("mktree", stdin=f"100664 blob {blob}\tREADME\n040000 tree {empty}\tempty\n".encode())
    repo.git("branch", "odd", repo.git("commit-tree", "-m", "Odd", odd))
    clean = repo.git("mktree", stdin=f"100644 blob {blob}\tREADME\n".encode())
    assert resolve(store, repo.url, "odd", tmp_path).tree == clean


class Private(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] == "Basic " + base64.b64encode(b"me:hunter2").decode():
            return super().do_GET()
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="git"')
        self.end_headers()
        return None

    def log_message(self, *args):
        pass


@pytest.fixture
def private(repo, user_config, monkeypatch):
    """The address of a server that wants a password, and cannot make a shallow clone."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    repo.git("update-server-info")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Private, directory=repo.path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{server.server_port}/.git"
        server.shutdown()


def test_a_password_in_a_url_is_used_but_never_shown_or_stored(store, repo, private, tmp_path):
    assert resolve(store, f"http://me:hunter2@{private}", "main", tmp_path).commit == repo.first
    for url, ref in ((f"http://me:hunter2@{private}", "nope"), (f"http://hunter2@{private}", "main")):
        with pytest.raises(BadInput) as refusal:
            resolve(store, url, ref, tmp_path)
        assert "hunter2" not in str(refusal.value)
    assert not [path for path in store.folder.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_a_password_comes_from_the_users_helper_and_is_never_asked_for(store, repo, private, tmp_path, user_config):
    with pytest.raises(BadInput, match="terminal prompts disabled"):
        resolve(store, f"http://{private}", "main", tmp_path)
    user_config('[credential]\nhelper = "!f() { echo username=me; echo password=hunter2; }; f"\n')
    assert resolve(store, f"http://{private}", "main", tmp_path).commit == repo.first


@pytest.mark.parametrize("by_url", [True, False])
def test_files_of_a_pinned_commit_come_sorted(store, repo, tmp_path, by_url):
    pinned = repo.commit({"patches/2.patch": "two", "patches/1.patch": "one", "patches/notes": ""})
    repo.commit({"patches/1.patch": "later"})
    place = repo.url if by_url else "engine"
    found = fetch_file(store, place, pinned, "patches/*.patch", tmp_path)
    assert found == [("patches/1.patch", b"one"), ("patches/2.patch", b"two")]
    with pytest.raises(BadInput, match=r"no file .* matches"):
        fetch_file(store, place, pinned, "*.patch", tmp_path)


@pytest.mark.parametrize("by_url", [True, False])
def test_the_commits_to_bisect_follow_first_parents(store, repo, tmp_path, by_url):
    repo.git("checkout", "-q", "-b", "side")
    repo.commit({"side": "1"}, "On the side")
    repo.git("checkout", "-q", "main")
    second = repo.commit({"README": "2"}, "Déjà vu")
    repo.git("merge", "-q", "-m", "Merge", "side")
    place = repo.url if by_url else "engine"
    merge = resolve(store, place, "main", tmp_path).commit
    assert commits_between(store, place, repo.first[:8], "main", tmp_path) == [(second, "Déjà vu"), (merge, "Merge")]
    with pytest.raises(BadInput, match="does not come before"):
        commits_between(store, place, "main", repo.first, tmp_path)
