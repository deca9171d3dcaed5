"""Bytes by sha256, and an append-only ledger. Knows nothing of runs."""

from .errors import InputError, ProvError, RefusedError, UnavailableError
from .stream import Stream

__all__ = ["InputError", "ProvError", "RefusedError", "Stream", "UnavailableError"]
