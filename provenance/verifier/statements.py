"""Submissions and reviews: in-toto statements about one exact version of a run, and their signatures."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from provenance.common import limits
from provenance.common.names import brief
from provenance.common.signatures import PAYLOAD_TYPE, STATEMENT_TYPE, parse_public, signed_payload
from provenance.model.commits import commit_bindings
from provenance.model.entries import Reviewed, Submitted, ids
from provenance.model.history import History, load_records
from provenance.model.records import Run
from provenance.store import RefusedError, Source, encode_json, is_digest, sha256

from .listings import bound_only_as_files

SUBMISSION = "urn:prov-store:submission:v1"
REVIEW = "urn:prov-store:review:v1"


class Version(NamedTuple):
    """Any change to a run gives it another version, even one that a later amendment undoes."""

    record: str
    pins: list[str]
    """`ROLE=COMMIT`. A record may hold only a prefix."""
    amendments: list[str]
    """The ids of their entries."""
    annotations: list[str]
    """The ids of its notes, exclusions and the like."""
    folders: list[str]
    """The roles that bind one. A record may not say, and a folder's digest is also that of its listing."""

    @classmethod
    def of(cls, history: History, run: Run, record: str, trees: Collection[str] = ()) -> "Version":
        pins = [f"{b.role}={pin}" for b, start in commit_bindings(run) for pin in history.pins(b.role, start)]
        amendments = ids(version for version in history.versions if version.is_amendment)
        annotations = ids(history.annotations)
        listings = {digest for digest in run.digests() if digest in trees or history.ledger.is_tree(digest)}
        listings -= bound_only_as_files([run])
        folders = [role for role, binding in run.bindings.items() if binding.expected in listings]
        return cls(record, sorted(pins), list(amendments), list(annotations), sorted(folders))


@dataclass(frozen=True)
class Signed:
    """A statement whose signature has been checked."""

    type: str
    id: str
    """The digest of the payload, which stays the same however the envelope is laid out."""
    envelope: str
    key: str
    versions: dict[str, Version]
    """By run id."""
    predicate: dict[str, Any]
    sent: Run | None = None
    """Of a submission in a run's history, the record that it covers."""

    @property
    def rejects(self) -> bool:
        return bool(self.predicate["decision"] == "reject")


def payload_of(type: str, key: str, versions: dict[str, Version], predicate: dict[str, Any]) -> bytes:
    runs = {run: version._asdict() for run, version in versions.items()}
    subjects = [{"name": run, "digest": {"sha256": parts.pop("record")}} for run, parts in runs.items()]
    statement = {"_type": STATEMENT_TYPE, "subject": subjects, "predicateType": type}
    return encode_json({**statement, "predicate": {**predicate, "key": key, "runs": runs}})


def read_statement(envelope: bytes, keys: Sequence[Ed25519PublicKey], types: Sequence[str]) -> Signed:
    """Raises RefusedError unless one of the keys signed it, as its author, and it is of one of the types."""
    payload, signers = signed_payload(envelope, keys, PAYLOAD_TYPE, "It")
    try:
        raw = json.loads(payload)
        kind, predicate = raw["predicateType"], raw["predicate"]
        if raw["_type"] != STATEMENT_TYPE or kind not in types:
            raise RefusedError(f"The predicate type is {brief(kind)}, not {' or '.join(types)}.")
        if predicate["key"] not in signers:
            raise RefusedError("The key that signed it is not the one that it names as its author.")
        versions = {
            subject["name"]: Version(subject["digest"]["sha256"], **predicate["runs"][subject["name"]])
            for subject in raw["subject"]
        }
        if len(versions) == len(raw["subject"]) and _is_sound(kind, versions, predicate):
            return Signed(kind, sha256(payload), sha256(envelope), predicate["key"], versions, predicate)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        pass
    raise RefusedError("The signed payload is not a submission or a review as prov writes them.")


def _is_sound(kind: str, versions: dict[str, Version], said: dict[str, Any]) -> bool:
    lists = [texts for version in versions.values() for texts in version[1:]]
    if kind == REVIEW:
        lists += [said["submitters"], said["supersedes"]]
        text, most = said["note"], limits.REVIEW_NOTE_CHARACTERS
        is_whole = len(versions) == 1 and said["decision"] in ("approve", "reject")
    else:
        text, most = said["name"], limits.NAME_CHARACTERS
        is_whole = bool(versions) and bool(is_digest(said["contents"])) and type(said["bytes"]) is int
    return (
        is_whole
        and (text is None or (isinstance(text, str) and len(text) <= most))
        and all(is_digest(version.record) for version in versions.values())
        and all(isinstance(texts, list) and all(isinstance(t, str) for t in texts) for texts in lists)
    )


class Statements(NamedTuple):
    """Those in one run's history."""

    submissions: Sequence[Signed] = ()
    reviews: Sequence[Signed] = ()
    faults: Sequence[str] = ()
    """Of the entries that cannot be checked, or are false."""

    @property
    def submitters(self) -> list[str]:
        return sorted({submission.key for submission in self.submissions})


def load_statements(source: Source, histories: Iterable[History]) -> dict[str, Statements]:
    """By run id. An entry only says where to look: all that counts is read from the envelope."""
    entries = {h: [e for e in h.typed if isinstance(e, Submitted | Reviewed)] for h in histories}
    stored = source.load({e.envelope for found in entries.values() for e in found}, limits.ENVELOPE_BYTES)
    checked: dict[tuple[str, str, str], Signed | str] = {}
    result = {}
    for history, found in entries.items():
        submissions, reviews, faults = {}, {}, []
        for entry in sorted(found, key=lambda entry: entry.id):
            kind, noun = (REVIEW, "review") if isinstance(entry, Reviewed) else (SUBMISSION, "submission")
            if (asked := (entry.envelope, entry.key, kind)) not in checked:
                checked[asked] = _check(stored.get(entry.envelope), entry.key, kind)
            signed, named = checked[asked], f"the {noun} {entry.envelope[:12]}"
            if isinstance(signed, str):
                faults.append(f"{named} {signed}")
            elif kind == REVIEW:
                reviews[signed.id] = signed
            elif sent := _record_sent(signed, history, source):
                submissions[signed.id] = replace(signed, sent=sent)
            else:
                faults.append(f"{named} is not of any version of this run")
        result[history.id] = Statements(list(submissions.values()), list(reviews.values()), faults)
    return result


def _check(envelope: bytes | None, key_text: str, kind: str) -> Signed | str:
    if envelope is None:
        return "is missing or corrupt"
    if not (key := parse_public(key_text)):
        return "comes with no Ed25519 key"
    try:
        return read_statement(envelope, [key], [kind])
    except RefusedError:
        return "was not signed as one by the key that it comes with"


def _record_sent(submission: Signed, history: History, source: Source) -> Run | None:
    sent = submission.versions.get(history.id)
    versions = [version for version in history.versions if sent and version.record == sent.record]
    return next(iter(load_records(source, versions).values()), None)
