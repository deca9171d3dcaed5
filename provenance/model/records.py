"""A run record: what a run claims, and what it is bound to."""

import json
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from provenance.common.names import checked_name, is_role
from provenance.store import InputError, encode_json, is_digest

if TYPE_CHECKING:
    from .layout import Layout
    from .server import ServerReport

Kind = Literal["file", "tree", "commit", "identity"]

is_commit_id = re.compile(r"[0-9a-f]{7,64}").fullmatch
_parse = json.JSONDecoder(parse_constant=str).decode

# A field that is not listed here must have a default. It is left out of the record while it holds that
# default, and once it is set the record needs format 2: a reader of format 1 would take it for damage.
_FORMAT_1_FIELDS = {
    "Binding": {"role", "kind", "expected", "size", "path", "repo", "dirty", "patch"},
    "Manifest": {"digest", "format", "name", "id", "as_claim"},
    "Execution": {"command", "started", "watched", "ended", "exit_code", "faults"},
    "Run": {
        "id",
        "group",
        "claims",
        "bindings",
        "unbound",
        "execution",
        "manifests",
        "own_roles",
        "own_claims",
    },
}


class Binding(NamedTuple):
    role: str
    kind: Kind
    expected: str | None
    """Lower-case hex, or None where it was not recorded."""
    size: int | None = None
    path: str | None = None
    """Where the manifest says to look, or the file's own name. A hint, and never a local path."""
    repo: str | None = None
    dirty: bool | None = None
    patch: str | None = None
    """The role of the file that captures a dirty commit's changes."""


class Manifest(NamedTuple):
    """A stored manifest, and all that is needed to read it again to the same effect."""

    digest: str
    format: str
    name: str
    id: str | None = None
    as_claim: tuple[str, ...] = ()
    version: int = 1
    """The version of the readers that read it."""


class Execution(NamedTuple):
    """How a recorded command went. Until it has ended, `ended`, `exit_code` and `faults` are None."""

    command: list[str]
    started: str
    watched: list[str]
    """The roles of the outputs and commits that were declared at its start."""
    ended: str | None = None
    exit_code: int | None = None
    faults: list[str] | None = None
    layout: "Layout | None" = None
    server: "ServerReport | None" = None
    """What its model server said that it held. If it said otherwise afterwards, that is a fault."""


@dataclass(slots=True)
class Run:
    id: str
    group: str | None = None
    claims: dict[str, Any] = field(default_factory=dict)
    bindings: dict[str, Binding] = field(default_factory=dict)
    unbound: list[str] = field(default_factory=list)
    """Places in the claims that hold a hash which nothing checks."""
    execution: Execution | None = None
    manifests: list[Manifest] = field(default_factory=list)
    own_roles: list[str] = field(default_factory=list)
    """Roles that no manifest declares; `own_claims` likewise. They outlive an amended manifest."""
    own_claims: list[str] = field(default_factory=list)
    claims_from: dict[str, str] = field(default_factory=dict)
    """For each claim that was read from a bound file, `ROLE:/pointer`."""

    @property
    def formats(self) -> list[str]:
        return sorted({manifest.format for manifest in self.manifests})

    def digests(self) -> list[str]:
        """The objects that the bindings name."""
        return [b.expected for b in self.bindings.values() if b.expected and b.kind != "commit"]

    @property
    def format_needed(self) -> int:
        for part in (self, *self.bindings.values(), *self.manifests, *filter(None, [self.execution])):
            for name, default in _NEWER[type(part)]:
                if getattr(part, name) != default:
                    return 2
        return 1

    def to_json(self) -> dict[str, Any]:
        return {
            **_written(self),
            "bindings": [
                {key: value for key, value in _written(binding).items() if value is not None}
                for _, binding in sorted(self.bindings.items())
            ],
            "execution": _written(self.execution) if self.execution else None,
            "manifests": [_written(manifest) for manifest in self.manifests],
        }

    def encode(self) -> bytes:
        return encode_json(self.to_json())

    @classmethod
    def decode(cls, data: bytes) -> "Run":
        """Raises ValueError unless every part has its proper shape: a record may come from a stranger."""
        try:
            raw = _parse(data.decode(json.detect_encoding(data), "surrogatepass"))
            bindings = [
                Binding(expected=fields.pop("expected", None), **fields) for fields in raw["bindings"]
            ]
            parts = {
                "bindings": {binding.role: binding for binding in bindings},
                "execution": None if raw["execution"] is None else Execution(**raw["execution"]),
                "manifests": [Manifest(**{**m, "as_claim": tuple(m["as_claim"])}) for m in raw["manifests"]],
            }
            run = cls(**{**raw, **parts})
            if len(run.bindings) == len(bindings) and _is_sound(run):
                return run
        except (TypeError, KeyError, AttributeError, RecursionError, InputError):
            pass
        raise ValueError("not a run record")


_BLANKS: list[Any] = [Run(""), Binding("", "file", None), Manifest("", "", ""), Execution([], "", [])]
_NEWER = {
    type(blank): [(name, getattr(blank, name)) for name in blank.__match_args__ if name not in older]
    for blank in _BLANKS
    for older in [_FORMAT_1_FIELDS[type(blank).__name__]]
}
"""For each part of a record, the fields that need format 2, with their defaults."""


def _written(part: Any) -> dict[str, Any]:
    """The fields of a run, binding, manifest or execution that its record holds."""
    values = {name: getattr(part, name) for name in part.__match_args__}
    for name, default in _NEWER[type(part)]:
        if values[name] == default:
            del values[name]
    return values


def _texts(values: object) -> bool:
    return isinstance(values, list | tuple) and all(isinstance(value, str) for value in values)


def _is_sound(run: Run) -> bool:
    checked_name(run.id, "A run id")
    if run.group is not None:
        checked_name(run.group, "A group")
    return (
        isinstance(run.claims, dict)
        and all(map(_texts, (run.unbound, run.own_roles, run.own_claims, [*run.claims_from.values()])))
        and all(map(_is_sound_binding, run.bindings.values()))
        and all(
            is_digest(m.digest) and _texts([m.format, m.name, m.id or "", *m.as_claim]) for m in run.manifests
        )
        and all(type(m.version) is int and m.version >= 1 for m in run.manifests)
        and (not run.execution or _is_sound_execution(run.execution))
    )


def _is_sound_execution(done: Execution) -> bool:
    from .layout import texts_of
    from .server import is_sound_report

    texts = [done.command, done.watched, done.faults or [], [done.started, done.ended or ""]]
    texts += [] if done.layout is None else texts_of(done.layout)
    return all(map(_texts, texts)) and (done.server is None or is_sound_report(done.server))


def _is_sound_binding(binding: Binding) -> bool:
    role, kind, expected, size, path, repo, dirty, patch = binding
    return bool(
        is_role(role)
        and kind in ("file", "tree", "commit", "identity")
        and (expected is None or (is_commit_id if kind == "commit" else is_digest)(expected))
        and (size is None or (type(size) is int and 0 <= size < 1 << 63))
        and (path is None or type(path) is str)
        and (repo is None or is_role(repo))
        and (dirty is None or type(dirty) is bool)
        and (patch is None or is_role(patch))
    )
