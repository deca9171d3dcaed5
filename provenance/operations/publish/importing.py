"""`prov release import`: check a bundle, and merge it into a store."""

import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from shlex import quote
from typing import Any

from provenance.common.arguments import StrPath
from provenance.common.names import checked_name, some
from provenance.common.signatures import fingerprint, load_public
from provenance.model.entries import (
    GROUP,
    RUN,
    Described,
    Excluded,
    Named,
    PolicySet,
    Reinstated,
    Unreadable,
    format_needed,
    ids,
    of_kind,
    read,
)
from provenance.model.exchange import admit, arrival_warnings, entries_about, lifted_already, silent_changes
from provenance.model.history import History
from provenance.model.lookup import has_had_release
from provenance.operations import index
from provenance.operations.source_upkeep import checked_entries
from provenance.release.bundle import Contents
from provenance.release.checking import Checked, Checking, ReleaseVerification, checked
from provenance.release.comparing import was_excluded_as
from provenance.store import (
    Entry,
    InputError,
    LedgerView,
    Look,
    MemoryLedger,
    Reading,
    RefusedError,
    Session,
    Source,
    exists,
    in_order,
    now,
    open_session,
)
from provenance.verifier import Case, open_cases
from provenance.verifier.manifests import CHECK

from .ownership import Owners, contradictions, describe_change
from .privacy import bound_objects, identities_among
from .recording import record_release


def import_release(
    root: Path, place: StrPath, keys: list[Path], runs: Sequence[str], fetch_external: bool, dry_run: bool
) -> ReleaseVerification:
    """Withheld bytes do not stop an import: here they are missing, and their runs refused until they come."""
    public = [load_public(key) for key in keys]
    how = Checking(trust=True, runs=runs, fetch_external=fetch_external, keep=not dry_run)
    with ExitStack() as held:
        found = held.enter_context(checked(place, public, how))
        if runs and found.result.authentic and not found.cases:
            # A named run may be a withdrawn one, which cannot be checked alone.
            found = held.enter_context(checked(place, public, replace(how, runs=())))
        result, contents = found.result, found.contents
        if not result.ok or contents is None:
            return result
        if runs:
            _keep_only(found, contents, runs)
        _refuse_false_records(result)
        session = held.enter_context(receiving_session(root, dry_run))
        fingerprints = list(map(fingerprint, public))
        _refuse_hidden_faults(session, found, contents)
        _plan(session, Owners(session, fingerprints), found, contents, runs)
        if dry_run:
            return result
        _store_objects(session, found, contents)
        ledger = session.ledger
        with ledger.turn():
            # Planned again, since another writer may have come between.
            owners = Owners(session, fingerprints)
            new, subjects = _plan(session, owners, found, contents, runs)
            session.raise_format(format_needed(map(read, new)))
            owners.record("import", str(result.name), str(result.digest), result.signers, subjects, new)
            added = admit(
                ledger, [entry._replace(time=now()) for entry in checked_entries(found.evidence)] + new
            )
        result.warnings += _lifted_withdrawals(ledger, contents, found.cases)
        result.warnings += arrival_warnings(ledger, session.objects, added)
        result.warnings += _lifted_in_common_words(ledger, added)
        result.warnings += _other_policies(session, found.cases)
        name, digest = str(result.name), str(result.digest)
        # Only what was read counts as public: a bundle can list the digest of a file that it does not have.
        holds = contents.source.own.keys() & _needed(contents, found)
        record_release(
            session, name, digest, result.previous, found.cases, found.evidence, holds, is_partial=bool(runs)
        )
        index.update(session)
        return result


@contextmanager
def receiving_session(root: Path, dry_run: bool) -> Iterator[Session]:
    """A dry run creates no store, so an empty one stands in where there is none."""
    with tempfile.TemporaryDirectory(prefix="prov-") as scratch:
        is_stand_in = dry_run and not exists(root)
        with open_session(
            Path(scratch) if is_stand_in else root, create=is_stand_in or not dry_run
        ) as session:
            yield session


