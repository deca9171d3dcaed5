"""What counts as a key in a stretch of text: a provider's shape, a private key, or a value after a name."""

import re
from collections.abc import Iterator
from itertools import accumulate, islice

from .credentials import (
    AZURE_KEY,
    AZURE_MARK,
    EXACT_KEY,
    KEY_SHAPES,
    LONG_SK_START,
    UUID,
    is_name,
    is_real_key,
)

LONGEST_ESCAPE = 16
"""How much of what comes before a key is looked at."""

# A pattern that starts with fixed text is searched for many times faster than a choice among several.
_KEYS = [re.compile(rf"{shape}(?![A-Za-z0-9])".encode()) for shape in KEY_SHAPES]
# Where values are joined, a letter may follow a key of a fixed length.
_FIXED_KEYS = [re.compile(s) for s in (rb"AIzaSy[\w-]{33}", rb"r8_[A-Za-z0-9]{37}", rb"dapi[0-9a-f]{32}")]
_AZURE_KEY = re.compile(AZURE_KEY.encode())
# Code that handles keys has the header too. Escapes, line numbers or a cipher's name may precede the body.
_PRIVATE_KEY = re.compile(
    rb"(?s)-----(BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY)(?: BLOCK)?-----(?:(?!-----).){1,150}?"
    rb"([A-Za-z0-9+/]{40}[^-]{0,250})"
)
# The older keys of Azure, and those of Mistral, Cohere and others, have no prefix, so only the name before
# one tells. These patterns are for text in lower case.
_NAMES = (
    rb"key(?:(?<=api.key)|(?<=apikey))(?:s|_(?!hash|sha|id|uuid|digest|fingerprint)[a-z0-9]{1,12})?",
    rb"key(?:(?<=ai_key)|(?<=azure_key)|(?<=access_key)|(?<=accesskey)|(?<=secret_key)|(?<=subscription-key)"
    rb"|(?<=mistral_key)|(?<=cohere_key)|(?<=fal_key)|(?<=together_key)|(?<=wandb_key)|(?<=voyage_key)"
    rb"|(?<=accountkey)|(?<=kaggle_key)|(?<=authorization: key))",
    rb"token(?:(?<=api_token)|(?<=auth_token)|(?<=access_token)|(?<=hf_token)|(?<=authorization: token)"
    rb"|(?<=session_token)|(?<=deepinfra_token)|(?<=friendli_token)|(?<=sdk_token)|(?<=_ad_token))",
    rb"wandb login",
    rb"secret(?:(?<=client_secret)|(?<=token_secret)|(?<=api_secret))",
    rb"bearer",
)
# Rich ends the first line of a message with the place that logged it.
_PLACE = rb"[\w<>.]{1,40}:\d{1,5}(?= *\r?\n )"
# What stands between a name and its value in JSON, YAML, XML, Python, a shell, a URL, a pickle, a table or a
# page. The value may follow on an indented line, also where that text is itself a string of JSON.
_BETWEEN = (
    rb"(?:\\+u002[27]|(?:\r?\n|(?:\\+r)?\\+n)(?: +|(?=- ))|(?<=[ :])-|\((?=\s)|"
    + rb"optional\[str|type=str|default=|%s|" % _PLACE
    + rb"""[\\"'`\t:=,[\]>|]| +|[b$](?=')|str(?= ?=)|secretstr\(|value(?=\\?"|[:=])"""
    rb"""|desc: null|\{\s*"0(?=")|\.{3,}"""
    rb"""|(?<=:)\*\*(?!\*)|\*\*(?=:)|&(?:amp;)?(?:quot|#x?\d\d);|%20|%3d|</?(?:span|t[dh])\b[^<>]{0,60}>"""
    rb"|%22|%3a\+?|\?(?==)|\) or |(?:\x94\x8c|q[\s\S]x)[\s\S]|(?<=: )\r?\n(?=['\x1b])"
    rb"|\x1b\[[0-9;]*[mk]|\xe2\x94[\x82\x83]|(?<=[\nn])- ){1,60}+"
)
# loguru's traceback draws a line from a name down to its value.
_DRAWN_DOWN = rb"[^\n]{0,80}+\n(?: |\xe2\x94\x82){1,120}+\xe2\x94\x94 '(?=[a-z0-9]{32,40}')"
_VALUE = rb"(?=(-?\w[\w+/.-]{23,400}+|[+/][a-z0-9+/]{39}(?![\w+/.-])))"
_NAMED_KEYS = [re.compile(b"%s(?:%s|%s)%s" % (name, _BETWEEN, _DRAWN_DOWN, _VALUE)) for name in _NAMES]
_MIXED_PART = re.compile(rf"(?:[A-Za-z]+\d+){{2}}|{UUID}")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_CASE_CHANGE = re.compile(r"[a-z][A-Z]")
_SHORTEST_JOINED = 36
_MADE_UP = re.compile(r"(?i)12345678|abcdefgh|a1b2c3d4|abc123|0{12}|example|placeholder")
# A key does not start within a word, but may follow `\n`, `\u0022`, `%20`, a terminal's code, or the `-`
# of `${KEY:-` or of a diff's removed line, Markdown's `_`, curl's `-u`, or its opcode in a pickle.
_BEFORE_KEY = re.compile(
    rb"(?s)(?:(?:[^\w-]|\\[a-z])(?:[-_]|-u)?|\\u[0-9a-fA-F]{4}|(?:%(?:25)?|\\x)[0-9a-fA-F]{2}|\[[0-9;?]*[mKJGHhl]"
    rb"|;\d{1,3}m|\[\d+[A-Fd]|\x1b\(B|[#\\][0-3][0-7]{2}|\\U[0-9a-fA-F]{8}|\^[@IJM]"
    rb"|(?:\x8c|q.X).|\d\n[as(]{0,3}V)\Z"
)
_WITHIN_NAME = re.compile(
    rf"(?:[_-]|\w(?=(?:sk-|github|wandb)(?:[\w-]{{84}}|or-v1-)))(?:{EXACT_KEY})".encode()
)
# A terminal folds a word that is longer than its column, with padding, borders, colours and links around.
_COLOUR = rb"\x1b\[[0-9;]*m|\x1b\]8;[^\x1b]{0,300}\x1b\\"
_MARGIN = rb"(?:%s| +|\xe2\x94[\x82\x83]){0,40}+" % _COLOUR
_FOLD = re.compile(rb"%s(?:[\w<>.]{1,40}%s:%s\d{1,5}%s)?\r?\n%s|(?:%s){1,9}+" % (*[_MARGIN] * 5, _COLOUR))
_FOLDED = [
    re.compile(rb"%s[\w-]{0,80}+(?:(?:%s)[\w-]{1,200}+){1,6}" % (start, _FOLD.pattern))
    for start in (b"hf_", b"sk-", b"gsk_", b"xai-", b"ghp_", b"AIza")
]
# Two words on two lines have the looser shapes too.
_UNFOLDED_KEY = re.compile(
    rf"(?={LONG_SK_START}).{{56}}|(?!{LONG_SK_START})(?:{EXACT_KEY})|sk-[0-9a-f]{{32}}\Z".encode()
)
# Where values are joined, a key may follow a letter. Most of what has `sk-` there is a task or a disk, and
# `fw_` or `r8_` end ordinary words too.
_TELLING_START = re.compile(
    rb"hf_|gsk_|xai-|gh[pousr]_|github_pat_|glpat-|nvapi-|pplx-|tgp_v1_|wandb_v1_|lsv2_|tvly-"
    rb"|xox|ya29|bedrock-|pcsk_|api_org_|jina_"
    + rf"|AIzaSy|(?<![aeiou])sk-|{LONG_SK_START}|sk-[A-Za-z0-9]{{48}}".encode()
)
# A signed link shows its key's id to everyone, a wheel's RECORD has hashes in base 64, and scikit-learn's
# diagrams have ids such as `#sk-UUID`.
_PUBLIC = re.compile(
    rf"""(?:Credential|AccessKeyId)(?:=|%3D)A[KS]IA|sha256=sk_|(?:#|id=\\?")sk-{UUID}""".encode()
)


