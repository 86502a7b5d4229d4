"""Secrets are masked on the way into the record. Lengths are kept, so that offsets into a log stay true."""

import re
from collections.abc import Iterable
from typing import TypeVar

from pydantic import BaseModel

Model = TypeVar("Model", bound=BaseModel)
SHORTEST = 4
"""Masking anything shorter would shred ordinary text, and reveal the secret by doing so."""
_PROSE = {"reason", "line", "excerpt", "detail", "error", "text", "command", "actual", "expected", "message", "failed"}
"""The fields that carry other programs' words. Names, hashes and states are left alone."""


class Mask:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        # Logs are read by the line, so each line of a key is a secret of its own.
        parts = {part.strip() for secret in secrets for part in (secret, *secret.split("\n"))}
        self._secrets = sorted((part.encode() for part in parts if len(part) >= SHORTEST), key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, self._secrets))) if self._secrets else None

    def data(self, data: bytes) -> bytes:
        return self._pattern.sub(lambda found: b"*" * len(found[0]), data) if self._pattern else data

    def text(self, text: str) -> str:
        return self.data(text.encode(errors="replace")).decode()

    def settled(self, data: bytes) -> bytes:
        """The masked data, less an ending that the next bytes might turn into a secret."""
        if self._pattern is None:
            return data
        spans = [found.span() for found in self._pattern.finditer(data)]
        for cut in range(max(0, len(data) - len(self._secrets[0]) + 1), len(data)):
            unfinished = any(
                len(secret) > len(data) - cut and secret.startswith(data[cut:]) for secret in self._secrets
            )
            if unfinished and not any(start < cut < end for start, end in spans):
                return self.data(data[:cut])
        return self.data(data)

    def model(self, model: Model) -> Model:
        if self._pattern is None:
            return model
        return model.model_validate(self._walk(model.model_dump(), prose=False))

    def _walk(self, value: object, *, prose: bool) -> object:
        if isinstance(value, dict):
            return {key: self._walk(item, prose=key in _PROSE) for key, item in value.items()}
        if isinstance(value, tuple | list):
            return [self._walk(item, prose=prose) for item in value]
        # Other text may be an engine's too, and a long secret cannot be mistaken for a name or a state.
        if isinstance(value, str) and (prose or any(len(s) >= 12 and s.decode() in value for s in self._secrets)):
            return self.text(value)
        return value
