"""What the readers of Inspect and lm-eval logs share."""

import json
import math
import re
from datetime import UTC, datetime
from typing import Any, NamedTuple, TypeGuard

from provenance.common import limits


class Revision(NamedTuple):
    commit: str | None
    dirty: bool | None


def members(value: Any) -> dict[str, Any]:
    """An object, or an empty one: what a log leaves out or garbles then fails the rule that needs it."""
    return value if isinstance(value, dict) else {}


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def is_number(value: Any) -> TypeGuard[float]:
    return math.isfinite(value) if type(value) is float else type(value) is int and abs(value) < 1 << 63


def as_count(value: Any) -> int | None:
    return value if type(value) is int and 0 <= value < 1 << 63 else None


def as_claims(claims: dict[str, Any]) -> dict[str, Any]:
    """Without what is null, and with NaN and Infinity as text, as a run record holds them."""
    stated = {name: value for name, value in claims.items() if value is not None}
    return members(json.loads(json.dumps(stated), parse_constant=str))


def as_number(value: Any) -> float | None:
    """A finite number, also where a harness wrote it as text, as lm-eval does with 32-bit floats."""
    if isinstance(value, str):
        try:
            value = float(value)
        except ValueError:
            return None
    return value if is_number(value) else None


def as_stated(value: Any) -> float | str | None:
    """What a score shows of a value of any type."""
    if (number := as_number(value)) is not None:
        return number
    if value is None:
        return None
    return (value if isinstance(value, str) else json.dumps(value))[: limits.NAME_CHARACTERS]


def agree(stated: Any, recounted: float | None, tolerance: float, leeway: float) -> bool:
    """Where the samples give no number, a harness states none either.

    The tolerance is a share of the number, and of a `leeway` for what was rounded on the way to it.
    """
    number, recounted = as_number(stated), as_number(recounted)
    if number is None or recounted is None:
        return number is None and recounted is None
    return abs(number - recounted) <= tolerance * (leeway + abs(recounted))


def seconds_of(time: Any) -> float | None:
    """Since 1970. A time without a zone is taken for UTC, as Inspect takes it."""
    try:
        parsed = datetime.fromisoformat(time)
        return (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).timestamp()
    except (TypeError, ValueError, OverflowError):
        return None


def zoned_start(claims: dict[str, Any]) -> float | None:
    """When a log's evaluation began, in seconds since 1970. Local time tells too little."""
    created = claims.get("created")
    is_zoned = isinstance(created, str) and re.search(r"(?:Z|[-+]\d\d:\d\d)$", created)
    return seconds_of(created) if is_zoned else as_number(claims.get("date"))


def is_same_model(first: str, second: str) -> bool:
    """By their names. A harness puts a provider or a folder before one."""
    shorter, longer = sorted((f"/{name.strip('/').casefold()}" for name in (first, second)), key=len)
    return longer.endswith(shorter)
