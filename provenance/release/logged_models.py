"""A harness log among a run's files names a model, so a new log may give the run another."""

from collections.abc import Container
from dataclasses import replace

from provenance.formats.log_values import is_same_model
from provenance.model.claims import model_name, stated_model
from provenance.model.history import History, load_records
from provenance.model.lookup import amended_places
from provenance.model.records import Run
from provenance.store import Source
from provenance.verifier import gather, open_cases
from provenance.verifier.policy import DEFAULT, built_in

_Bound = tuple[str, str | None]
"""A role and its digest. The role decides whether a log counts as the run's own."""


def named_by_new_logs(
    earlier: History, later: History, source: Source, old: Run, new: Run, lacked: Container[str | None] = ()
) -> list[str]:
    """The models that `new` names only through bindings which were neither published nor given a reason."""
    known = {bound for bound in _bound(old) if bound[1] not in lacked} | _explained(earlier, later, source)
    if known >= _bound(new):
        return []
    (case,) = open_cases(later.ledger, source, [later], lambda _: built_in(DEFAULT))

    def named_by(bound: set[_Bound]) -> set[str]:
        bindings = {role: b for role, b in new.bindings.items() if (role, b.expected) in bound}
        evidence = gather(source, later.ledger, [replace(case, run=replace(new, bindings=bindings))])
        return set(filter(None, map(model_name, evidence.judged_logs(new.id))))

    # Both are read from the same bytes, so what a release withholds makes no difference.
    named = named_by(_bound(new))
    if not (had := named and named_by(known)) and model_name(new) and not stated_model(new.claims):
        return []  # The model is bound by content, and no log calls it by its file's name.
    # Two logs of one harness spell a model alike. `sft/final` and `dpo/final` both fit the name `final`.
    return sorted(named - had if had else (n for n in named if not is_same_model(n, model_name(new) or "")))


def _bound(run: Run) -> set[_Bound]:
    return {(role, binding.expected) for role, binding in run.bindings.items()}


def _explained(earlier: History, later: History, source: Source) -> set[_Bound]:
    """What is bound by a new amendment, or at the end of a command whose start is on record."""
    records = load_records(source, later.versions)
    started = {key for key, run in records.items() if run.execution and run.execution.ended is None}
    explained: set[_Bound] = set()
    for version in reversed(later.versions):
        is_explained = version.is_amendment or started.intersection(version.parents)
        if is_explained and version.id in records and not earlier.holds([version]):
            places = amended_places(version, records) if version.is_amendment else []
            if not places or "model" in places:
                return explained | _bound(records[version.id])
            # It is about something else, so it explains only the files that it brought.
            explained |= _bound(records[version.id]) - _bound(records[version.parents[0]])
    return explained
