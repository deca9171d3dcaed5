"""Which files of the bound folders are read, and how closely."""

from provenance.artifacts import Inspection, Request
from provenance.formats.registry import inspect
from provenance.store import Look, Members, Reading

from .case import Case
from .endings import WHOLE_MODEL
from .kinds import is_shard_index, sort_of
from .requests import Requests, for_a_member


def inspected(role: str, tree: Members) -> Members:
    """Under a role such as `llama`, the weights at the top. Those further down may be a test's fixtures."""
    if sort_of(role):
        return tree
    top = [name for name in tree if "/" not in name and not name.startswith(".")]
    if not (weights := [name for name in top if WHOLE_MODEL.fullmatch(name)]):
        return {}
    return {name: tree[name] for name in (*weights, *filter(is_shard_index, top))}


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
