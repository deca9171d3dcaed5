"""`prov accept` for a submission: judge its runs under this store's policy, and add them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from provenance.common.names import some
from provenance.common.signatures import fingerprint
from provenance.git.resolving import Resolver
from provenance.model.commits import UNNAMED, commit_bindings
from provenance.model.entries import GROUP, RUN, Declared, Named, Submitted, format_needed, ids, read
from provenance.model.exchange import Combined, admit
from provenance.model.history import GroupHistory, History, load_json, load_records
from provenance.model.lookup import releases
from provenance.operations import index
from provenance.operations.publish.ownership import Owners, contradictions
from provenance.release.declared import declared_by, read_manifests
from provenance.release.private_keys import public_text
from provenance.release.submission import OpenSubmission
from provenance.release.supplying import supply
from provenance.store import (
    MISSING,
    Entry,
    LedgerView,
    Look,
    Reading,
    RefusedError,
    Session,
    Source,
    now,
    sha256,
    tree_mark,
)
from provenance.verifier import Case, Evidence, Policy, decide_all, gather, open_cases
from provenance.verifier.listings import bound_only_as_files
from provenance.verifier.statements import Version

from .results import Acceptance, without_reviews


@dataclass
class AcceptRequest:
    path: Path
    keys: Sequence[Ed25519PublicKey]
    group: str | None
    policy: Policy | None
    supplied: Sequence[Path]
    resolver: Resolver | None
    dry_run: bool

    def key_text(self, signer: str) -> str:
        return public_text(next(key for key in self.keys if fingerprint(key) == signer))


class _Offered(Source):
    """What a submission holds, and what its release does. The store's other objects may be private."""

    def __init__(self, sent: OpenSubmission, store: Source, published: set[str]) -> None:
        self._sent, self._store, self.published = sent.source, store, published

    def scan(self, digests: Collection[str], look: Look | None = None) -> dict[str, Reading]:
        found = self._sent.scan(digests, look)
        absent = {digest for digest, reading in found.items() if reading.state in ("missing", "withheld")}
        return found | dict.fromkeys(absent, MISSING) | self._store.scan(absent & self.published, look)


def _held_by(session: Session, release_digest: str | None) -> set[str]:
    known = (
        release for release in releases(session.ledger) if release_digest and release.digest == release_digest
    )
    return {d for release in known for d in load_json(session.objects, release.summary).get("holds", ())}


def _group_objects(ledger: LedgerView) -> set[str]:
    """The store's policies and descriptions."""
    return {
        d for subject in ledger.subjects(GROUP) for entry in ledger.entries(subject) for d in entry.objects
    }


def accept_submission(session: Session, sent: OpenSubmission, request: AcceptRequest) -> Acceptance:
    signed, run_ids = sent.signed, sorted(sent.signed.versions)
    result = Acceptance("submission", signed.key, False, [], request.dry_run)
    result.warnings += supply(sent.source, list(request.supplied))
    sent.source.held[signed.envelope] = sent.envelope
    source = _Offered(sent, session.objects, _held_by(session, sent.release))
    key = request.key_text(signed.key)
    entries = [entry for run_id in run_ids for entry in sent.ledger.entries(RUN + run_id)]
    entries += [
        Submitted(subject=RUN + run_id, envelope=signed.envelope, key=key).entry for run_id in run_ids
    ]
    for run_id in run_ids:
        entries += _as_signed_and_grouped(sent, run_id, request.group)
    _refuse_known_names(session.ledger, entries, signed.envelope)

    ledger = Combined(session.ledger, [*entries, *map(tree_mark, sent.ledger.trees())])
    records = _Offered(sent, session.objects, _group_objects(session.ledger))
    cases = open_cases(ledger, records, (History(ledger, run) for run in run_ids), lambda _: request.policy)
    result.warnings += _check_groups(session.ledger, cases, request)
    declared = declared_by(read_manifests(source, cases))
    files = bound_only_as_files(case.run for case in cases)
    evidence = replace(gather(source, ledger, cases, captures=sent.ledger, files=files), declared=declared)
    result.runs = list(map(without_reviews, decide_all(cases, evidence)))
    if not all(verdict.qualified for verdict in result.runs):
        result.warnings += _what_was_left_out(sent, source, evidence)
        return result
    result.warnings += _check_commits(cases, request.resolver)
    for contradiction in contradictions(session, declared, run_ids):
        raise RefusedError(contradiction)
    needed = _needed(session, source, cases, entries, evidence)
    result.ok = True
    if not request.dry_run:
        # What a capture leaves out could come later, and name a private file as its Git LFS content.
        whole = (found for found in evidence.sources.values() if found.status in ("ok", "partial"))
        entries += [found.capture.entry for found in whole if found.capture]
        _add(session, sent, request, entries, needed, evidence)
    return result


