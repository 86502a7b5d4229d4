"""Which settings look secret. The planner keeps these out of the record, and reports keep them out of excerpts."""

import re

SECRET_WORD = (
    r"(?:(?:HF|HUB|API|ACCESS|AUTH|REFRESH|SESSION|BEARER|GITHUB|GH|GITLAB|NGC|SLACK|BOT)?TOKEN"
    r"|[A-Z]{0,24}(?:SECRETS?|PASSW(?:OR)?D|PASSPHRASE|CREDENTIALS?)|PASS|AUTH|AUTHORIZATION|PAT"
    r"|(?:API|ACCESS|SECRET|AUTH|PRIVATE|LICENSE)?KEY|API_KEYS|KEY_ID|WEBHOOK(?:_URL)?)(?:_\d+|_B64|_BASE64|_VALUE)?"
)
"""What a secret's name ends in, in capitals."""
_SECRET_NAME = re.compile(rf"(?:^|_){SECRET_WORD}$")
_ORDINARY_NAME = re.compile(
    r"(?:^|_)(?:(?:[BE]OS|EOT|PAD|UNK|SEP|MASK|STOP|START|END|FIRST|LAST|NEXT|PER|MAX|MIN|IMAGE|THINK|SPECIAL)_TOKEN"
    r"|(?:CACHE|SORT|PUBLIC|PRIMARY|INPUT|OUTPUT|JSON|TEXT)_KEY|(?:ONE|TWO|MULTI|SINGLE|FUSION|FIRST|MUST)_PASS)$|^(?:KEY|PASS)$"
)
_ORDINARY_VALUE = re.compile(r"(?i:true|false|yes|no|on|off|none|empty|auto|)|[\d.]{1,5}|<.*>|~?(/[a-z0-9_.-]+){2,}")


def looks_secret(name: str, value: str) -> bool:
    return secret_name(name) and not _ORDINARY_VALUE.fullmatch(value.strip())


def secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(_words(name))) and not ordinary_name(name)


def ordinary_name(name: str) -> bool:
    """It ends as a secret's name does, and is an everyday setting of an inference engine."""
    return bool(_ORDINARY_NAME.search(_words(name)))


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).upper()
