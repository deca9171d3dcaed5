"""Keys, signed bundles and the public page."""

from .checking import ReleasedRun, ReleaseVerification, verify_release
from .creating import Release, RunsRefusedError
from .keys import KeyPair, generate_key

__all__ = [
    "KeyPair",
    "Release",
    "ReleaseVerification",
    "ReleasedRun",
    "RunsRefusedError",
    "generate_key",
    "verify_release",
]
