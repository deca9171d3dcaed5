"""An entry of a checksum list, a playlist or a model's graph."""

from typing import NamedTuple


class Listed(NamedTuple):
    """What one file says of another."""

    name: str
    digest: str = ""
    size: int = 0
    """The bytes that it must have at least."""
    follows: int = 0
    """How many segments came before it that its playlist no longer names."""
    is_open: bool = False
    """Whether its playlist says that more segments are to come."""
