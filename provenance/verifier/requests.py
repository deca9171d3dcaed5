"""How closely each use of a file needs it read."""

from provenance.artifacts import Request
from provenance.model.records import Binding

from .case import Case
from .kinds import PACKED_NAME, describes_a_model, is_named_json, is_text, sort_of


def for_a_binding(binding: Binding, case: Case) -> Request:
    """A model or a video is judged alike whether or not a rule reads it."""
    role, name = binding.role, binding.path or ""
    keep = (role in case.roles_read and sort_of(role) not in ("model", "video")) or describes_a_model(name)
    is_json = is_named_json(name, or_lines=not (has_sort := bool(sort_of(role))))
    text = keep or is_text(role) or (is_json and has_sort)
    return Request(text, keep, inflate=has_sort, by_name=is_json or bool(PACKED_NAME.search(name)))


def for_a_member(role: str, name: str) -> Request:
    keep = describes_a_model(name)
    return Request(keep or is_text(role) or is_named_json(name), keep, inflate=True)


class Requests:
    def __init__(self) -> None:
        self.merged: dict[str, Request] = {}
        """By digest, one reading that serves all its uses."""
        self.differing: set[tuple[str, Request]] = set()
        """The uses of each file that has several."""

    def add(self, digest: str, request: Request) -> None:
        if self.merged.setdefault(digest, request) != request:
            self.widen(digest, request)
            self.differing.add((digest, request))

    def widen(self, digest: str, more: Request) -> None:
        other, asked = self.merged[digest], ("text", "keep", "identities", "inflate", "by_name")
        self.merged[digest] = Request(**{how: getattr(other, how) | getattr(more, how) for how in asked})
        if not other.identities and other != self.merged[digest]:
            self.differing.add((digest, other))