def _as_signed_and_grouped(sent: OpenSubmission, run_id: str, group: str | None) -> list[Entry]:
    """Refuses a run that is not the signed version. Returns the version that puts it in another group."""
    history, signed = History(sent.ledger, run_id), sent.signed.versions[run_id]
    last = history.current[-1:]
    run = next(iter(load_records(sent.source, last).values()), None)
    if not run or Version.of(history, run, last[0].record) != signed:
        raise RefusedError(f"The submission does not hold the version of {run_id} that was signed.")
    if group in (None, run.group):
        return []
    record = replace(run, group=group).encode()
    sent.source.held[sha256(record)] = record
    version = Declared(
        subject=history.subject,
        parents=ids(history.current),
        record=sha256(record),
        manifests=last[0].manifests,
        group=group,
        change="amended" if run.group else "extended",
        reason=f"Submitted in the group {run.group}, and accepted into {group}" if run.group else None,
        format=run.format_needed,
    )
    return [version.entry]


def _refuse_known_names(ledger: LedgerView, entries: list[Entry], envelope: str) -> None:
    """To accept the same file again is harmless, and finishes what a crash interrupted."""
    for subject in sorted({entry.subject for entry in entries}):
        here = History(ledger, run_id := subject.removeprefix(RUN))
        is_repeat = any(entry.envelope == envelope for entry in here.of_kind(Submitted))
        if is_repeat and here.holds(read(entry) for entry in entries if entry.subject == subject):
            continue
        if here.entries or ledger.entries(GROUP + run_id):
            raise RefusedError(
                f"This store already has a {'run' if here.entries else 'group'} named {run_id}, and a "
                "submission may only add runs. Ask for it under another id."
            )


def _check_groups(ledger: LedgerView, cases: list[Case], request: AcceptRequest) -> list[str]:
    """A submitter who could name any group could choose to be judged under no policy."""
    groups = [subject.removeprefix(GROUP) for subject in ledger.subjects(GROUP)]
    governed = [group for group in groups if GroupHistory(ledger, group).policies]
    warnings = []
    for case in cases:
        group = case.run.group
        if group in governed:
            continue
        if group and group not in groups and History(ledger, group).exists:
            raise RefusedError(
                f"This store already has a run named {group}, so {case.run.id} needs another group. "
                "Give it with --group."
            )
        where = f"the group {group}, which has no policy here" if group else "no group"
        if governed and not (request.group or request.policy):
            raise RefusedError(
                f"{case.run.id} is in {where}. Say where it belongs with --group. "
                f"These have a policy: {some(governed)}."
            )
        if not request.policy:
            warnings.append(f"{case.run.id} is in {where}, so only the rules of its format apply.")
    return warnings


def _check_commits(cases: list[Case], resolver: Resolver | None) -> list[str]:
    commits = [(case, *found) for case in cases for found in commit_bindings(case.run)]
    if resolver is None:
        unchecked = "The commits are as the submitter pinned them. To require that you have them, add --repo."
        return [unchecked] if commits else []
    for case, binding, expected in commits:
        found = resolver.resolve(binding.repo or UNNAMED, expected)
        if found.commit not in case.history.pins(binding.role, expected):
            why = found.detail or f"here it is {found.commit}"
            raise RefusedError(f"The {binding.role} of {case.run.id} is not a commit of yours: {why}.")
    return []


