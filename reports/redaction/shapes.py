"""Private text that nobody listed, known by its shape."""

import ipaddress
import re
from collections.abc import Callable
from typing import NamedTuple

from sparkqual.reports.redaction.terms import START

SECRET = "secret"
HOME = "home"

_SECRET_WORDS = (
    r"secret|passw(?:or)?d|passphrase|credentials?|api[_-]?key|(?:access|secret|private|license|auth)[_-]?key"
    r"|(?:hf|hub|api|auth|access|refresh|session|bearer|github|gh|gitlab|ngc|slack|bot)[_-]?token"
    r"|(?-i:(?<!EOS_)(?<!BOS_)(?<!PAD_)(?<!PER_)TOKEN|(?<=_)(?:KEY|PASS|PAT))|(?<=[?&-])token|(?<=[?&])(?:key|sig|signature)"
)
_VALUE = r"""(?![$<*{-]|(?:none|null|true|false)\b)"""
_VERSION_BEFORE = re.compile(r"(?i)(?:version|ver|release|cuda|cudnn|cu[a-z]+|nccl|driver|tensorrt)\W{0,3}$|[=~<>]=$")
_ADDRESS_BEFORE = re.compile(r"(?i)(?://|@|(?:addr|address|host|ip|inet|peer|from|to|via|on|at|server|client)\W{0,3})$")


class Shape(NamedTuple):
    kind: str
    pattern: re.Pattern[str]
    """The private part is its group `it`, or else all of it."""
    holds: Callable[[re.Match[str]], bool] = lambda _: True


def looks_secret(name: str) -> bool:
    return re.search(rf"(?i)(?:{_SECRET_WORDS}|^token)$", name) is not None


def _is_ipv4(found: re.Match[str]) -> bool:
    """Versions have four numbers too: cuDNN 9.1.0.70, cuRAND 10.3.5.147."""
    try:
        address = ipaddress.IPv4Address(found[0].replace("\\", ""))
    except ValueError:
        return False
    before, after = found.string[max(0, found.start() - 24) : found.start()], found.string[found.end() :][:3]
    if address.is_loopback or address.packed[0] in (0, 255):
        return False
    if address.packed[0] > 30 or re.match(r":\d|<\d", after):
        return True
    if _VERSION_BEFORE.search(before):
        return False
    return address.is_private or _ADDRESS_BEFORE.search(before) is not None


def _is_ipv6(found: re.Match[str]) -> bool:
    """C++ has `add::face` and Python has `x[1::2]`, so it takes a group of four with a digit in it."""
    try:
        ipaddress.IPv6Address(found[0])
    except ValueError:
        return False
    first = found[0].partition(":")[0].lower()
    return len(first) == 4 and first[0] in "23f" and re.search(r"\d", found[0]) is not None


def _shape(kind: str, pattern: str, holds: Callable[[re.Match[str]], bool] = lambda _: True) -> Shape:
    return Shape(kind, re.compile(pattern), holds)


SECRETS = (
    _shape(SECRET, r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"),
    _shape("credentials", r"://(?P<it>(?!git@)[^/\s]{1,512})@"),
    _shape(SECRET, r"(?i)\b(?:bearer|authorization\W{1,4}(?:basic|token))\s+(?P<it>[\w.~+/=-]{8,})"),
    _shape(
        SECRET,
        rf"{START}(?:(?:hf_|gh[pousr]_)[A-Za-z0-9]{{16,}}|(?:github_pat_|glpat-|nvapi-|xox[abprs]-|sk-|AIza)[\w-]{{16,}}"
        r"|A[KS]IA[0-9A-Z]{16}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)",
    ),
    _shape(SECRET, rf"""(?i)(?:{_SECRET_WORDS})\\?["']? ?[=:] ?\\?(["']){_VALUE}(?P<it>[^\n]{{1,512}}?)\\?\1"""),
    _shape(SECRET, rf"""(?i)(?:{_SECRET_WORDS})(?:=|: ){_VALUE}(?P<it>[^\s"'\\&]{{4,}})"""),
    _shape(SECRET, rf"""(?i)--(?:[a-z]+-)?(?:{_SECRET_WORDS}) +["']?{_VALUE}(?P<it>[^\s"']+)"""),
    _shape(
        "email",
        r"(?<![\w.+-])(?!git@)[\w.+-]{1,64}@(?:[A-Za-z0-9-]{1,63}\.){1,6}[A-Za-z]{2,24}(?![\w-])",
    ),
)
"""These go first, since a known name may be a part of one."""

PLACES = (
    _shape("gpu", r"(?:GPU|MIG)-[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"),
    _shape("address", rf"{START}(?<![\w]\.)(?:\d{{1,3}}\\?\.){{3}}\d{{1,3}}(?![^\W_]|\.\d)", _is_ipv4),
    _shape("address", r"(?<![\w:])(?:[0-9a-fA-F]{2}:){5}[0-9a-fA-F]{2}(?![\w:])"),
    _shape("address", r"(?<![\w:])[0-9a-fA-F]{4}(?::{1,2}[0-9a-fA-F]{1,4}){1,7}(?!\w)", _is_ipv6),
    _shape(
        "host",
        r"(?i)(?:://|@|\b(?:to|from|host|on|at|resolve)[ =])"
        r"(?P<it>(?!self\.|threading\.)(?:[a-z0-9-]{1,63}\.){1,6}(?:local|lan|internal|corp|home\.arpa|ts\.net))(?![\w(]|\.\w)",
    ),
    _shape(HOME, r"(?:(?<![\w.-])|(?<=-[IL])|(?<=\\n))/(?:home|Users)/[\w.-]*\w"),
)
