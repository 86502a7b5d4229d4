"""A commit's files, with those of its submodules among them."""

import posixpath
import re
from collections.abc import Mapping

from sparkqual.orchestrator.evidence.errors import BadInput, Problem
from sparkqual.orchestrator.source.checkout import Checkout
from sparkqual.orchestrator.source.entry import SUBMODULE, Entry, check_paths, listing
from sparkqual.orchestrator.source.git import Git, GitFailed, without_credentials
from sparkqual.orchestrator.source.remote import Remote, is_url
from sparkqual.orchestrator.source.store import Store

Repository = Checkout | Remote


def commit_entries(store: Store, repository: Repository, commit: str) -> dict[str, Entry]:
    """Every blob named is in the store afterwards."""
    try:
        listed = listing(repository.git, commit)
        check_paths(listed)
        entries = {path: entry for path, entry in listed.items() if entry.mode != SUBMODULE}
        if isinstance(repository, Checkout):
            entries = copied(store, repository.git, entries)
    except GitFailed as error:
        raise BadInput(Problem(f"cannot read {commit} in {repository.name}: {error}", "Run `git fsck`.")) from None
    for path, entry in listed.items():
        if entry.mode == SUBMODULE:
            entries |= under(path, submodule_entries(store, repository, commit, path, entry.sha))
    return entries


def submodule_entries(store: Store, parent: Repository, commit: str, path: str, pinned: str) -> dict[str, Entry]:
    """From the user's own copy if it has the commit, which may never have been pushed. Otherwise from its URL."""
    local = Checkout.at(parent.git.folder / path) if isinstance(parent, Checkout) else None
    if local and local.find(pinned):
        return commit_entries(store, local, pinned)
    if not (url := _submodule_url(parent, commit, path)):
        return {}
    try:
        remote = Remote(store, url)
        return commit_entries(store, remote, remote.commit(pinned))
    except BadInput as error:
        raise BadInput(*(Problem(f"submodule {path}: {each.cause}", each.fix) for each in error.problems)) from None


def copied(store: Store, git: Git, entries: Mapping[str, Entry]) -> dict[str, Entry]:
    """Brings blobs into the store. Those of a SHA-256 repository get new ids."""
    if not (missing := sorted(store.missing(entry.sha for entry in entries.values()))):
        return dict(entries)
    ids = dict(zip(missing, store.add(content for _, content in git.blobs(missing)), strict=True))
    return {path: Entry(mode, ids.get(sha, sha)) for path, (mode, sha) in entries.items()}


def under(folder: str, entries: Mapping[str, Entry]) -> dict[str, Entry]:
    return {f"{folder}/{path}": entry for path, entry in entries.items()}


def _submodule_url(parent: Repository, commit: str, path: str) -> str | None:
    """None where `git clone --recursive` would bring nothing either."""
    modules: dict[str, dict[str, str]] = {}
    for record in (parent.git.ask("config", "-z", "--list", f"--blob={commit}:.gitmodules") or "").split("\0"):
        key, _, value = record.partition("\n")
        section, _, setting = key.rpartition(".")
        modules.setdefault(section, {})[setting] = value
    place = parent.prefix + path if isinstance(parent, Checkout) else path
    section = next((name for name, module in modules.items() if module.get("path", "").rstrip("/") == place), "")
    if not section or modules[section].get("update") == "none" or not (url := modules[section].get("url")):
        return None
    if isinstance(parent, Checkout) and (chosen := parent.git.ask("config", f"{section}.url")):
        return chosen
    if url.startswith(("./", "../")):
        url = _joined(parent.url, url)
    if _on_this_machine(url) and not (isinstance(parent, Checkout) or _on_this_machine(parent.url)):
        cause = f"submodule {path} of {parent.name} points into this machine, at {without_credentials(url)}"
        raise BadInput(Problem(cause, "Clone it with its submodules yourself, and give that folder as `repo`."))
    return url


def _joined(url: str, relative: str) -> str:
    server = re.match(r"\w+://[^/]*|[^/]+:|", url)
    assert server
    return server[0] + posixpath.normpath(posixpath.join(url[server.end() :], relative))


def _on_this_machine(url: str) -> bool:
    return url.startswith("file:") or not is_url(url)
