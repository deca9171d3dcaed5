"""The record that `prov export` writes, as it may look once it was renamed, saved again or edited."""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from .log_values import items, members
from .registry import RECORD_KEYS

_OPENING = re.compile(rb'[\xef\xbb\xbf\xfe\xff\s[]*\{\s*"%b"' % RECORD_KEYS)
_OWN_KEYS = {"bindings", "execution", "manifests", "own_claims", "own_roles", "unbound"}


class FailedExport(NamedTuple):
    id: str
    inputs: set[str]
    """The digests of what its command was given."""
    is_altered: bool
    """Its record no longer says how the command went."""

    @property
    def kind(self) -> str:
        return "a run whose record was altered" if self.is_altered else "a run whose command failed"


def opens_as_record(head: bytes) -> bool:
    return bool(_OPENING.match(head.replace(b"\0", b"")))


def record_in(value: Any) -> dict[str, Any]:
    """By half of the keys that no manifest has, so that it may lack any one. Empty if it is none."""
    record = members(value[0] if isinstance(value, list) and value else value)
    return record if 2 * len(_OWN_KEYS & record.keys()) >= len(_OWN_KEYS) else {}


def read_record(content: bytes) -> dict[str, Any]:
    """Empty too for what `prov show --json` prints, which has a record's keys and lies in no export."""
    try:
        record = record_in(json.loads(content))
    except (ValueError, RecursionError):
        return {}
    return {} if {"verdict", "versions"} <= record.keys() else record


def failed_export(record: dict[str, Any], neighbours: Iterable[str] | None) -> FailedExport | None:
    """None if the record shows that no command failed.

    A renamed one is given the names beside it. With none of its run's files among them, it is only a copy.
    """
    execution, bindings = members(record.get("execution")), list(map(members, items(record.get("bindings"))))
    has_succeeded = execution.get("faults") == [] and not execution.get("exit_code")
    if has_succeeded or record.get("execution", {}) is None:
        return None
    watched = items(execution.get("watched"))
    names = (*watched, *(binding.get(key) for binding in bindings for key in ("role", "path")))
    stems = {_stem(name) for name in names if isinstance(name, str)} - {""}
    if neighbours is not None and (not stems or stems.isdisjoint(map(_stem, neighbours))):
        return None
    inputs = {str(b.get("expected")) for b in bindings if watched and b.get("role") not in watched}
    name = record.get("id")
    is_altered = "faults" not in execution
    return FailedExport(name if isinstance(name, str) and name.isprintable() else "?", inputs, is_altered)


def _stem(path: str) -> str:
    return path.partition("/")[0].partition(".")[0]