def keys_in(text: bytes, end: int, *, is_joined: bool) -> Iterator[tuple[str, bytes]]:
    """Each key that starts after `LONGEST_ESCAPE` and before `end`, with what may be shown of it.

    `is_joined` is for a format that puts nothing between two values.
    """
    found = (*_shaped(text, end, is_joined), *_folded(text, end), *_named(text, end))
    # Where values are joined, a match runs on into the next, which may well say `example`.
    for key, start in found:
        mark = _MADE_UP.search(key)
        if is_real_key(key) and (not mark or (is_joined and mark.start() >= _SHORTEST_JOINED)):
            yield key, start
    for private in _PRIVATE_KEY.finditer(text, LONGEST_ESCAPE):
        if private.start() < end:
            yield private[2].decode(errors="replace"), private[1]


def _shaped(text: bytes, end: int, is_joined: bool) -> Iterator[tuple[str, bytes]]:
    for pattern in (*_KEYS, *_FIXED_KEYS) if is_joined else _KEYS:
        for found in pattern.finditer(text, LONGEST_ESCAPE):
            at, key = found.start(), found[0]
            start = at - LONGEST_ESCAPE
            starts_a_word = _BEFORE_KEY.search(text, start, at) or _WITHIN_NAME.match(text, at - 1)
            may_start = starts_a_word or (is_joined and _TELLING_START.match(text, at))
            if at < end and may_start and not _PUBLIC.search(text, start, found.end()):
                yield key.decode(), key[:4]
    for found in _AZURE_KEY.finditer(text, LONGEST_ESCAPE) if AZURE_MARK.encode() in text else ():
        if found.start() < end:
            yield found[0].decode(), b"Azure"


