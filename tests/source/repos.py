"""Small real repositories, and trees as plain dictionaries."""

import os
import subprocess

from sparkqual.orchestrator.source.entry import FILE, Entry, blob_id

ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ALLOW_PROTOCOL": "file",
    **{f"GIT_{who}_NAME": "Test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@example.com" for who in ("AUTHOR", "COMMITTER")},
}


def as_bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def write(folder, files):
    """`None` deletes."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            path.write_bytes(as_bytes(content))
    return folder


class Repo:
    def __init__(self, path, files=None, *options):
        self.path = path
        self.url = path.as_uri()
        path.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "--template=", "-b", "main", *options)
        if files:
            self.first = self.commit(files)

    def raw(self, *args, stdin=None):
        return subprocess.run(
            ["git", *args], cwd=self.path, env=ENV, input=stdin, capture_output=True, check=True
        ).stdout

    def git(self, *args, stdin=None):
        return self.raw(*args, stdin=stdin).decode().strip()

    def commit(self, files=None, message="Change"):
        write(self.path, files or {})
        self.git("add", "-A")
        self.git("-c", "maintenance.auto=false", "commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def tree(self, ref="HEAD"):
        return self.git("rev-parse", f"{ref}^{{tree}}")


def tree_of(store, files):
    contents = {name: as_bytes(content) for name, content in files.items()}
    return store.write({name: Entry(FILE, blob_id(content)) for name, content in contents.items()}, contents.values())


def files_of(store, tree):
    entries = store.entries(tree)
    contents = dict(store.blobs(entry.sha for entry in entries.values()))
    return {path: contents[entry.sha] for path, entry in entries.items()}
