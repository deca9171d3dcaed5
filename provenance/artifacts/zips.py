"""ZIP, and PyTorch's checkpoints in it. Of a large one, only the index is read, unless it is a checkpoint."""

import io
import re
import stat
import struct
import tempfile
import zipfile
from typing import Any

from provenance.common import limits
from provenance.store import Stream

from . import pytorch
from .archives import has_content
from .ends import TAIL_BYTES, lacks, last_bytes, surplus
from .hub_cache import as_snapshots
from .inside import Look, in_zip
from .reading import MalformedError
from .zip_checksums import Checksums

_END = struct.Struct("<12xIIH")
_ZIP64_LOCATOR = struct.Struct("<8xQ4x")
_ZIP64_END = struct.Struct("<4xQ28xQQ")
# The header of a member that is not compressed, up to the lengths of its name and its extra field.
_STORED_MEMBER = re.compile(rb"PK\x03\x04.{4}\0\0.{16}(..)(..)([^/\0]+/)data\.pkl", re.DOTALL)
# PyTorch's own writer stores its first member, and sets no date.
_UNDATED = re.compile(rb"PK\x03\x04..\x08.\0{6}", re.DOTALL)
_NPZ = re.compile(rb"PK\x03\x04.{26}[^/\0]+\.npy", re.DOTALL)
_NAME_START, _ENTRY_BYTES, _LONG_ENTRY_BYTES = 30, 100, 300
_TORCH_EXTRAS = {"version", "byteorder", ".format_version", ".storage_alignment", ".data/serialization_id"}


def read(stream: Stream, look: Look | None = None) -> dict[str, Any]:
    """PyTorch checkpoints, `.npz` and `.keras` files are ZIPs."""
    if not (_UNDATED.match(head := stream.peek(1024)) or _STORED_MEMBER.match(head)):
        return _read(stream, look)
    checksums = Checksums(stream)
    facts = _read(checksums.stream, look)
    return checksums.facts() | facts


def _read(stream: Stream, look: Look | None) -> dict[str, Any]:
    folder, pickled = _checkpoint(stream)
    if look and not folder and stream.size <= limits.COPIED_ZIP_BYTES and not _NPZ.match(stream.peek(512)):
        with tempfile.SpooledTemporaryFile(limits.LISTED_ARCHIVE_BYTES) as copy:
            for chunk in stream.chunks():
                copy.write(chunk)
            copy.seek(max(0, stream.size - TAIL_BYTES - limits.LISTED_MEMBERS * _LONG_ENTRY_BYTES))
            tail = copy.read()
            facts = _index(tail, stream.size, "", None)
            return facts | {"inside": in_zip(copy, look)} if "members" in facts else facts
    # The index must be read whole, however many storages there are.
    index_bytes = len(pickled.keys if pickled else ()) * (_ENTRY_BYTES + len(folder))
    return _index(last_bytes(stream, TAIL_BYTES + index_bytes), stream.size, folder, pickled)


def _index(tail: bytes, size: int, folder: str, pickled: pytorch.Pickled | None) -> dict[str, Any]:
    start = size - len(tail)
    end = len(tail)
    while (end := tail.rfind(b"PK\x05\x06", 0, end)) >= 0:
        if _ends_zip(tail, end, start):
            facts: dict[str, Any] = surplus(len(tail), end + _END.size + _END.unpack_from(tail, end)[2])
            if folder == "archive/" and tail.startswith(b"PK\x03\x04", end + _END.size):
                break
            files = _files(tail)
            if folder and not (pickled and files):
                facts = {"uncertainty": "its pickle or its index could not be followed"}
            if files is None:
                return facts
            is_large = size > limits.LISTED_ARCHIVE_BYTES
            members = as_snapshots(
                f.filename for f in files if has_content(f.filename, f.file_size, is_large)
            )
            facts |= pickled.facts if pickled else {}
            return {"members": members, **facts, **_torch_facts(files, pickled, size)}
    if folder == "archive/" and tail[-_END.size :].startswith(b"PK\x05\x06"):
        return {"uncertainty": "it is a series of ZIPs, as torch.distributed writes, and has no end mark"}
    raise lacks("the index of its ZIP")