def _folded(text: bytes, end: int) -> Iterator[tuple[str, bytes]]:
    for found in (found for pattern in _FOLDED for found in pattern.finditer(text, LONGEST_ESCAPE)):
        at, parts = found.start(), _FOLD.split(found[0])
        is_new = at < end and not any(shape.match(parts[0]) for shape in _KEYS)
        if is_new and _BEFORE_KEY.search(text, at - LONGEST_ESCAPE, at):
            for key in islice(filter(_UNFOLDED_KEY.match, accumulate(parts)), 1):
                if not is_name(key.decode()):
                    yield key.decode(), key[:4]


def _named(text: bytes, end: int) -> Iterator[tuple[str, bytes]]:
    lowered = text.lower()
    for pattern in _NAMED_KEYS:
        for found in pattern.finditer(lowered, LONGEST_ESCAPE):
            value = text[found.start(1) : found.end(1)].decode().rstrip(".")
            has_prefix = any(shape.match(value.encode()) for shape in (*_KEYS, _AZURE_KEY))
            if found.start() < end and not has_prefix and _looks_random(value):
                yield value, text[found.start() : found.start(1)]


def _looks_random(value: str) -> bool:
    """Random text mixes digits with letters, or changes case more often than a name in code does."""
    has_short_words = len(value) < 3.2 * len(_WORD.findall(value))
    if has_short_words and value.isalnum():
        return True
    # Signs part the words of a path too, but those seldom change case. Code has dots, and few digits.
    is_code = "." in value and not any(map(str.isdigit, value))
    is_base64 = has_short_words and len(_CASE_CHANGE.findall(value)) >= 3 and not is_code
    return bool(is_base64 or _MIXED_PART.search(value)) and not is_name(value)
