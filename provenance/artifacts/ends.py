"""What inspectors ask of the end of a file: its trailer, spare bytes, and zeros."""

from provenance.store import Stream

from .reading import MalformedError

BEGINS_AGAIN = "it begins a second time, as after a faulty resume or when two files are joined"
ENDS_IN_ZEROS = "its data ends in zeros, as a download does that was allocated and not finished"

VIDEO_ZEROS = 1 << 10
"""Tensors often end in zeros, and coded frames or compressed data do not, so fewer are suspect there."""

# More than a ZIP's longest comment.
TAIL_BYTES = 1 << 17


def lacks(trailer: str) -> MalformedError:
    return MalformedError(f"is cut short or damaged: it does not end with {trailer}")


def surplus(size: int, stated: int) -> dict[str, str]:
    """Spare bytes prove no damage, since honest tools pad files and append to them."""
    doubt = f"it has {size - stated:,} bytes more than its structure needs, as after a faulty resume or copy"
    return {"uncertainty": doubt} if size > stated else {}


def last_bytes(stream: Stream, count: int = TAIL_BYTES) -> bytes:
    stream.skip(max(0, stream.size - stream.position - count))
    return stream.read(count)


def ends_in_zeros(stream: Stream, end: int, count: int) -> bool:
    """Whether the unread bytes up to `end` do."""
    if end - stream.position < count:
        return False
    stream.skip(end - stream.position - count)
    return stream.read(count) == bytes(count)
