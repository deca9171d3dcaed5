"""What an inspector is asked, and what it answers."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Request:
    """How closely to look. Models, videos and pointers are always recognised; their headers are cheap."""

    text: bool = False
    """Also parse JSON and JSON Lines, plain or compressed, to the end."""
    keep: bool = False
    """Keep documents, records and tallies for rules. Without it, only small facts are returned."""
    identities: frozenset[str] = frozenset()
    """Lower-case digests to look for among the JSON values."""


@dataclass(frozen=True)
class Inspection:
    format: str
    """`gguf`, `safetensors`, `mp4`, `pointer`, `json`, `jsonl`, `inspect_log`, `empty` or `other`."""
    facts: dict[str, Any] = field(default_factory=dict)
    """Plain JSON values, which rules read as `artifacts.<role>.<fact>`."""
    problem: str | None = None
    """Why this is not a whole, well-formed file of its format, worded to follow the role's name."""
    stated: frozenset[str] = frozenset()
    """The requested identities that the artifact states as a JSON value."""
