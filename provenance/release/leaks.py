"""Stopping a release that would publish a key, or withheld bytes inside another file."""

import posixpath
import re
from collections.abc import Collection, Iterator

from .. import limits
from ..manifests import ANONYMOUS_FORMATS, Declaration, is_tried_in_folder
from ..names import some
from ..records import Manifest
from ..store import RefusedError, Source, sha256
from ..verifier import Case, Evidence
from .contents import Choice, patches
from .declared import read_again

_DATED_LOG = re.compile(r".*\d{4}-\d\d-\d\dT.*\.json")
_ANY_JSON_BYTES = 16 << 20


def _names(cases: list[Case], evidence: Evidence) -> Iterator[tuple[str, str, bool]]:
    """The digest and file name of every bound file, and whether it is in a folder."""
    for case in cases:
        for binding in case.run.bindings.values():
            if binding.expected and binding.kind != "commit":
                members = evidence.trees.get(binding.expected, {})
                yield from ((digest, posixpath.basename(name), True) for name, digest in members.items())
                yield binding.expected, posixpath.basename(binding.path or f"{binding.role}.json"), False


def refuse_leaks(
    source: Source,
    cases: list[Case],
    evidence: Evidence,
    choice: Choice,
    manifests: dict[Manifest, Declaration | str],
    included: Collection[str],
) -> None:
    published = {m: found for m, found in manifests.items() if m.digest in included}
    read = {manifest.digest for manifest in published}
    # A harness log holds its keys whether or not it was ever read as a manifest.
    for digest, name, in_folder in _names(cases, evidence):
        if digest in included and digest not in read:
            is_small = not in_folder and evidence.readings[digest].size <= _ANY_JSON_BYTES
            if is_tried_in_folder(name) or _DATED_LOG.fullmatch(name) or is_small:
                read.add(digest)
                found = read_again(source, log := Manifest(digest, "", name))
                if isinstance(found, Declaration) and found.format not in ANONYMOUS_FORMATS:
                    published[log] = found
    for manifest, found in published.items():
        if isinstance(found, Declaration) and found.secrets:
            raise RefusedError(
                f"{manifest.name} holds what looks like a key or password, at {some(found.secrets)}. "
                "Nothing was "
                f"published. Run again without it, or leave the file out with --withhold {manifest.digest}"
            )
        if isinstance(found, Declaration) and not choice.private.isdisjoint(map(sha256, found.contents)):
            raise _holds_withheld(manifest.name, manifest.digest)
    for digest in included if choice.private else ():
        inspection = evidence.inspections.get(digest)
        if inspection and not choice.private.isdisjoint((inspection.facts.get("templates") or {}).values()):
            raise _holds_withheld("A model's header", digest)
    private_names = {name for digest, name, _ in _names(cases, evidence) if digest in choice.private}
    for digest, patch in source.load(patches(cases).intersection(included), 4 * limits.PATCH_BYTES).items():
        touched = re.findall(rb'(?m)^diff --git .*/([^/\n"]+)"?$', patch)
        if not private_names.isdisjoint(name.decode(errors="replace") for name in touched):
            raise _holds_withheld("A patch of uncommitted changes", digest)


def _holds_withheld(what: str, digest: str) -> RefusedError:
    return RefusedError(f"{what} holds a file that is to be withheld. Leave it out too: --withhold {digest}")
