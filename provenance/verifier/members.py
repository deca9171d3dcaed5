"""Which files of the bound folders are read, and how closely."""

import re

from provenance.artifacts import Inspection, Request
from provenance.formats.registry import inspect
from provenance.store import Look, Members, Reading

from .case import Case
from .endings import WHOLE_MODEL
from .kinds import sort_of
from .requests import Requests, for_a_member

_WEIGHTS = (".safetensors", ".gguf", ".safetensors.index.json", ".bin.index.json")
_MEDIA = (".onnx", ".pt", ".pth", ".ckpt", ".mp4", ".mov", ".webm", ".mkv", ".avi")
_ANY = (*_WEIGHTS, *_MEDIA, ".bin", ".h5", ".msgpack", ".ot")  # Quicker to test than a whole name.
# A tokenizer or code may be a clone without its large files, and a data set may well have a damaged one.
_NOT_FOR_ITS_WEIGHTS = re.compile(
    r"(?:^|_)(?:tokenizer|processor|config|template|data|dataset|task|fixture|corpus"
    r"|harness|source|src|code|repo)s?(?:_|$)"
)


def inspected(role: str, tree: Members) -> Members:
    """Under a role such as `llama`, the weights and videos at the top. Others may be a test's fixtures."""
    if sort_of(role):
        return tree
    top = [] if _NOT_FOR_ITS_WEIGHTS.search(role) else [n for n in tree if "/" not in n and n[0] != "."]
    endings = _WEIGHTS if any(name.endswith((".py", "pyproject.toml")) for name in top) else _WEIGHTS + _MEDIA
    named = (name for name in top if name.endswith(_ANY))
    return {name: tree[name] for name in named if name.endswith(endings) or WHOLE_MODEL.fullmatch(name)}


def asked_of_members(
    trees: dict[str, Members],
    readings: dict[str, Reading],
    inspections: dict[str, Inspection],
    cases: list[Case],
    requests: Requests,
) -> dict[str, Request | None]:
    """Those that are not inspected are only hashed."""
    bound, wanted = dict(requests.merged), requests.merged
    bindings = (binding for case in cases for binding in case.run.bindings.values())
    for tree, role in {(b.expected or "", b.role) for b in bindings if b.expected in trees}:
        for name, digest in inspected(role, trees[tree]).items():
            requests.add(digest, request := for_a_member(role, name))
            if digest in bound and digest in inspections and inspections[digest].format == "listing":
                # As a folder's file it is a list like any other, and as a binding it stays a listing.
                requests.differing.add((digest, request))
                wanted[digest] = bound[digest]
    unread = set().union(*(members.values() for members in trees.values())) - readings.keys()
    closer = {digest for digest, request in wanted.items() if request != bound.get(digest)}
    return {digest: wanted.get(digest) for digest in unread | closer}


def look_at(wanted: dict[str, Request | None]) -> Look:
    return lambda digest, stream: inspect(stream, request) if (request := wanted[digest]) else None
