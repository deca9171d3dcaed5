"""One reader per manifest format: a document in, runs out."""

import json
import re
from fnmatch import fnmatch

from .. import limits
from ..credentials import mask, secret_places
from ..records import Manifest
from . import clankdar, generic, inspect_ai, lm_eval, pmdr, sha256sums
from .document import Declaration, Document

__all__ = ["ANONYMOUS_FORMATS", "Declaration", "Document", "is_tried_in_folder", "read_manifest"]

ANONYMOUS_FORMATS = (generic.FORMAT, sha256sums.FORMAT)
"""Formats that any artifact with a digest in it can be mistaken for."""

_TRIED_IN_FOLDER = ("manifest.json", "catalog.json", "*.eval", "results_*.json")
_JSON_READERS = (pmdr, clankdar, lm_eval)
_JSON_START = re.compile(r'\{\s*"|\[\s*[{\["]')


def is_tried_in_folder(name: str) -> bool:
    return name.endswith((".json", ".eval")) and any(fnmatch(name, glob) for glob in _TRIED_IN_FOLDER)


def read_manifest(document: Document, folder_name: str = "run") -> Declaration | None:
    """The runs that a file declares, or None if it is no manifest.

    `folder_name` names a run that has no other name.
    """
    declaration = _read(document, folder_name)
    if declaration is None:
        return None
    seen = set()
    for run in declaration.runs:
        if run.id in seen:
            document.fail("", f"two runs have the id {run.id}")
        seen.add(run.id)
        if len(run.bindings) > limits.BINDINGS_PER_RUN:
            document.fail(run.id, f"a run may have at most {limits.BINDINGS_PER_RUN:,} bindings")
        run_id = (
            run.id if len(declaration.runs) == 1 and declaration.format != clankdar.FORMAT else document.id
        )
        run.manifests = [
            Manifest(document.digest, declaration.format, document.name, run_id, document.as_claim)
        ]
        if (masked := mask(run.claims)) != run.claims:
            declaration.secrets += secret_places(run.claims)
            run.claims = masked
    declaration.secrets = list(dict.fromkeys([*declaration.secrets, *secret_places(declaration.prose)]))
    declaration.prose = mask(declaration.prose)
    return declaration


def _read(document: Document, folder_name: str) -> Declaration | None:
    if inspect_ai.recognises(document):
        return inspect_ai.read(document)
    if sha256sums.recognises(document):
        return sha256sums.read(document, folder_name)
    if not _is_json(document):
        return None
    for reader in _JSON_READERS:
        if isinstance(document.json, dict) and reader.recognises(document.json):
            declaration: Declaration = reader.read(document)
            return declaration
    if inspect_ai.is_rearranged(document.json):
        return inspect_ai.read(document)
    return generic.read(document, folder_name)


def _is_json(document: Document) -> bool:
    """Whether it is meant as one JSON document, so that a fault in it is an error and not a plain file."""
    name = document.name.lower()
    if name.endswith((".jsonl", ".ndjson")):
        return False
    if is_tried_in_folder(name):
        return True
    first, _, rest = document.opening.partition("\n")
    if rest.lstrip().startswith(("{", "[")) and _JSON_START.match(first):
        try:
            json.loads(first)
        except (ValueError, RecursionError):
            pass
        else:
            return False
    return name.endswith(".json") or _JSON_START.match(document.opening) is not None
