"""How a new declaration meets a recorded run: it repeats, extends or contradicts it."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from provenance.common.names import brief

from .claims import model_digest, model_name, stated_model
from .records import Binding, Execution, Run

# From the kind that is easiest to satisfy to the hardest.
_STRICTNESS = ("identity", "file", "tree")
_NAMES_A_MODEL = re.compile(r"(?i)(.*\.)?(model([ _.-]?(id|name))?|adapter)").fullmatch
# These only say more of a model that has a name already.
_MAY_NAME_A_MODEL = re.compile(
    r"(?i)(.*\.)?((base|hf|served|pretrained)[_.-]?)?(models?|llm)"
    r"([_.-]?(id|name|path|repo|or|args|version|display|sanitized|slug))*|(.*\.)?pretrained"
).fullmatch


class Place(NamedTuple):
    """Somewhere in a record. Keys and roles may hold dots, so its text is only for showing."""

    part: Literal["group", "claims", "claims_from", "bindings", "execution", "format", "unbound"]
    path: tuple[str | int, ...] = ()

    def at(self, step: str | int) -> "Place":
        return Place(self.part, (*self.path, step))

    @property
    def role(self) -> str | None:
        return str(self.path[0]) if self.part == "bindings" else None

    @property
    def claim(self) -> str | None:
        """The key of the top-level claim that it lies in."""
        return str(self.path[0]) if self.part in ("claims", "claims_from") else None

    @property
    def changes_meaning(self) -> bool:
        """Whether to fill it in makes a result another: of another model, in another group, or run anew."""
        if self.part == "claims":
            return any(_NAMES_A_MODEL(str(step)) for step in self.path)
        return self in (Place("group"), Place("execution"))

    def __str__(self) -> str:
        if self.part in ("format", "unbound"):
            return f"{self.part} {self.path[0]}"
        steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        return steps.removeprefix(".") if self.part == "bindings" else self.part + steps


class Addition(NamedTuple):
    place: Place
    value: Any


class Contradiction(NamedTuple):
    place: Place
    recorded: Any
    declared: Any

    def __str__(self) -> str:
        return f"{self.place}: recorded {brief(self.recorded)}, now {brief(self.declared)}"


@dataclass
class Merge:
    """The union of two declarations, in which the newer wins any contradiction."""

    run: Run
    additions: list[Addition] = field(default_factory=list)
    contradictions: list[Contradiction] = field(default_factory=list)

    @property
    def added(self) -> list[str]:
        return [str(addition.place) for addition in self.additions]


def same(first: Any, second: Any) -> bool:
    """Equality as JSON means it, where true is not 1."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(same(item, second[key]) for key, item in first.items())
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(same, first, second))
    return bool(first == second) and isinstance(first, bool) == isinstance(second, bool)


def merge(old: Run, new: Run) -> Merge:
    result = Merge(replace(old))
    run = result.run
    run.group = _merge_value(result, Place("group"), old.group, new.group)
    run.claims = _merge_value(result, Place("claims"), old.claims, new.claims)
    run.claims_from = _merge_value(result, Place("claims_from"), old.claims_from, new.claims_from)
    run.bindings = dict(old.bindings)
    for role, binding in new.bindings.items():
        if role in old.bindings:
            run.bindings[role] = _merge_binding(result, old.bindings[role], binding)
        else:
            run.bindings[role] = binding
            result.additions.append(Addition(Place("bindings", (role,)), binding.expected))
    if new.execution:
        before = old.execution._asdict() if old.execution else None
        run.execution = Execution(**_merge_value(result, Place("execution"), before, new.execution._asdict()))
    result.additions += [Addition(Place("format", (f,)), f) for f in new.formats if f not in old.formats]
    result.additions += [Addition(Place("unbound", (u,)), u) for u in new.unbound if u not in old.unbound]
    run.unbound = sorted({*old.unbound, *new.unbound})
    run.manifests = list(dict.fromkeys(old.manifests + new.manifests))
    run.own_roles, run.own_claims = _own_roles(old, new), _own_claims(old, new)
    return result


def first_version(new: Run) -> Run:
    """The record of a run that had none."""
    has_nothing_to_tidy = len(new.manifests) == 1 and not (new.unbound or new.own_roles or new.own_claims)
    return new if has_nothing_to_tidy and not new.execution else merge(Run(new.id), new).run


