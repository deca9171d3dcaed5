"""tar and compressed streams, which must be followed from the start to find their end."""

import posixpath
import re
import tarfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from provenance.common import limits
from provenance.common.compression import CompressionError, gunzip, unxz, unzlib, zstd_blocks
from provenance.store import Stream

from .ends import ENDS_IN_ZEROS, lacks
from .hub_cache import as_snapshots
from .inside import Look, Member, Seen
from .reading import TOO_MANY_PARTS, MalformedError, require, take
from .signatures import format_of

_BLOCK = tarfile.BLOCKSIZE
_MOST_PADDING = tarfile.RECORDSIZE + _BLOCK
_MEMBER = "a tar member"
_PAX_SIZE = re.compile(rb"(?:^|\n)\d+ size=(\d{1,19})\n")
_PAX_PATH = re.compile(rb"(?:^|\n)\d+ path=(.+)\n")
_PAX_ODD = re.compile(rb"(?:^|\n)\d+ (?:GNU\.sparse\.|linkpath=)")
_PAX_BYTES = 1 << 16
_EXTENSIONS = (tarfile.XHDTYPE, tarfile.GNUTYPE_LONGNAME)
_ODD_TYPES = (tarfile.GNUTYPE_SPARSE, tarfile.GNUTYPE_LONGLINK)
_WITHOUT_DATA = (tarfile.LNKTYPE, tarfile.SYMTYPE, tarfile.DIRTYPE)
# Where the header of a sparse file, and each block that continues it, says that another follows.
_SPARSE_CONTINUES, _EXTENSION_CONTINUES = 482, 504
_LARGE_FILE = re.compile(
    r".*\.(?:gguf|safetensors|bin|pth?|ckpt|onnx|h5|msgpack|ot|tflite|pkl|joblib|mp4|mov|webm|mkv|avi"
    r"|caffemodel|keras|npz|pb|hdf5|data-\d+-of-\d+|onnx[._]data|pdi?params|distcp|ggml|weights|nemo|pt2|mlmodel"
    r"|zip|tar|m4v|flv|ogv|wmv|mpe?g)"
)
# For files of 1 kB to 1 TB, with either line ending.
_POINTER_BYTES, _NPY_HEADER_BYTES = range(129, 141), 128
# None, or a tuple, list or dict with nothing in it.
EMPTY_PICKLE = re.compile(
    rb"\x80.(?:\x95.{8})?(?:[N)}\]]|.{1,2}collections.{1,4}OrderedDict.{1,3}\)R)(?:\x94|q.)?\.", re.DOTALL
)
_TOO_LARGE = "it is {}, and too large to unpack on every check"
_LZ4_FRAME, _LZ4_MAGIC = "an LZ4 frame", b"\x04\x22\x4d\x18"
_LZ4_DICTIONARY, _LZ4_SUM, _LZ4_SIZE, _LZ4_BLOCK_SUMS = 1, 4, 8, 16


def has_content(name: str, size: int, is_among_large: bool = False) -> bool:
    """Whether an archive's member may be more than a Git LFS pointer, an error, or an empty array."""
    is_tiny = size in _POINTER_BYTES or (is_among_large and size < _POINTER_BYTES.start)
    if is_tiny and _LARGE_FILE.fullmatch(name.lower()):
        return False
    return size > 0 and not (name.endswith(".npy") and size == _NPY_HEADER_BYTES)


def read_tar(stream: Stream, look: Look | None = None) -> dict[str, Any]:
    """tarfile's own reader takes a cut between two members for the end."""
    extension = b""
    names: list[str] = []
    links: dict[str, str] = {}
    inside: dict[str, Seen] = {}
    is_zeroed = is_odd = False
    for _ in range(limits.CONTAINER_PARTS):
        block = take(stream, _BLOCK, "its next tar header or end mark")
        if not any(block):
            # Zeros read as the end mark, wherever they begin.
            is_zeroed |= len(stream.peek(_MOST_PADDING + 1)) > _MOST_PADDING
            held = set(map(posixpath.normpath, names))
            names += [link for link, target in links.items() if target in held and link not in held]
            members = as_snapshots(names) if len(names) <= limits.LISTED_MEMBERS else None
            inside |= {link: inside[target] for link, target in links.items() if target in inside}
            is_read = look and members is not None and not is_odd and len(inside) <= limits.LISTED_MEMBERS
            facts = {"members": members, "inside": inside if is_read else None}
            return facts | ({"uncertainty": ENDS_IN_ZEROS} if is_zeroed else {})
        try:
            member = tarfile.TarInfo.frombuf(block, "utf-8", "replace")
        except tarfile.HeaderError:
            member = None
        if member is None or member.size < 0:
            raise MalformedError(f"is damaged: byte {stream.position - _BLOCK:,} begins no tar header")
        continues = member.type == tarfile.GNUTYPE_SPARSE and block[_SPARSE_CONTINUES]
        while continues:
            continues = take(stream, _BLOCK, _MEMBER)[_EXTENSION_CONTINUES]
        pax_size = _PAX_SIZE.search(extension)
        size = 0 if member.type in _WITHOUT_DATA else int(pax_size[1]) if pax_size else member.size
        if len(names) <= limits.LISTED_MEMBERS:
            long_name = _PAX_PATH.search(extension)
            name = long_name[1][-_BLOCK:].decode(errors="replace") if long_name else member.name
            names += [name] if member.islnk() or (member.isreg() and has_content(name, size)) else []
            if (member.issym() or member.islnk()) and len(links) <= limits.LISTED_MEMBERS:
                start = posixpath.dirname(name) if member.issym() else ""
                links[name] = posixpath.normpath(posixpath.join(start, member.linkname))
        # A sparse file is not stored as it reads, and a long target is not in its link's header.
        is_odd |= member.type in _ODD_TYPES or bool(_PAX_ODD.search(extension))
        extension = stream.peek(min(size, _PAX_BYTES)) if member.type in _EXTENSIONS else b""
        if member.type == tarfile.GNUTYPE_LONGNAME:
            extension = b"0 path=%s\n" % extension.rstrip(b"\0").replace(b"\n", b" ")
        require(stream, size, _MEMBER)
        end = stream.position + size
        content = Member(stream, size)
        if look and member.isreg() and not is_odd and len(inside) <= limits.LISTED_MEMBERS:
            inside[posixpath.normpath(name)] = look(name, content)
        is_zeroed = content.ends_in_zeros()
        stream.skip(end + -size % _BLOCK - stream.position)
    return {"uncertainty": TOO_MANY_PARTS}


