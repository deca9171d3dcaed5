"""Inspects content that begins with the signature of a known format."""

from collections.abc import Sequence
from dataclasses import replace

from provenance.common.errors import CompressionError
from provenance.store import Stream

from . import signatures
from .ends import VIDEO_ZEROS
from .inspection import Inspection, Inspectors, Request
from .reading import MalformedError
from .zeros import BLOCK, Zeros

_CHECKED_BY_0_1 = ("gguf", "mp4", "safetensors")
_CODED = ("mp4", "matroska", "avi", "ogg", "gif", "seven_zip", "zstd", "lz4")
# Their checksums are tested, which says more than zeros do.
_UNPACKED = ("gzip", "lzma", "joblib")


def inspect(name: str, stream: Stream, request: Request, inspectors: Sequence[Inspectors]) -> Inspection:
    if name not in signatures.COMPRESSIONS:
        return _read(name, stream)
    from .packed import glance

    is_skipped = name == "gzip" and not (request.inflate or request.text)
    inside = glance(stream, name)
    if inside.format == "tar" and not is_skipped:
        inside = _packed_tar(stream, name)
    if request.text:
        from . import text

        found = text.inspect(stream, request, inspectors, name)
        found = replace(found, format="tar") if inside.format == "tar" else found
    else:
        found = Inspection(name) if is_skipped else _read(name, stream)
    found = replace(found, looks_like=inside.looks_like, members=inside.members)
    if found.problem:
        return found
    if inside.problem:
        return replace(found, problem=inside.problem, is_compression_broken=True, is_newer=True)
    return replace(found, uncertainty=found.uncertainty or inside.uncertainty)


def _packed_tar(stream: Stream, compression: str) -> Inspection:
    """A whole stream may hold a cut tar: the compressor finishes its work when `tar` dies in a pipe."""
    from .packed import TooLargeError, small_content

    try:
        found = _read("tar", small_content(stream, compression))
    except TooLargeError:
        return Inspection("tar", uncertainty="the tar inside is too large to follow on every check")
    except CompressionError as error:
        return Inspection("tar", problem=f"cannot be decompressed: {error}")
    return replace(found, problem=found.problem and f"{found.problem} when unpacked")


def _read(name: str, stream: Stream) -> Inspection:
    was_checked = name in _CHECKED_BY_0_1 and (name != "mp4" or stream.peek(8).endswith(b"ftyp"))
    zeros = None if name in _UNPACKED else Zeros(stream, VIDEO_ZEROS if name in _CODED else BLOCK)
    try:
        facts = signatures.FILE_TYPES[name].read(stream)
    except MalformedError as error:
        return Inspection(name, problem=str(error), is_newer=error.is_newer or not was_checked)
    uncertainty = facts.pop("uncertainty", None) or (zeros.uncertainty() if zeros else None)
    members = facts.pop("members", None)
    return Inspection(name, facts, uncertainty=uncertainty, members=members)