def lacks(run: Run, declared: Run) -> list[str]:
    """What `declared` says that `run` leaves out or contradicts."""
    merged = merge(run, declared)
    return merged.added + [str(contradiction.place) for contradiction in merged.contradictions]


def agree(first: Run, second: Run) -> bool:
    return not lacks(first, second) and not lacks(second, first)


def changes_of_meaning(old: Run, new: Run) -> list[str]:
    """What `new` adds that a published run may gain only by an amendment."""
    if old.execution and old.execution.ended is None and new.execution and new.execution.ended:
        # These are the results of a command whose start is already on record.
        return []
    additions = merge(old, new).additions
    gains = [str(gain) for place, value in additions for gain in _meaningful_places(place, value)]
    if not stated_model(old.claims):
        named = (place for place, value in additions if value and place.part == "claims" and place.path)
        gains += [str(p) for p in named if _MAY_NAME_A_MODEL(str(p.path[-1])) and str(p) not in gains]
    return [*gains, "model"] if gains_model_name(old, new) else gains


def gains_model_name(old: Run, new: Run) -> bool:
    """Where no claim names the model, tables name it after the file that is bound as one."""
    if stated_model(new.claims):
        return False
    is_renamed = model_digest(old) == model_digest(new) and model_name(new) not in (None, model_name(old))
    return is_renamed or (bool(model_digest(new)) and not model_digest(old))


def _meaningful_places(place: Place, value: Any) -> list[Place]:
    """Those that change a result's meaning, at or inside a value that was added."""
    if place.changes_meaning:
        return [] if value is None else [place]
    if place.part != "claims" or not isinstance(value, dict | list):
        return []
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return [found for step, part in parts for found in _meaningful_places(place.at(step), part)]


def _own_roles(old: Run, new: Run) -> list[str]:
    """A role is the run's own from when it is bound directly until a manifest binds it."""
    if new.manifests:
        return [role for role in old.own_roles if not _binds(new, role)]
    return sorted({*old.own_roles, *(role for role in new.bindings if not _binds(old, role))})


def _own_claims(old: Run, new: Run) -> list[str]:
    if new.manifests:
        return [key for key in old.own_claims if new.claims.get(key) is None]
    return sorted({*old.own_claims, *(key for key in new.claims if old.claims.get(key) is None)})


def _binds(run: Run, role: str) -> bool:
    return role in run.bindings and bool(run.bindings[role].expected)


def _merge_value(result: Merge, place: Place, old: Any, new: Any) -> Any:
    """None means "not recorded", so it contradicts nothing."""
    if new is None:
        return old
    if old is None:
        result.additions.append(Addition(place, new))
        return new
    if isinstance(old, dict) and isinstance(new, dict):
        new_nulls = [key for key, item in new.items() if item is None and key not in old]
        result.additions += [Addition(place.at(key), None) for key in new_nulls]
        return old | {key: _merge_value(result, place.at(key), old.get(key), new[key]) for key in new}
    if same(old, new):
        return old
    if place.part == "claims" and isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [_merge_value(result, place.at(n), old[n], new[n]) for n in range(len(new))]
    result.contradictions.append(Contradiction(place, old, new))
    return new


def _merge_binding(result: Merge, old: Binding, new: Binding) -> Binding:
    if old == new:
        return old
    place = Place("bindings", (old.role,))
    if (old.kind == "commit") != (new.kind == "commit"):
        result.contradictions.append(Contradiction(place.at("kind"), old.kind, new.kind))
        return new
    if old.dirty and not old.patch and new.patch:
        # Today's changes are not those that an earlier run came from.
        result.contradictions.append(Contradiction(place.at("patch"), "not captured", new.patch))

    # A commit may be given by a longer or a shorter prefix of its id. The longer one is kept.
    if not new.expected or (old.expected or "").startswith(new.expected):
        expected = old.expected
    elif new.expected.startswith(old.expected or ""):
        expected = new.expected
        result.additions.append(Addition(place, expected))
    else:
        result.contradictions.append(Contradiction(place, old.expected, new.expected))
        return new

    kind = old.kind if old.kind == "commit" else max(old.kind, new.kind, key=_STRICTNESS.index)
    if kind != old.kind:
        result.additions.append(Addition(place.at("kind"), kind))
    merged: dict[str, Any] = {"kind": kind, "expected": expected, "path": old.path or new.path}
    for name in Binding._fields:
        if name not in merged:
            merged[name] = _merge_value(result, place.at(name), getattr(old, name), getattr(new, name))
    return Binding(**merged)
