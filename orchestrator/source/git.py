"""Running git, with or without the user's settings."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Self

from sparkqual.orchestrator.evidence.errors import BadInput, Problem, RecordError

# The variables that say how to reach a server. The others redirect git, as they do inside a hook, or change its output.
_ACCESS = re.compile(
    r"GIT_(SSH.*|ASKPASS|SSL_.*|PROXY_.*|HTTP_.*|ALLOW_PROTOCOL|CONFIG_.*|EXEC_PATH|CEILING_DIRECTORIES)"
)
_ALWAYS = {
    "LC_ALL": "C",
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_REPLACE_OBJECTS": "1",
}
_SEALED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")


def without_credentials(text: str) -> str:
    """A URL, or text that holds some, without `user:password@`."""
    return _CREDENTIALS.sub("", text)


class GitFailed(RecordError):
    """Git's own words. Unless a caller explains them as bad input, the fault is in our cache."""

    def __init__(self, stderr: bytes) -> None:
        lines = without_credentials(stderr.decode(errors="replace")).split("\n")
        said = (re.sub(r"^(fatal|error): ", "", line).strip() for line in lines if not line.startswith("hint:"))
        super().__init__("; ".join(list(filter(None, said))[:6]) or "git failed and did not say why")


@dataclass(frozen=True)
class Git:
    """Git in one folder. A sealed one reads none of the user's configuration."""

    folder: Path
    sealed: bool = False
    env: Mapping[str, str] = field(default_factory=dict)

    def with_env(self, **env: str) -> Self:
        return replace(self, env={**self.env, **env})

    def run(self, *args: str, stdin: bytes = b"") -> bytes:
        with self.start(*args) as process:
            try:
                out, err = process.communicate(stdin)
            except KeyboardInterrupt:
                process.terminate()  # It is in another session, where Ctrl-C does not reach.
                raise
        if process.returncode:
            raise GitFailed(err)
        return out

    def text(self, *args: str) -> str:
        return os.fsdecode(self.run(*args)).removesuffix("\n")

    def records(self, *args: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self.run(*args)).split("\0")[:-1]

    def ask(self, *args: str) -> str | None:
        """The output of a command whose failure means no."""
        try:
            return self.text(*args)
        except GitFailed:
            return None

    def blobs(self, shas: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Each blob with its content, one in memory at a time."""
        if not (wanted := list(shas)):
            return
        with tempfile.TemporaryFile() as request:
            request.write("".join(f"{sha}\n" for sha in wanted).encode())
            request.seek(0)
            with self.start("cat-file", "--batch", "--buffer", stdin=request) as process:
                assert process.stdout
                for sha in wanted:
                    header = process.stdout.readline().split()
                    size = int(header[2]) if header[1:2] == [b"blob"] else -1
                    if size < 0 or len(content := process.stdout.read(size)) != size:
                        raise GitFailed(os.fsencode(f"the object {sha} is missing or damaged in {self.folder}"))
                    process.stdout.read(1)
                    yield sha, content

    def start(self, *args: str, stdin: IO[bytes] | int = subprocess.PIPE) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                ["git", "-C", self.folder, "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}", *args],
                env=self._environment(),
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # With no terminal, ssh cannot prompt.
            )
        except FileNotFoundError:
            raise BadInput(Problem("git is not installed", "Install git 2.32 or later.")) from None

    def _environment(self) -> dict[str, str]:
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("GIT_") or name == "GIT_EXEC_PATH" or (not self.sealed and _ACCESS.fullmatch(name))
        }
        return {**inherited, **_ALWAYS, **(_SEALED if self.sealed else {}), **self.env}
