"""Recognising API keys and passwords, to keep them out of claims and releases."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from .names import words

MASK = "***"

_SECRET_NAME = re.compile(
    r"(?:^|_)(?:api_?keys?|secret|password|passwd|passphrase|authorization|credentials?"
    r"|(?:secret|access|private|subscription|account|auth|openai|anthropic|hf|wandb)_key"
    r"|(?:access|auth|api|bearer|session|refresh|hf|hub|github|gh|gitlab|id|private)_token)$"
)
# Tokenizers have tokens too, and tables have keys, so these names count only with a long opaque value.
_DOUBTFUL_NAME = re.compile(r"token|key|auth|sig|signature|x_amz_signature")
_OPAQUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=%.~-]{16,}")
_PLACEHOLDER = re.compile(r"(?i)\**|x+|empty|none|null|true|false|dummy|\W?redacted\W?|\$\{?\w+\}?|<[^>]*>")
_ASSIGNMENT = re.compile(r"""(?<![\w-])([\w-]{3,60})(=["']?|["']?: ?["']|: (?:Bearer |Basic )?)""")
_ASSIGNED = re.compile(r"""(?:Bearer |Basic )?[^\s,&;"'}]+""")
_URL_LOGIN = re.compile(r"(?<=://)(?!git@|\*\*\*@)[^/\s\"'?#,]{1,2000}(?=@)")
_KNOWN_KEY = re.compile(
    r"(?<![\w-])(?:sk-[\w-]{20,}|hf_[A-Za-z0-9]{30,}|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}"
    r"|glpat-[\w-]{20,}|AIza[\w-]{35}|(?:AKIA|ASIA)[A-Z0-9]{16}|xox[abpr]-[\w-]{20,})"
    r"|(?<=Bearer )[\w.~+/=-]{16,}"
)
_SUSPECT = re.compile(
    r"key|secret|passw|passphrase|auth|credential|token(?!s)|sig|@|sk-|hf_|gh[pousr]_|_pat_|glpat|aiza|akia"
    r"|asia|xox|bearer"
)


def _is_secret(name: str, value: str, *, typed: bool) -> bool:
    snake = "_".join(words(name))
    if _PLACEHOLDER.fullmatch(value):
        return False
    if _SECRET_NAME.search(snake) or (typed and snake == "token" and not value.startswith("<")):
        return True
    if typed and snake.endswith(("_token", "_key")):
        return bool(_OPAQUE.fullmatch(value))
    return bool((snake != "key" or typed) and _DOUBTFUL_NAME.fullmatch(snake) and _OPAQUE.fullmatch(value))


def mask_text(text: str) -> str:
    """Text with the secrets in its URLs, headers and `name=value` settings replaced."""
    if not _SUSPECT.search(text.lower()):
        return text
    text = _KNOWN_KEY.sub(MASK, _URL_LOGIN.sub(MASK, text))
    parts, done = [], 0
    for setting in _ASSIGNMENT.finditer(text):
        value = _ASSIGNED.match(text, setting.end()) if setting.start() >= done else None
        # After a bare colon it may be prose, such as "the secret: stairs".
        plausible = value and (setting[2] != ": " or _OPAQUE.fullmatch(value[0]))
        if value and plausible and _is_secret(setting[1], value[0], typed=setting[2][0] == "="):
            parts += [text[done : value.start()], MASK]
            done = value.end()
    return "".join(parts) + text[done:]


def mask(value: Any, name: str = "") -> Any:
    """A JSON value with every secret in it replaced."""
    if isinstance(value, str):
        named = _SUSPECT.search(name.lower()) and _is_secret(name, value, typed=False)
        return MASK if named else mask_text(value)
    if isinstance(value, dict):
        return {key: mask(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [mask(item, name) for item in value]
    return value


def mask_command(command: Sequence[str]) -> list[str]:
    def shown(before: str, argument: str) -> str:
        is_value = before.startswith("-") and "=" not in before and not argument.startswith("--")
        login = before in ("-u", "--user") and ":" in argument
        if is_value and (login or _is_secret(before, argument, typed=True)):
            return MASK
        # A shell line is one argument that holds options of its own.
        pieces = argument.split(" ")
        return mask_text(" ".join(mask_command(pieces)) if len(pieces) > 1 else argument)

    return [shown(before, argument) for before, argument in zip(["", *command], command, strict=False)]


def secret_places(value: Any, place: str = "", name: str = "") -> Iterator[str]:
    """Where a JSON value holds secrets, such as `config.model_args`."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from secret_places(item, f"{place}.{key}" if place else key, key)
    elif isinstance(value, list):
        for number, item in enumerate(value):
            yield from secret_places(item, f"{place}[{number}]", name)
    elif isinstance(value, str) and mask(value, name) != value:
        yield place
