"""An engine may repeat a part of a prompt in an error or a log. This finds the parts of the user's own prompts."""

import json
import re
from collections.abc import Iterable, Iterator

STAND_IN = "<private text>"
_RUN = 4
"""This many words in a row are an echo. Fewer turn up by chance."""
_SHORTEST = 8
"""Of a whole prompt that has fewer words than that."""
# An escape is a gap between words, and each character of an unspaced script is a word.
_WORD = re.compile(r"\\[nrt]|\\u[0-9a-fA-F]{4}|([\u3040-\u9fff]|[^\W\u3040-\u9fff]+)")
_PROTOCOL = {"model", "role", "type", "tool_choice", "reasoning_effort", "object", "format"}


class Echoes:
    def __init__(self, prompts: Iterable[str]) -> None:
        self._runs: set[int] = set()
        self._lengths: set[int] = set()
        for prompt in set(prompts):
            for spelling in {prompt, json.dumps(prompt)}:
                if (words := [word for word in _WORD.findall(spelling) if word]) and len(prompt) >= _SHORTEST:
                    self._lengths.add(length := min(_RUN, len(words)))
                    self._runs.update(hash(tuple(words[at : at + length])) for at in range(len(words) - length + 1))

    def removed(self, text: str) -> str:
        if not self._runs:
            return text
        found = [word for word in _WORD.finditer(text) if word[1]]
        words = [word[1] for word in found]
        echoed = {
            at + step
            for length in self._lengths
            for at in range(len(words) - length + 1)
            if hash(tuple(words[at : at + length])) in self._runs
            for step in range(length)
        }
        kept, end = [], 0
        for at in sorted(echoed):
            if at - 1 not in echoed:
                kept += [text[end : found[at].start()], STAND_IN]
            end = found[at].end()
        return "".join([*kept, text[end:]])


def prompts_in(body: bytes) -> Iterator[str]:
    """Every string of a request but those that belong to the protocol."""
    try:
        pending = [json.loads(body)]
    except ValueError:
        pending = [body.decode(errors="replace")]
    while pending:
        match pending.pop():
            case str() as prompt:
                yield prompt
            case list() as items:
                pending += items
            case dict() as fields:
                pending += (value for key, value in fields.items() if key not in _PROTOCOL)
