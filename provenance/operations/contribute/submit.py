"""`prov submit`: write runs and their evidence as one signed file."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from provenance.common.arguments import StrPath
from provenance.common.names import checked_name, some
from provenance.common.signatures import UNCHECKED, fingerprint
from provenance.git.resolving import Resolver
from provenance.model.entries import Pinned
from provenance.model.history import History
from provenance.model.lookup import select
from provenance.operations.publish.leaks import refuse_leaks
from provenance.operations.publish.privacy import Privacy, bound_objects, choose, patches
from provenance.operations.publish.report import release_time
from provenance.operations.publish.source_pages import include_source
from provenance.operations.publish.writing import archive_writer, write_objects
from provenance.operations.references import explain_references
from provenance.operations.verify import examine
from provenance.release.created import RunsRefusedError
from provenance.release.declared import declared_by, read_manifests
from provenance.release.layout import ENVELOPE, object_path
from provenance.release.opening import open_bundle
from provenance.release.private_keys import seal
from provenance.release.submission import CONTENTS, RUN_ENTRIES, open_submission
from provenance.store import (
    InputError,
    MemoryLedger,
    RefusedError,
    Session,
    Stream,
    encode_json,
    sha256,
    tree_mark,
)
from provenance.verifier import decide_all
from provenance.verifier.listings import doubtful_folders
from provenance.verifier.statements import SUBMISSION, Version, payload_of

from .results import SignedFile, without_reviews


@dataclass
class SubmitRequest:
    runs: tuple[str, ...]
    key: Ed25519PrivateKey
    output: Path
    name: str | None
    privacy: Privacy
    previous: StrPath | None


def submit(session: Session, request: SubmitRequest, resolver: Resolver) -> SignedFile:
    name = None if request.name is None else checked_name(request.name, "A submitter's name")
    if os.path.lexists(request.output):
        raise InputError(f"{request.output} already exists, and prov never overwrites. Name a new one.")
    if not (histories := sorted(select(session.ledger, request.runs), key=lambda history: history.id)):
        raise InputError("Name the runs to submit.")
    release, published = _held_by(request.previous)

    cases, evidence = examine(session, histories, None, resolver)
    manifests = read_manifests(session.objects, cases)
    judged = decide_all(cases, replace(evidence, declared=declared_by(manifests)))
    verdicts = list(map(without_reviews, judged))
    if refused := [verdict for verdict in verdicts if not verdict.qualified]:
        explain_references(session, refused)
        raise RunsRefusedError(refused, can_disclose=False)

    choice = choose(cases, evidence, request.privacy)
    typed = [entry for case in cases for entry in case.history.typed if isinstance(entry, RUN_ENTRIES)]
    # The pins of earlier versions stay behind, with their commits.
    typed = [e for e in typed if not isinstance(e, Pinned) or e.commit_object in evidence.readings]
    entries = [entry.entry for entry in typed] + [tree_mark(digest) for digest in evidence.trees]
    wanted = {
        *choice.paths(cases),
        *(m.digest for m in manifests if m.digest not in choice.left_out),
    } - published
    wanted.update(d for entry in typed if not isinstance(entry, Pinned) for d in entry.essential_objects)
    # Policies stay behind, so there is no need to search them.
    sent_cases = [replace(case, policy=case.policy._replace(sources=())) for case in cases]
    warnings = refuse_leaks(
        session.objects.unchecked(), sent_cases, evidence, choice, manifests, wanted, entries
    )
    sizes = {digest: evidence.readings[digest].size for digest in wanted & evidence.readings.keys()}
    for digest, reading in session.objects.scan(wanted - sizes.keys()).items():
        if reading.state != "ok":
            raise RefusedError(f"The object {digest} is {reading.state}. Run `prov fsck`.")
        sizes[digest] = reading.size

    source = include_source(session, cases, choice, request.privacy)
    entries, sizes, warnings = entries + source.entries, sizes | source.sizes, warnings + source.warnings
    # Not even the digests of source that was not asked for may leave.
    unsent = set().union(*(found.objects() for found in evidence.sources.values()))
    unsent -= {digest for case in cases for _, digest in bound_objects(case, evidence)}
    held = {digest for digest, reading in evidence.readings.items() if reading.state == "ok"} - unsent
    contents = {
        "entries": sorted({entry.text.decode() for entry in entries}),
        "objects": sorted(sizes),
        "left_out": sorted((held | {manifest.digest for manifest in manifests}) - sizes.keys()),
        "release": release,
    }
    listing = encode_json(contents)
    total, public = len(listing) + sum(sizes.values()), request.key.public_key()
    sent = MemoryLedger(entries)
    versions = {c.run.id: Version.of(History(sent, c.run.id), c.run, str(c.record)) for c in cases}
    predicate = {"name": name, "contents": sha256(listing), "bytes": total}
    envelope = seal(payload_of(SUBMISSION, fingerprint(public), versions, predicate), request.key)
    with archive_writer(request.output, "submission", release_time(), lambda p: _reopen(p, public)) as write:
        write(ENVELOPE, Stream.of(envelope))
        write(CONTENTS, Stream.of(listing))
        write_objects(session.objects, {d: object_path(d) for d in sorted(sizes)}, sizes, write)

    if absent := sorted(choice.left_out & held - published):
        warnings.append(f"The maintainer must supply {some(absent, 3)} with `prov accept --with`.")
    warnings += doubtful_folders((case.run for case in cases), choice.evidence.trees)
    if patches(cases) and not request.privacy.include_patches:
        warnings.append("Patches of uncommitted changes are withheld. --include-patches sends them.")
    unsent_names = {s.name for v in verdicts for s in v.sources if s.commit not in source.sources}
    required = {c.detail for v in verdicts for c in v.checks if c.name == "required_source"}
    warnings += [
        f"The policy requires the source of {wanted_name}. --include-source {wanted_name} sends it."
        for wanted_name in sorted(required & unsent_names)
    ]
    size = request.output.stat().st_size
    return SignedFile("submission", str(request.output), fingerprint(public), verdicts, size, warnings)


def _held_by(place: StrPath | None) -> tuple[str | None, set[str]]:
    """A release's digest and objects. A false release could only get the submission refused."""
    if place is None:
        return None, set()
    with open_bundle(place, UNCHECKED) as bundle:
        if bundle.problems:
            raise RefusedError(f"The previous release is not intact: {bundle.problems[0]}")
        return bundle.statement.digest, set(bundle.contents().source.own)


def _reopen(path: Path, key: Ed25519PublicKey) -> None:
    """No file appears that `prov accept` could not open."""
    with open_submission(path, [key]):
        pass