def _keep_only(found: Checked, contents: Contents, runs: Sequence[str]) -> None:
    if unknown := sorted(set(runs) - contents.runs.keys() - contents.withdrawn.keys()):
        raise InputError(f"This release has no run {some(unknown)}.")
    found.cases = [case for case in found.cases if case.run.id in runs]
    found.result.runs = [run for run in found.result.runs if run.id in runs]
    contents.withdrawn = {run_id: reason for run_id, reason in contents.withdrawn.items() if run_id in runs}


def _plan(
    session: Session, owners: Owners, found: Checked, contents: Contents, named: Sequence[str]
) -> tuple[list[Entry], set[str]]:
    """The entries to add, and the runs and groups that the bundle speaks of. It fills in the `effects`."""
    ledger, result, time = session.ledger, found.result, now()
    records = _Either(contents.source, session.objects)
    offered = _entries_to_admit(ledger, records, contents, found.cases)
    offered += _withdrawals(
        ledger, found, contents, not has_had_release(session.ledger, session.objects, str(result.digest))
    )
    new, effects, warnings, forbidden = [], [], [], []

    def weigh(subject: str, change: str) -> None:
        kind, _, name = subject.partition("/")
        effects.append(line := f"{name}: {change}")
        if (standing := owners.standing(subject)) == "unkeyed":
            warnings.append(f"No key is recorded for the {kind} {name}, so any may change it. {line}")
        elif standing == "foreign" and not (subject.startswith(RUN) and name in named):
            forbidden.append(f"{line} (it {owners.label(subject)})")

    for entry in in_order(read(entry) for entry in offered if not ledger.holds(entry)):
        if not entry.subject.startswith((RUN, GROUP)) or isinstance(entry, Named):
            pass
        elif (standing := owners.standing(entry.subject)) == "new":
            what = "withdrawn" if entry.about in contents.withdrawn else "new"
            effects += [f"{entry.about}: {what}"] if entry.subject.startswith(RUN) else []
        elif isinstance(entry, Excluded) and _is_only_excluded(History(ledger, entry.about)):
            effects.append(f"{entry.about}: {describe_change(entry, ledger, records)}")
        elif standing == "foreign" and isinstance(entry, Described | PolicySet):
            warnings.append(
                f"The group {entry.about} {owners.label(entry.subject)}, so the bundle's word on it is "
                "left out."
            )
            continue
        else:
            weigh(entry.subject, describe_change(entry, ledger, records))
        if isinstance(entry, Unreadable) and entry.subject.startswith(GROUP):
            for member in (history for history in owners.histories if entry.about in history.groups):
                weigh(member.subject, describe_change(entry, ledger, records))
        new.append(entry.entry._replace(time=time))
    # A folder has the digest of its listing, so marking one changes every run that binds those bytes.
    marks = [digest for digest in _folders(found, contents) if not ledger.is_tree(digest)]
    recast = {digest for digest, reading in session.objects.scan(marks).items() if reading.state == "ok"}
    for run_id, digests in owners.runs_binding(recast).items():
        weigh(RUN + run_id, f"its file {digests[0][:12]} becomes a folder")
    if forbidden:
        raise RefusedError(
            "\n".join(
                [
                    "Nothing was imported, because the bundle would change what is not its key's own:",
                    *forbidden,
                    "--run ID imports only that run, and allows changes to it. If both keys are one "
                    "publisher's, give both with --key.",
                ]
            )
        )
    warnings += _private_files(session, owners, found, contents)
    if found.evidence.declared:
        warnings += contradictions(session, found.evidence.declared, {case.run.id for case in found.cases})
    result.effects = list(dict.fromkeys(effects))
    result.warnings += [warning for warning in dict.fromkeys(warnings) if warning not in result.warnings]
    subjects = {entry.subject for entry in offered if entry.subject.startswith((RUN, GROUP))}
    # A withdrawal gives its group a member. With no key, that group would pass for the store's own.
    groups = (History(contents.withdrawals, run_id).group for run_id in contents.withdrawn)
    return new, subjects.union(GROUP + group for group in groups if group)