def _checkpoint(stream: Stream) -> tuple[str, pytorch.Pickled | None]:
    """`torch.save` begins with its pickle, or before 1.7 with a version and then the pickle."""
    head = stream.peek(1024)
    second = head.find(b"PK\x03\x04", 1) if b"/version" in head[:300].partition(b"PK\x07\x08")[0] else 0
    if not (member := _STORED_MEMBER.match(head, max(second, 0))):
        return "", None
    name_bytes, extra_bytes = (int.from_bytes(member[group], "little") for group in (1, 2))
    stream.skip(member.start() + _NAME_START + name_bytes + extra_bytes)
    return member[3].decode(errors="replace"), pytorch.pickled(stream)


def _torch_facts(files: list[zipfile.ZipInfo], pickled: pytorch.Pickled | None, size: int) -> dict[str, Any]:
    """`torch.save` closes its ZIP even when it is interrupted, so a whole index shows nothing."""
    inner = {file.filename.partition("/")[2]: file for file in files}
    if "version" not in inner and ".data/version" not in inner:
        return {}
    if lost := [key for key in (pickled.keys if pickled else ()) if inner.keys().isdisjoint(_places(key))]:
        raise MalformedError(f"is cut short: it lacks the data of {len(lost):,} of the tensors that it lists")
    # TorchScript begins with its storages, and ends with its constants. PyTorch's own writer sets no date.
    first = next((name for name in inner if name not in _TORCH_EXTRAS), "")
    if re.fullmatch(r"data/\d+", first) and not inner[first].date_time[1] and "constants.pkl" not in inner:
        raise MalformedError("is cut short: it lacks the code or the constants of its TorchScript")
    if "archive_format" in inner and not any(
        name.startswith(("models/", "data/aotinductor/")) for name in inner
    ):
        raise MalformedError("is cut short: it lacks the graph of its exported program")
    # torch.package writes this last, and also closes its ZIP after an error.
    if re.fullmatch(r"\.data/\d+\.storage", first) and ".data/extern_modules" not in inner:
        raise MalformedError("is cut short: it lacks the modules of its torch.package")
    storages = [file for name, file in inner.items() if name.startswith(_places("")) and file.file_size]
    if storages:
        # `skip_data` leaves room for each storage, with no checksum.
        is_skipped = "data.pkl" in inner and inner["data.pkl"].CRC and not any(file.CRC for file in storages)
        if "data.pkl" in inner and files[0].date_time[1] and not is_skipped:
            return {"uncertainty": "another tool packed it again, so a tensor's data may be lost"}
        return {"tensors": 0} if is_skipped else {}
    if "data.pkl" not in inner:
        if inner.keys() <= _TORCH_EXTRAS and not files[0].date_time[1]:
            raise MalformedError("is cut short: PyTorch closed it before it had written anything")
        return {}
    # Weights may also be pickled as NumPy arrays or as numbers, or be constants in TorchScript's code.
    may_be_numbers = size > TAIL_BYTES and not (pickled and pickled.keys)
    has_others = (
        (pickled and pickled.has_arrays) or may_be_numbers or any(n.startswith("code/") for n in inner)
    )
    return {} if has_others else {"tensors": 0}


def _places(storage: str) -> tuple[str, str]:
    """PyTorch 1.4 had another folder for them."""
    return f"data/{storage}", f"tensors/{storage}"


def _files(tail: bytes) -> list[zipfile.ZipInfo] | None:
    """None if the index is longer than the tail, or cannot be read."""
    try:
        with zipfile.ZipFile(io.BytesIO(tail)) as archive:
            return [file for file in archive.infolist() if not stat.S_ISLNK(file.external_attr >> 16)]
    except (zipfile.BadZipFile, ValueError, NotImplementedError, OverflowError):
        return None


def _ends_zip(tail: bytes, end: int, start: int) -> bool:
    """Whether the index lies just before this end record, as that of a ZIP inside the ZIP does not."""
    if end + _END.size > len(tail):
        return False
    size, offset, comment = _END.unpack_from(tail, end)
    if end + _END.size + comment > len(tail):
        return False
    locator = end - _ZIP64_LOCATOR.size
    if locator >= 0 and tail.startswith(b"PK\x06\x07", locator):
        end = _ZIP64_LOCATOR.unpack_from(tail, locator)[0] - start
        if not 0 <= end <= locator - _ZIP64_END.size or not tail.startswith(b"PK\x06\x06", end):
            return False
        length, size, offset = _ZIP64_END.unpack_from(tail, end)
        if end + 12 + length != locator:
            return False
    # macOS writes large archives without ZIP64, and lets the offsets wrap around.
    return bool((offset + size - start - end) % 2**32 == 0)
