"""What a shell says of a command: its exit status, and its notice of a death."""

import re

_SIGNALS = {1: "HUP", 2: "INT", 3: "QUIT", 4: "ILL", 5: "TRAP", 6: "ABRT", 8: "FPE", 9: "KILL", 11: "SEGV", 13: "PIPE",
            14: "ALRM", 15: "TERM"}  # fmt: skip
"""The numbers on which Linux and macOS agree."""
_DEATHS = r"Aborted|Abort trap|Segmentation fault|Bus error|Illegal instruction|Floating point exception|Killed"
_BY_BASH = re.compile(rf": line \d+: +\d+ ({_DEATHS})\b")
_MISSING = re.compile(r"\S+: line \d+: \S+: (?:command not found|No such file or directory|Permission denied)$")
_BY_OTHERS = re.compile(rf"(?:g?make\S*: \*\*\* .* )?({_DEATHS})(?: \(core dumped\))?$")


def signal(status: int) -> str:
    """The signal that this status stands for, if any."""
    if not 128 < status <= 128 + 64:
        return ""
    return f"SIG{_SIGNALS[status - 128]}" if status - 128 in _SIGNALS else f"signal {status - 128}"


def never_started(status: int) -> str:
    """Why the shell could not start the command, if it could not."""
    return {126: "a command could not be executed (exit 126)", 127: "a command was not found (exit 127)"}.get(
        status, ""
    )


def missing(line: str) -> bool:
    """Whether this line is a shell's notice of a command that it could not start, which outlives a masked status."""
    return bool(_MISSING.match(line))


def death(line: str) -> str:
    """The words in which this line reports a death on a signal, which outlive a masked status."""
    found = _BY_BASH.search(line) or _BY_OTHERS.match(line)
    return found[1] if found else ""
