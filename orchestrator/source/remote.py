"""A repository behind a URL, fetched into the store."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import replace

from sparkqual.orchestrator.evidence.errors import BadInput, Problem
from sparkqual.orchestrator.source.git import GitFailed, without_credentials
from sparkqual.orchestrator.source.store import Store

_REF = re.compile(r"(?![-+])(?P<name>[^~^:*?\[\\\0-\x20]+)(?P<steps>([~^]\d*)*)")
_HASH = re.compile(r"[0-9a-fA-F]{4,40}")
_NO_SUCH_REF = re.compile(
    r"couldn't find remote ref|not our ref|unadvertised object|invalid refspec|no such remote ref"
)
_ALL_HISTORY = 2**31 - 1
# A fetch reads the user's configuration, so these turn off whatever else it could ask for.
_FETCH = (
    *("-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120", "-c", "fetch.writeCommitGraph=false", "fetch"),
    *("--quiet", "--force", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc"),
)


def is_url(repo: str) -> bool:
    """As git decides: a scheme, or `host:path` with no slash before the colon."""
    return re.match(r"[^/]+:", repo) is not None and repo.isprintable()


class Remote:
    def __init__(self, store: Store, url: str) -> None:
        self.store = store
        self.url = url
        self.name = without_credentials(url)
        self.git = store.git
        self._refs = f"refs/fetched/{hashlib.sha256(os.fsencode(self.name)).hexdigest()[:16]}"

    def commit(self, ref: str | None, *, history: bool = False) -> str:
        """The commit that `ref` names now, fetched alone unless its `history` is wanted."""
        if not (parsed := _REF.fullmatch(ref or "HEAD")):
            raise BadInput(Problem(f"{ref!r} is not a git ref", "Give a branch, a tag, a hash or `pull/N/head`."))
        name, steps = parsed["name"], parsed["steps"]
        depth = _ALL_HISTORY if history or steps else 1
        hashlike = _HASH.fullmatch(name) is not None
        if depth == 1 and hashlike and len(name) == 40 and (known := self._known(name)):
            return known
        with self._fetching():
            found = self._by_name(name, depth) or (self._by_hash(name) if hashlike else None)
            if not (commit := found and self.git.ask("rev-parse", "--verify", "--quiet", f"{found}{steps}^{{commit}}")):
                fix = "A commit that no branch holds needs its full hash." if hashlike else "Check the name."
                raise BadInput(Problem(f"{self.name} has no branch, tag or commit {ref or 'HEAD'!r}", fix))
            self.git.run("update-ref", f"{self._refs}/commits/{commit}", commit)
        return commit

    def _by_name(self, name: str, depth: int) -> str | None:
        incoming = f"{self._refs}/incoming"
        return incoming if self._fetch(depth, f"{name}:{incoming}") else None

    def _by_hash(self, prefix: str) -> str | None:
        """A server looks up no short hash, and an old one no hash at all, so search its history here."""
        if known := self._known(prefix):
            return known
        self._fetch(_ALL_HISTORY, *(f"refs/{kind}/*:{self._refs}/{kind}/*" for kind in ("heads", "tags")))
        return self._known(prefix)

    def _known(self, prefix: str) -> str | None:
        """Only what a ref reaches is known to have arrived whole, and from this repository."""
        commits = self.git.text("rev-list", f"--glob={self._refs}/*").split()
        found = [commit for commit in commits if commit.startswith(prefix.lower())]
        if len(found) > 1:
            raise BadInput(Problem(f"{len(found)} commits of {self.name} begin with {prefix}", "Give a longer hash."))
        return found[0] if found else None

    def _fetch(self, depth: int, *refspecs: str) -> bool:
        """False if the server has no such ref."""
        git = replace(self.git, sealed=False)  # The user's credentials, proxies and `insteadOf` apply.
        prune = "--prune" if "*" in refspecs[0] else "--no-prune"  # Git would prune a lone ref as it fetched it.
        try:
            try:
                git.run(*_FETCH, prune, f"--depth={depth}", "--", self.url, *refspecs)
            except GitFailed as error:
                if "does not support shallow" not in str(error):
                    raise
                git.run(*_FETCH, prune, "--", self.url, *refspecs)
        except GitFailed as error:
            if _NO_SUCH_REF.search(str(error)):
                return False
            fix = "Check the URL, and that `git ls-remote` reaches it from here without asking for anything."
            raise BadInput(Problem(f"cannot fetch {self.name}: {error}", fix)) from None
        return True

    @contextlib.contextmanager
    def _fetching(self) -> Iterator[None]:
        """One fetch at a time, since git refuses a second shallow one. So a lock of git's is a dead process's."""
        with self.store.lock("fetch"):
            for stale in (self.store.folder / "shallow.lock", *(self.store.folder / self._refs).rglob("*.lock")):
                stale.unlink(missing_ok=True)
            yield
