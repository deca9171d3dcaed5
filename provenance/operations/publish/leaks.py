"""Stopping a release that would publish a key, or withheld bytes inside another file."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from provenance.common import limits
from provenance.common.names import some
from provenance.formats.reading import Declaration, is_tried_in_folder
from provenance.formats.registry import format_named
from provenance.model.entries import Described, details_of, of_kind, read
from provenance.model.records import Manifest
from provenance.operations.key_check import AllowedKeys, refuse_keys
from provenance.release.declared import read_again
from provenance.store import Entry, RefusedError, Source, sha256
from provenance.verifier import Case, Evidence, Policy

from .privacy import Choice, patches

_ANY_NAME_BYTES = 16 << 20
_OPENING_BYTES = 64 << 10
_LOG_OPENING = re.compile(rb'\APK|"(?:eval|results|config)"')
# A shorter text may be equal to a withheld file by chance.
_TELLING_CHARACTERS = 16


def _names(cases: list[Case], evidence: Evidence) -> Iterator[tuple[str, str]]:
    """The digest and file name of every bound file."""
    for case in cases:
        for binding in case.run.bindings.values():
            if binding.expected and binding.kind != "commit":
                members = evidence.trees.get(binding.expected, {})
                yield from ((digest, posixpath.basename(name)) for name, digest in members.items())
                yield binding.expected, posixpath.basename(binding.path or f"{binding.role}.json")


def refuse_leaks(
    source: Source,
    cases: list[Case],
    evidence: Evidence,
    choice: Choice,
    manifests: dict[Manifest, Declaration | str],
    included: Collection[str],
    entries: list[Entry],
    other_policies: Iterable[Policy] = (),
) -> list[str]:
    """Returns warnings about what could not be searched.

    `source` need not hash, since each file is checked as it is copied. So weights are not read here.
    """
    allowed = AllowedKeys(choice.allow_keys)
    policies = {case.policy for case in cases}.union(other_policies)
    published = {m: found for m, found in manifests.items() if m.digest in included}
    known = {manifest.digest for manifest in published}
    # A harness log holds its keys whether or not it was ever read as a manifest.
    unread = {
        digest: name
        for digest, name in _names(cases, evidence)
        if digest in included and digest not in known
        if name.endswith((".json", ".eval")) or evidence.readings[digest].size <= _ANY_NAME_BYTES
    }
    openings = source.scan(
        unread, lambda _, stream: bool(_LOG_OPENING.search(stream.peek(_OPENING_BYTES).replace(b"\0", b"")))
    )
    for digest, name in unread.items():
        if openings[digest].seen or is_tried_in_folder(name):
            found = read_again(source, log := Manifest(digest, "", name))
            if isinstance(found, Declaration) and not format_named(found.format).is_generic:
                published[log] = found
    for manifest, found in published.items():
        if isinstance(found, Declaration) and found.secrets and not allowed.covers(manifest.digest):
            raise _holds_secrets(manifest.name, found.secrets, manifest.digest, manifest.digest)
        if isinstance(found, Declaration) and not choice.private.isdisjoint(map(sha256, found.contents)):
            raise _holds_withheld(manifest.name, manifest.digest)
    # Those that lie in an archive, or are a folder.
    for held in (held for case in cases for held in evidence.logs.get(case.run.id, ()) if held.secrets):
        trees = held.evidence.trees.values() if held.evidence else ()
        parts = {held.digest, *(digest for members in trees for digest in members.values())}
        is_published = any(digest in included and evidence.readings[digest].size for digest in parts)
        if is_published and not allowed.covers(held.digest):
            raise _holds_secrets(held.place, held.secrets, held.role, held.digest)
    for digest in included if choice.private else ():
        inspection = evidence.inspections.get(digest)
        if inspection and not choice.private.isdisjoint((inspection.facts.get("templates") or {}).values()):
            raise _holds_withheld("A model's header", digest)
    private_names = {name for digest, name in _names(cases, evidence) if digest in choice.private}
    for digest, patch in source.load(patches(cases).intersection(included), 4 * limits.PATCH_BYTES).items():
        touched = re.findall(rb'(?m)^diff --git .*/([^/\n"]+)"?$', patch)
        if not private_names.isdisjoint(name.decode(errors="replace") for name in touched):
            raise _holds_withheld("A patch of uncommitted changes", digest)
    for place, text in _own_texts(source, policies, entries) if choice.private else ():
        data = text.encode(errors="replace")
        if len(text) >= _TELLING_CHARACTERS and {sha256(data), sha256(data + b"\n")} & choice.private:
            raise RefusedError(
                f"A file that is to be withheld is repeated whole in {place}, which a release must publish."
            )
    names = {manifest.digest: manifest.name for manifest in manifests} | dict(_names(cases, evidence))
    names |= dict.fromkeys(patches(cases), "A patch of uncommitted changes")
    # A record cannot be withheld, and a report shows it without holding it.
    records = {v.record: f"The record of {case.run.id}" for case in cases for v in case.history.versions}
    records |= {e.prose: f"The description of {e.about}" for e in of_kind(Described, map(read, entries))}
    files = {digest: names.get(digest, f"The object {digest[:12]}") for digest in included}
    texts = _histories_and_policies(policies, entries)
    return refuse_keys(source, files | records, allowed, texts, records.keys())


def _histories_and_policies(policies: set[Policy], entries: list[Entry]) -> dict[str, bytes]:
    lines: dict[str, list[bytes]] = defaultdict(list)
    for entry in entries:
        if read(entry).PUBLISHED:
            lines[f"The history of {entry.subject}"].append(entry.text)
    for policy in policies:
        lines[f"The policy {policy.name}"] += [text.encode() for text in policy.sources]
    return {name: b"\n".join(texts) for name, texts in lines.items()}


def _own_texts(source: Source, policies: set[Policy], entries: list[Entry]) -> Iterator[tuple[str, str]]:
    """Each text in the records, prose, notes and policies, with where it is."""
    for policy in policies:
        yield from ((f"the policy {policy.name}", text) for text in policy.sources)
    metadata = source.load(
        {digest for entry in entries for digest in read(entry).essential_objects}, limits.MANIFEST_BYTES
    )
    for entry in entries:
        pending: list[Any] = [details_of(read(entry))]
        with suppress(ValueError):
            pending += [
                json.loads(metadata[digest]) for digest in read(entry).essential_objects if digest in metadata
            ]
        while pending:
            if isinstance(value := pending.pop(), str):
                yield f"the history of {entry.subject}", value
            elif isinstance(value, dict | list):
                pending += value.values() if isinstance(value, dict) else value


def _holds_secrets(name: str, places: Sequence[str], to_withhold: str, digest: str) -> RefusedError:
    return RefusedError(
        f"{name} holds what looks like a key or password, at {some(places)}. "
        "Nothing was published. Run again without it, or leave the file out with "
        f"--withhold {to_withhold}\nIf all of them are fake: --allow-key {digest}"
    )


def _holds_withheld(what: str, digest: str) -> RefusedError:
    return RefusedError(f"{what} holds a file that is to be withheld. Leave it out too: --withhold {digest}")