def _is_only_excluded(history: History) -> bool:
    """As 0.1.0 recorded a withdrawal, with no key. To exclude it again takes nothing from anyone."""
    return bool(history.excluded) and not history.versions


def _private_files(session: Session, owners: Owners, found: Checked, contents: Contents) -> list[str]:
    """A run may come to name a file that only this store has, and a release of it would publish that."""
    absent = {digest for digest, reading in found.evidence.readings.items() if reading.state != "ok"}
    held = (absent - contents.external.keys()) & session.objects.digests() if absent else set()
    already, warnings = owners.runs_binding(held), []
    for case in found.cases if held else ():
        gained = held.difference(already.get(case.run.id, ()))
        if roles := sorted({role for role, d in bound_objects(case, found.evidence) if d in gained}):
            warnings.append(
                f"{case.run.id} binds your copy of {some(roles)}, which the bundle lacks. "
                "A release would publish it."
            )
    return warnings


def _folders(found: Checked, contents: Contents) -> set[str]:
    return found.evidence.readings.keys() & contents.ledger.trees()


def _store_objects(session: Session, found: Checked, contents: Contents) -> None:
    with session.batch() as batch:
        readings = contents.source.scan(_needed(contents, found), batch.put_stream)
        if not all(reading.seen for reading in readings.values()):
            raise RefusedError("Nothing was imported: a file of the release is missing, or has changed.")
        batch.trees.update(_folders(found, contents))
    found.result.warnings += [
        f"{digest} was purged here, and was not imported." for digest in sorted(batch.purged)
    ]


class _Either(Source):
    def __init__(self, first: Source, second: Source) -> None:
        self._first, self._second = first, second

    def scan(self, digests: Collection[str], look: Look | None = None) -> dict[str, Reading]:
        found = self._first.scan(digests, look)
        return found | self._second.scan([d for d, reading in found.items() if reading.state != "ok"], look)


def _needed(contents: Contents, found: Checked) -> set[str]:
    """The objects of the runs that were checked, with any that were fetched from elsewhere."""
    entries = entries_about(contents.ledger, (case.history for case in found.cases))
    named = {digest for entry in entries for digest in read(entry).essential_objects}
    named |= {manifest.digest for case in found.cases for manifest in case.run.manifests}
    own = contents.source.own.keys()
    bound = {digest for digest, reading in found.evidence.readings.items() if reading.state == "ok"}
    return bound | (own & named if found.result.only_runs else own)


def _entries_to_admit(
    ledger: LedgerView, objects: Source, contents: Contents, cases: list[Case]
) -> list[Entry]:
    """Raises RefusedError if they would change a run that is here, with no amendment."""
    offered = entries_about(contents.ledger, (case.history for case in cases))
    # A bundle may bring a policy for its own new group, but never change that of yours.
    entries = [
        typed.entry
        for typed in map(read, offered)
        if typed.PUBLISHED and not (isinstance(typed, PolicySet) and ledger.entries(typed.subject))
    ]
    merged = MemoryLedger([*entries, *(e for c in cases for e in ledger.entries(c.history.subject))])
    for run_id, change in silent_changes((History(merged, case.run.id) for case in cases), objects):
        raise RefusedError(f"Nothing was imported: the bundle has a version of {run_id}, and {change}.")
    return entries


def _withdrawals(ledger: LedgerView, found: Checked, contents: Contents, is_new: bool) -> list[Entry]:
    """What excludes the withdrawn runs. Also one that is not here: an older release may yet bring it.

    A bundle of 0.1.0 gives only the words of a withdrawal, which may repeat some that were undone. So a
    stand-in excludes the run, with the release's digest as its nonce. The next release renews or lifts it.
    """
    entries = [entry for run_id in contents.withdrawn for entry in contents.withdrawals.entries(RUN + run_id)]
    withdrawn = [History(contents.withdrawals, checked_name(run, "A run id")) for run in contents.withdrawn]
    digest, previous = found.result.digest, found.result.previous
    for theirs in withdrawn + [case.history for case in found.cases]:
        ours, reason = History(ledger, theirs.id), contents.withdrawn.get(theirs.id) or theirs.excluded
        standing = of_kind(Excluded, ours.exclusions)
        stand_ins = ids(
            entry
            for entry in standing
            if previous and entry.nonce == previous["digest"]
            if not theirs.entries or was_excluded_as(theirs, entry.reason)
        )
        is_answered = not is_new and (standing or was_excluded_as(ours, reason or ""))
        common: dict[str, Any] = {"subject": ours.subject, "parents": stand_ins, "group": ours.group}
        if reason and (stand_ins or not (theirs.entries or is_answered)):
            entries.append(Excluded(**common, reason=reason, nonce=digest).entry)
        elif stand_ins:
            entries += [Reinstated(**common, reason=lifted.reason).entry for lifted in theirs.exclusions]
    return entries


