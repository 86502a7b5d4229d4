"""A repository on this machine. It is the user's, so it is only ever read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sparkqual.orchestrator.evidence.errors import BadInput, Problem
from sparkqual.orchestrator.source.git import Git, GitFailed


@dataclass(frozen=True)
class Checkout:
    git: Git
    prefix: str
    """The folder's place in its repository: empty, or ending in a slash."""
    bare: bool

    @classmethod
    def around(cls, folder: Path) -> Self | None:
        """The repository that holds `folder`, if one does."""
        git = Git(folder)
        try:
            inside, _, prefix = git.text("rev-parse", "--is-inside-work-tree", "--show-prefix").partition("\n")
        except GitFailed as error:
            if "not a git repository" in str(error):
                return None
            raise BadInput(Problem(f"git cannot read {folder}: {error}", "Make `git status` work there.")) from None
        return cls(git, prefix, bare=inside != "true")

    @classmethod
    def at(cls, folder: Path) -> Self | None:
        """The repository whose root is `folder`, if there is one."""
        found = cls.around(folder) if (folder / ".git").exists() else None
        return found if found and not found.prefix else None

    @property
    def name(self) -> str:
        return str(self.git.folder)

    @property
    def root(self) -> Path:
        return self.git.folder.parents[self.prefix.count("/") - 1] if self.prefix else self.git.folder

    @property
    def url(self) -> str:
        """What the relative URL of a submodule is relative to."""
        branch = self.git.ask("symbolic-ref", "--quiet", "--short", "HEAD")
        remote = (branch and self.git.ask("config", f"branch.{branch}.remote")) or "origin"
        return self.git.ask("config", f"remote.{remote}.url") or str(self.root)

    def find(self, ref: str) -> str | None:
        if ref.startswith(("-", "^")) or not ref.isprintable():
            return None
        return self.git.ask("rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}")

    def commit(self, ref: str | None, *, history: bool = False) -> str:
        if history and self.git.text("rev-parse", "--is-shallow-repository") == "true":
            raise BadInput(Problem(f"{self.name} is a shallow clone", "Run `git fetch --unshallow` there."))
        if not (commit := self.find(ref or "HEAD")):
            cause = f"{self.name} has no branch, tag or single commit {ref or 'HEAD'!r}"
            raise BadInput(Problem(cause, "Fetch it there first, or give the repository's URL as `repo`."))
        return commit