def _what_was_left_out(sent: OpenSubmission, source: _Offered, evidence: Evidence) -> list[str]:
    absent = sorted(d for d in sent.source.withheld if evidence.readings.get(d, MISSING).state != "ok")
    if not (absent := [digest for digest in absent if digest not in source.published]):
        return []
    if sent.release and not source.published:
        return [
            f"The submission leaves out the files of the release {sent.release[:12]}, which this store has "
            "not recorded. Run `prov release import` on that release, even if it was made here."
        ]
    return [f"The submission leaves out {some(absent, 3)}. If you have that, supply it with --with PATH."]


def _needed(
    session: Session, source: _Offered, cases: list[Case], entries: list[Entry], evidence: Evidence
) -> set[str]:
    """The objects to store. Whatever a run names goes into releases and to remotes, if the store has it."""
    records = load_records(source, (version for case in cases for version in case.history.versions)).values()
    essential = {digest for entry in entries for digest in read(entry).essential_objects}
    named = {digest for entry in entries for digest in entry.objects}
    named.update(digest for run in records for digest in (*run.digests(), *(m.digest for m in run.manifests)))
    readings = evidence.readings | source.scan(named - evidence.readings.keys())
    offered = {digest for digest, reading in readings.items() if reading.state == "ok"}
    if lacking := sorted(essential - offered):
        raise RefusedError(f"The submission lacks a part of its history: {some(lacking, 3)}.")
    refuse_purged(session, essential)
    # A folder that only an earlier version binds was not read, and its listing could name anything.
    listings = {b.expected for run in records for b in run.bindings.values() if b.kind == "tree"}
    offered -= listings - evidence.trees.keys() - source.published
    held = session.objects.digests()
    if private := sorted((readings.keys() - offered) & held):
        raise RefusedError(
            f"The submission names {some(private, 3)}, which it does not hold and this store does. A release "
            "of it would publish your copy. If you mean to allow that, supply the file with --with PATH."
        )
    if recast := sorted(d for d in evidence.trees.keys() & held if not session.ledger.is_tree(d)):
        raise RefusedError(f"The submission calls {some(recast, 3)} a folder, which here is a plain file.")
    return offered - source.published


def refuse_purged(session: Session, digests: set[str]) -> None:
    """The store would take the entries and drop these objects, and that refuses the run."""
    if purged := sorted(digests & session.ledger.tombstones().keys()):
        raise RefusedError(
            f"Nothing was accepted, because {purged[0]} was purged here. To take it again: "
            f"prov purge {purged[0]} --undo --reason TEXT"
        )


def _add(
    session: Session,
    sent: OpenSubmission,
    request: AcceptRequest,
    entries: list[Entry],
    needed: set[str],
    evidence: Evidence,
) -> None:
    with session.batch() as batch:
        readings = sent.source.scan(needed, batch.put_stream)
        if not all(reading.seen for reading in readings.values()):
            raise RefusedError("Nothing was accepted: a file changed while it was being stored.")
        batch.trees.update(evidence.trees)
    signed, ledger, time = sent.signed, session.ledger, now()
    with ledger.turn():
        _refuse_known_names(ledger, [e for e in entries if e.subject.startswith(RUN)], signed.envelope)
        subjects = {entry.subject for entry in entries if entry.subject.startswith(RUN)}
        groups = {History(Combined(ledger, entries), run_id).group for run_id in signed.versions}
        entries = entries + [Named(subject=GROUP + group).entry for group in groups if group]
        new = [entry._replace(time=time) for entry in entries if not ledger.holds(entry)]
        session.raise_format(format_needed(map(read, new)))
        owners = Owners(session, [signed.key])
        owners.record("accept", request.path.name, signed.id, [signed.key], subjects, new)
        admit(ledger, new)
    index.update(session)