def read_gzip(stream: Stream) -> dict[str, Any]:
    return _unpack_to_end(stream, "gzip", gunzip)


def is_joblib(head: bytes) -> bool:
    """Text and raw weights may begin with zlib's two bytes too, so it takes a pickle inside."""
    if head.startswith(b"ZF"):
        return True
    try:
        return re.match(rb"\x80[\2-\5]", zlib.decompressobj().decompress(head, 2)) is not None
    except zlib.error:
        return False


def read_joblib(stream: Stream) -> dict[str, Any]:
    # Before version 0.10, a length in hex came first.
    stream.skip(stream.peek(23).index(b"x", 4) if stream.peek(2) == b"ZF" else 0)
    return _unpack_to_end(stream, "zlib", unzlib)


def read_lzma(stream: Stream) -> dict[str, Any]:
    if stream.size > limits.LISTED_ARCHIVE_BYTES:
        return {"uncertainty": _TOO_LARGE.format("LZMA")}
    return _unpack_to_end(stream, "LZMA", lambda chunks: unxz(chunks, "lzma"), limits.LISTED_UNPACKED_BYTES)


def _unpack_to_end(
    stream: Stream, name: str, unpack: Callable[[Iterable[bytes]], Iterator[bytes]], most: int = 0
) -> dict[str, Any]:
    """Only unpacking finds the end, and that is several times slower than hashing."""
    most = most or limits.INFLATED_BYTES + limits.INFLATED_RATIO * stream.size
    expanded, head, last = 0, b"", b""
    for piece in _explained(unpack(stream.chunks())):
        expanded, head, last = expanded + len(piece), head or piece, piece or last
        if expanded > most:
            return {"uncertainty": _TOO_LARGE.format(name)}
    # joblib closes its stream even when pickling fails.
    if name != "gzip" and format_of(head) == "pickle" and not last.endswith(b"."):
        raise lacks("a pickle's STOP")
    # The glance at a gzip sees this too, and must have the last word, since it is taken on every reading.
    return {"tensors": 0} if name != "gzip" and EMPTY_PICKLE.fullmatch(head) else {}


def read_zstd(stream: Stream) -> dict[str, Any]:
    for count, _ in enumerate(_explained(zstd_blocks(stream))):
        # Zeros read as empty blocks, without end.
        if count > limits.CONTAINER_PARTS + stream.position // 16:
            raise MalformedError("is cut short or damaged: it has a flood of empty zstd blocks")
    return {}


def read_lz4(stream: Stream) -> dict[str, Any]:
    """Steps over the blocks of each frame. A size of 0 ends the frame."""
    if stream.peek(4) != _LZ4_MAGIC:
        return {"uncertainty": "LZ4's legacy format has no end mark"}
    flags = None
    for _ in range(limits.CONTAINER_PARTS):
        if flags is None:
            if stream.peek(4) != _LZ4_MAGIC:
                return {"uncertainty": "other data follows its LZ4 frame"} if stream.peek(1) else {}
            flags = take(stream, 7, _LZ4_FRAME)[4]
            take(stream, 8 * bool(flags & _LZ4_SIZE) + 4 * bool(flags & _LZ4_DICTIONARY), _LZ4_FRAME)
        if size := int.from_bytes(take(stream, 4, _LZ4_FRAME), "little"):
            # The highest bit marks a block that is not compressed.
            size = size % 2**31 + 4 * bool(flags & _LZ4_BLOCK_SUMS)
        else:
            size, flags = 4 * bool(flags & _LZ4_SUM), None
        require(stream, size, _LZ4_FRAME)
        stream.skip(size)
    return {"uncertainty": TOO_MANY_PARTS}


def _explained(pieces: Iterator[bytes]) -> Iterator[bytes]:
    try:
        yield from pieces
    except CompressionError as error:
        raise MalformedError(f"cannot be decompressed: {error}") from None