def _lifted_withdrawals(ledger: LedgerView, contents: Contents, cases: list[Case]) -> Iterator[str]:
    yield from lifted_already(ledger, (case.history for case in cases), "in this store")
    for run_id, reason in contents.withdrawn.items():
        if History(ledger, run_id).excluded:
            continue
        if contents.withdrawals.entries(RUN + run_id):
            yield f"This release withdraws {run_id}, but that exclusion has been lifted since."
        else:
            yield (
                f"This release withdraws {run_id}, and an exclusion in its words has been lifted since. "
                f"If that was an earlier one: prov exclude {quote(run_id)} --reason {quote(reason)}"
            )


def _lifted_in_common_words(ledger: LedgerView, added: list[Entry]) -> Iterator[str]:
    """A bundle has no times, so nothing tells two stores' exclusions apart where 0.1.0 wrote them alike."""
    arrived = {entry.id for entry in added}
    for lifting in of_kind(Reinstated, map(read, added)):
        history = History(ledger, lifting.about)
        for ours in () if history.excluded else history.of_kind(Excluded):
            if ours.nonce is None and ours.id in set(lifting.parents) - arrived:
                yield (
                    f"If this store excluded {ours.about} itself, with prov 0.1.0, that is lifted too. "
                    f"To keep it: prov exclude {quote(ours.about)} --reason {quote(ours.reason)}"
                )


def _other_policies(session: Session, released: list[Case]) -> list[str]:
    here = open_cases(session.ledger, session.objects, (History(session.ledger, c.run.id) for c in released))
    differing: dict[tuple[str, str], list[str]] = {}
    for theirs, ours in zip(released, here, strict=True):
        if theirs.policy.sources != ours.policy.sources:
            differing.setdefault((theirs.policy.name, ours.policy.name), []).append(ours.run.id)
    return [
        f"The release judged {some(runs, 3)} under its policy {theirs}, and this store will use its own, "
        f"{ours}, so verdicts may differ. To choose: prov policy use NAME_OR_FILE --group GROUP"
        for (theirs, ours), runs in differing.items()
    ]


def _refuse_hidden_faults(session: Session, found: Checked, contents: Contents) -> None:
    """`release create` stops at these, but 0.1.0 did not, and a site may take the bytes down later."""
    for case, run in zip(found.cases, found.result.runs, strict=True):
        if run.called == "refused" and run.verdict.qualified:
            hidden = identities_among(case, contents.source.withheld)
            absent = [digest for digest in hidden if found.evidence.readings[digest].state != "ok"]
            absent = [d for d, reading in session.objects.scan(absent).items() if reading.state != "ok"]
            if absent and not History(session.ledger, run.id).excluded:
                raise RefusedError(
                    f"Nothing was imported: the release refuses {run.id}, which would qualify here without "
                    f"the withheld bytes of {some(sorted(absent))}. Store those first, or name the other "
                    "runs with --run."
                )


def _refuse_false_records(result: ReleaseVerification) -> None:
    """A store takes its records as true to their manifests, even of runs that the bundle calls refused."""
    for run in result.runs:
        for check in (check for check in run.verdict.checks if check.name == CHECK):
            if not check.withheld:
                raise RefusedError(f"Nothing was imported, because of {run.id}: {check.detail}.")
            result.warnings.append(f"The record of {run.id} is the signer's word: {check.detail}.")
