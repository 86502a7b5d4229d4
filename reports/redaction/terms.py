"""The private text that a run knows of, as patterns that leave versions, hashes and ordinary words alone."""

import re
from functools import cache
from importlib.resources import files

# A term also starts after an escape such as `\n` or `%2F`, whose last character is a letter.
START = r"(?:(?<![^\W_])|(?<=\\[nrtb])|(?<=%[0-9A-F]{2}))"
END = r"(?![^\W_])"
DOMAIN = r"(?:\\?\.[a-z0-9-]{1,63}){0,5}\\?\.(?:local|lan|internal|home|corp|localdomain|arpa|com|net|org|edu|io|ai)"
_LABELS = ("host", "hostname", "node", "user", "username", "login", "logname", "owner")


def anywhere(term: str) -> str:
    """Even inside a word, and as a regular expression, JSON or a URL would spell it."""
    return "".join(map(_spelt, term))


def as_a_name(term: str) -> str:
    spelt = anywhere(term)
    if term.startswith(("/", "~")):
        return rf"{START if term.count('/') == 1 else ''}{spelt}(?![\w-])"
    if re.fullmatch(r"[\d.]+", term) and not is_ordinary(term):
        return rf"(?<!\d)(?<!\d\.){spelt}(?!\.?\d)"
    if not is_ordinary(term):
        return rf"{START}{spelt}(?:{DOMAIN})?{END}"
    # Anyone may write `spark` or `gpu`, so only what surrounds such a word can make it a name.
    labelled = [f"{label}{sign}" for label in _LABELS for sign in ("=", ": ", " ", '": "', '":"', "='", '="')]
    signs = ("@", "://", "~", "ssh ", *labelled) if term[0].isalpha() else ("@", "://")
    before = "|".join(rf"(?<={re.escape(sign)})" for sign in signs)
    after = rf"(?=@\w|:\d{{4,5}}\b)|{DOMAIN}{END}" if term[0].isalpha() else r"(?=@[a-z])"
    return rf"(?-i:(?=(?i:{spelt}))(?:(?i:{before}){spelt}(?:{DOMAIN})?(?![\w-]|\.\w)|(?<![\w./-]){spelt}(?:{after})))"


def is_ordinary(term: str) -> bool:
    return len(term) < 3 or term.isdigit() or term.lower() in _ordinary()


@cache
def _ordinary() -> frozenset[str]:
    return frozenset(files(__package__).joinpath("ordinary.txt").read_text().split())


def _spelt(character: str) -> str:
    if character.isalnum() and character.isascii():
        return character
    forms = [rf"\\?{re.escape(character)}", "".join(f"%{byte:02X}" for byte in character.encode(errors="replace"))]
    if character.isspace():
        forms.append(r"\s+")
    elif not character.isascii():
        forms.append(rf"\\u{ord(character):04x}")
    return f"(?:{'|'.join(forms)})"
