"""Every format that prov reads. The list is static: a verdict must not depend on what else is installed."""

import re

from ahocorasick_rs import BytesAhoCorasick

from provenance import artifacts
from provenance.common.limits import OTHER_PACKINGS
from provenance.store import Stream

from . import clankdar, generic, harbor, helm, inspect_ai, lm_eval, pmdr, swe_bench
from .format import Format

# In the order in which they are asked to recognise a file. Generic JSON takes whatever is left.
FORMATS = (
    pmdr.FORMAT,
    clankdar.FORMAT,
    clankdar.TRANSCRIPT,
    lm_eval.FORMAT,
    inspect_ai.FORMAT,
    harbor.FORMAT,
    swe_bench.FORMAT,
    helm.FORMAT,
    generic.SHA256SUMS,
    generic.TABLE,
    generic.JSON,
)
STRAY_LINKS = tuple(name for format in FORMATS if format.folder for name in format.folder.stray_links)
SIGNS_BYTES = 8 << 10
PACKED = "packed"
"""In place of a format, for a compressed file or an archive, which may hold any log."""

_SIGNS = [(format.name, sign) for format in FORMATS for sign in (*format.signs, *format.hints)]
_JSON_OBJECT = re.compile(rb"[\xef\xbb\xbf\xfe\xff\0\s]*\{")
# gzip, zstd, xz, bzip2, tar, and any ZIP but a PyTorch checkpoint.
_PACKED = re.compile(
    rb"(?s)\x1f\x8b\x08|\x28\xb5\x2f\xfd|[P-_]\x2a\x4d\x18|\xfd7zXZ|BZh[1-9]1AY|.{257}ustar"
    rb"|.{148}[0-7]{6}\0 [\0-5V]\0{100}|PK\x03\x04(?!.{26,99}/data\.pkl)"
)
RECORD_KEYS = rb'(?:id":\s*"[^"]*",\s*")?(?:group|claims|bindings)'  # How an export's record begins.
# What may be a log and shows no sign: a blank, or the first key of a log or sample, even in a list.
_FIRST_KEYS = rb'version|results|(?:doc|instance|eval_set)_id|run_path|error|detail|[^"]+\.eval'
_FIRST_KEYS += rb"|eval|config_updates|" + RECORD_KEYS
_OPENING = rb'[\xef\xbb\xbf\s[]*+(\{?\s*+("\w*"?)?$|\{\s*+"(%b)")' % _FIRST_KEYS
_NEAR_MISS = re.compile(b"|".join([_OPENING, artifacts.signatures.POINTER.pattern, *OTHER_PACKINGS.values()]))
LOG_AFTER_TEXT = re.compile(rb'\{\s*"version":\s*\d,\s*"status":\s*"(\w+)",\s*"eval"')
# A regular expression would take longer over a small file than hashing it does.
_KEYS = BytesAhoCorasick(sorted({sign[0] for _, sign in _SIGNS if sign[0][:1] == b'"'}))

MASKS_BY_VALUE_SINCE = 2
"""Earlier readers of every format masked whatever stood under a name such as `cookie`."""


def is_near_miss(head: bytes) -> bool:
    return bool(_NEAR_MISS.match(head) or (b'"eval"' in head and LOG_AFTER_TEXT.search(head)))


def signs_of(head: bytes) -> tuple[str, ...]:
    """The formats whose log a file may be, by its first `SIGNS_BYTES`. Every bound file is asked."""
    if _JSON_OBJECT.match(head):
        # Without its zero bytes, UTF-16 reads as ASCII does.
        head = head.replace(b"\0", b"")
        return _showing(head, b'"') if _KEYS.find_matches_as_indexes(head) else ()
    # A ZIP is known by its first member, and not by the logs that it holds.
    of_zip = _showing(b"PK:" + head[30:], b"PK:") if head.startswith(b"PK\x03\x04") else ()
    return (of_zip or (PACKED,)) if _PACKED.match(head) else ()


def _showing(head: bytes, start: bytes) -> tuple[str, ...]:
    shown = (name for name, sign in _SIGNS if sign[0].startswith(start) and all(p in head for p in sign))
    return tuple(dict.fromkeys(shown))


def format_named(name: str) -> Format:
    """A record may name a format that this prov does not know. That one reads nothing."""
    return next((format for format in FORMATS if format.name == name), None) or Format(name)


def newest_version() -> int:
    return max(MASKS_BY_VALUE_SINCE, *(format.version for format in FORMATS))


def inspect(stream: Stream, request: artifacts.Request) -> artifacts.Inspection:
    """Look at one object, with every format's inspectors as well as the general ones."""
    return artifacts.inspect(stream, request, [format.inspectors for format in FORMATS if format.inspectors])
