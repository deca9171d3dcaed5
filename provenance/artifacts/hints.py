"""Content that only hints at its format. It stays `other`, and can only keep the promise of its name."""

import re
from collections.abc import Callable
from dataclasses import replace
from xml.parsers import expat

from provenance.common import limits
from provenance.store import Stream

from . import stand_ins
from .checksum_lists import listed_in
from .ends import lacks, last_bytes
from .inspection import Inspection
from .listed import Listed
from .reading import MalformedError, require, take
from .signatures import HEAD_BYTES
from .varints import varint

_MSGPACK, _BOX, _JPEG, _AVRO = "a msgpack value", "an MP4 box", "a JPEG's header", "Avro's header"
# From 0xc0 on: the bytes of a value's length, and the bytes that it has besides.
_LENGTH_BYTES = (0, 0, 0, 0, 1, 2, 4, 1, 2, 4, *[0] * 15, 1, 2, 4, 2, 4, 2, 4)
_FIXED_BYTES = (*[0] * 7, 1, 1, 1, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8, 2, 3, 5, 9, 17, *[0] * 7)
_ARRAYS, _MAPS = (*range(0x90, 0xA0), 0xDC, 0xDD), (*range(0x80, 0x90), 0xDE, 0xDF)
# The declaration, comments and the like, then a root that is not empty. Browsers forgive a page its end.
_XML = rb"(?:\xef\xbb\xbf)?(?=<\?xml|<PMML )(?:(?:<!--.*?-->|<[?!](?!--)[^<>]*>)\s*)*+"
_XML += rb"<(?!(?i:html))([\w:.\x80-\xff-]++)(?=[^<]*>)(?![^<]*/>)"
_PROLOG_BYTES = 64 << 10  # A licence may come before the root.
_LIST_BYTES = 1 << 20
_CONSTANT = re.compile(rb' offset="(\d{1,20})"(?: shape="[^"]{0,99}")? size="(\d{1,20})"')
_LAYER = re.compile(r'/vnd\.ollama\.image\.(\w+)",\s*"digest":\s*"sha256:([0-9a-f]{64})"')
_SEGMENT_NAME = re.compile(
    rb"(?!file )(?=[^\n]{0,255}\d.*\.)[^\0-\x1f#,|*]{1,300}"
    rb"\.(?i:mp4|m4v|mov|mkv|webm|avi|flv|ogv|ts)(?=\r?\n)"
)
_SEGMENT_ROW = re.compile(r"(?m)^([^,\n]+),(\d+\.\d{6}),\d+\.\d{6}\r?$")
_COLUMN = rb'"?[A-Za-z_\x80-\xff][\w./@%()\x80-\xff-]*+(?: [\w()%]++){0,2}"?'
# Nothing but the names of columns. pandas gives its index none.
_HEADER = rb'(?!.{%d})(?:\xef\xbb\xbf)?(?:%s|"")?(?:[,;\t] ?%s)++\s*\Z' % (HEAD_BYTES, _COLUMN, _COLUMN)


def hinted(head: bytes, stream: Stream, looks_like: str | None) -> Inspection | None:
    """None if it hints at nothing, and then no byte has been consumed."""
    found = Inspection("other", looks_like=looks_like)
    if (
        looks_like == stand_ins.CHECKSUMS
        or head.startswith((b"#EXTM3U", b"ffconcat "))
        or b"<MPD" in head[:100]
    ):
        found = replace(found, lists=listed_in(stream))
    head = stream.peek(_PROLOG_BYTES) if b"<?xml" in head[:8] else head
    for name, opening, follow in _COMPILED:
        if begun := opening.match(head):
            try:
                lists = follow and follow(stream, begun)
            except MalformedError as error:
                return replace(found, hint=name, cut=str(error), is_newer=True)
            return replace(found, hint=name, lists=lists or found.lists)
    return found if found.lists else None


def _require_mark(stream: Stream, mark: bytes, what: str) -> None:
    """Anywhere, since anything may follow it."""
    piece = b""
    for chunk in stream.chunks():
        if mark in (piece := piece[-len(mark) :] + chunk):
            return
    raise lacks(what)


def _follow_xml(stream: Stream, root: bytes) -> None:
    """Its own tools may read XML that is not well formed. That, and large XML, needs only its closing tag."""
    parser, mark, piece = expat.ParserCreate(), b"</" + root, b""
    parser.DefaultHandler = None  # With this set, no entity is expanded.
    is_parsed, has_mark = stream.size <= limits.PARSED_XML_BYTES, False
    for chunk in stream.chunks():
        has_mark |= mark in (piece := piece[-len(mark) :] + chunk)
        is_parsed = is_parsed and _parses(parser, chunk)
    if not (_parses(parser, b"", is_last=True) if is_parsed and has_mark else has_mark):
        raise lacks("its XML's closing tag")


def _parses(parser: expat.XMLParserType, chunk: bytes, *, is_last: bool = False) -> bool:
    try:
        return bool(parser.Parse(chunk, is_last))
    except (expat.ExpatError, LookupError, ValueError):  # The last two are for its encoding.
        return False


def _follow_jpeg(stream: Stream) -> None:
    """A thumbnail in its header has an end mark of its own."""
    stream.skip(2)
    for _ in range(limits.CONTAINER_PARTS):
        if not re.match(rb"\xff[\xc0-\xcf\xdb-\xfe]", stream.peek(2)):
            break
        require(stream, size := max(0, int.from_bytes(take(stream, 4, _JPEG)[2:]) - 2), _JPEG)
        stream.skip(size)
    _require_mark(stream, b"\xff\xd9", "a JPEG's end mark")


def _follow_avro(stream: Stream) -> None:
    """The header is a map and then a mark, which also ends each block of records."""

    def number() -> int:
        try:
            return varint(lambda count: take(stream, count, _AVRO))
        except ValueError:
            raise MalformedError(f"is damaged: {_AVRO} cannot be read") from None

    stream.skip(4)
    pairs = number()
    if pairs % 2 or pairs > 2 * limits.CONTAINER_PARTS:  # A map in another layout is not followed.
        return
    for _ in range(pairs):  # Avro doubles its numbers, so these are the keys and the values.
        require(stream, size := number() // 2, _AVRO)
        stream.skip(size)
    if number() == 0 and take(stream, 16, _AVRO) != (end := last_bytes(stream, 16)) and end:
        raise lacks("Avro's mark")


def _follow_orc(stream: Stream) -> None:
    if b"\x82\xf4\x03\x03ORC" not in last_bytes(stream, 256):
        raise lacks("ORC's postscript")


def _follow_openvino(stream: Stream) -> tuple[Listed]:
    """Each constant says where it lies in the file of weights."""
    piece, end, is_closed = b"", 0, False
    for chunk in stream.chunks():
        piece = piece[-200:] + chunk
        end = max([end, *(int(offset) + int(size) for offset, size in _CONSTANT.findall(piece))])
        is_closed |= b"</net" in piece
    if not is_closed:
        raise lacks("its XML's closing tag")
    return (Listed("", size=end),)


def _ollama_layers(stream: Stream) -> tuple[Listed, ...]:
    layers = _LAYER.findall(stream.peek(_PROLOG_BYTES).decode(errors="replace"))
    return tuple(Listed(name, digest) for name, digest in layers)


def _segments(stream: Stream) -> tuple[Listed, ...]:
    rows = _SEGMENT_ROW.findall(stream.peek(_LIST_BYTES).decode(errors="replace"))
    names, starts = [name for name, _ in rows], [float(start) for _, start in rows]
    # In a table of events, a video has several rows, or each has its own time.
    is_one_stream = len(set(names)) == len(names) and starts == sorted(set(starts))
    return tuple(map(Listed, names)) if is_one_stream else ()


def _segment_names(stream: Stream) -> tuple[Listed, ...]:
    lines = [line + b"\n" for line in stream.peek(_LIST_BYTES).splitlines() if line.strip()]
    names = [found[0].decode(errors="replace") for found in map(_SEGMENT_NAME.match, lines) if found]
    is_one_series = len(names) == len(lines) and len({re.sub(r"\d+", "0", name) for name in names}) == 1
    return tuple(map(Listed, names)) if is_one_series else ()


def _follow_xgboost(stream: Stream) -> None:
    """It sorts its keys, so the version comes last."""
    if not re.search(rb"\x07version\[.{6,40}\}[\0\s]*\Z", last_bytes(stream), re.DOTALL):
        raise lacks("XGBoost's version")


def _follow_msgpack(stream: Stream) -> None:
    awaited = 1
    for _ in range(limits.CONTAINER_PARTS):
        kind = take(stream, 1, _MSGPACK)[0]
        count = kind % 32 if 0xA0 <= kind < 0xC0 else kind % 16 if 0x80 <= kind < 0xA0 else 0
        if 0xC0 <= kind < 0xE0:
            count = int.from_bytes(take(stream, _LENGTH_BYTES[kind % 32], _MSGPACK)) + _FIXED_BYTES[kind % 32]
        if kind in _ARRAYS or kind in _MAPS:
            awaited += count * (2 if kind in _MAPS else 1)
        else:
            require(stream, count, _MSGPACK)
            stream.skip(count)
        if not (awaited := awaited - 1):
            return


def _follow_segment(stream: Stream) -> None:
    awaits_media = True
    for _ in range(limits.CONTAINER_PARTS):
        if stream.position == stream.size and not awaits_media:
            return
        header = take(stream, 8, _BOX)
        if (size := int.from_bytes(header[:4]) - 8) < 0:
            raise MalformedError(
                f"is damaged: no MP4 box of a segment begins at byte {stream.position - 8:,}"
            )
        require(stream, size, _BOX)
        stream.skip(size)
        awaits_media = header[4:] == b"moof" or (awaits_media and header[4:] != b"mdat")


# How each begins, and what raises MalformedError if it is cut. No name is one of `FILE_TYPES`.
_HINTS: dict[str, tuple[bytes, Callable[[Stream, re.Match[bytes]], tuple[Listed, ...] | None] | None]] = {
    "png": (
        rb"\x89PNG\r\n\x1a\n",
        lambda stream, _: _require_mark(stream, b"IEND\xaeB`\x82", "a PNG's end mark"),
    ),
    "openvino": (rb"<\?xml[^>]*>\s*<net [^<]*<layers>", lambda stream, _: _follow_openvino(stream)),
    "xml": (_XML, lambda stream, begun: _follow_xml(stream, begun[1])),
    "jpeg": (rb"\xff\xd8\xff[\xc0-\xfe]", lambda stream, _: _follow_jpeg(stream)),
    "avro": (rb"Obj\x01", lambda stream, _: _follow_avro(stream)),
    "orc": (rb"ORC(?=.{0,40}[\0-\x08])", lambda stream, _: _follow_orc(stream)),
    "lightgbm": (
        rb"tree\r?\nversion=v[3-9]",
        lambda stream, _: _require_mark(stream, b"end of trees", "its last tree"),
    ),
    "xgboost": (rb"\{L\0{7}(?:\x07learner|\x06Config)\{", lambda stream, _: _follow_xgboost(stream)),
    # A map, and soon an array: its extension type, its shape and the name of its dtype.
    "flax": (
        rb"(?:[\x81-\x8f]|\xde..)[\xa1-\xbf\xd9].*?\x01\x93[\x90-\x98].{0,40}?(?:float|int)\d\d?[\xc4-\xc6]",
        lambda stream, _: _follow_msgpack(stream),
    ),
    "segment": (rb"\0\0..(?:styp|sidx|moof)", lambda stream, _: _follow_segment(stream)),
    "ollama": (rb'\{\s*"schemaVersion".*/vnd\.ollama\.', lambda stream, _: _ollama_layers(stream)),
    # The two lists of ffmpeg's segment muxer.
    "segment_names": (_SEGMENT_NAME.pattern, lambda stream, _: _segment_names(stream)),
    "segment_list": (rb'[^,"\n]+\.\w{2,4},\d+\.\d{6},\d+\.\d{6}\r?\n', lambda stream, _: _segments(stream)),
    "checkpoint_state": (
        rb'model_checkpoint_path: "([^"\n]+)"',
        lambda _, begun: (Listed(re.split(r"[/\\]", begun[1].decode(errors="replace"))[-1]),),
    ),
    "m4v": (rb"\0\0\x01\xb0.\0\0\x01.*\0\0\x01\xb6", None),
    # Protocols 2 to 5, a list or dictionary of protocol 1, or the zlib of joblib.
    "pickle_protocol": (rb"\x80[\2-\5]|[\]}]q\0|x[\x01^\x9c\xda](?=.{0,40}[\x80-\xff])", None),
    "header": (_HEADER, None),
}
_COMPILED = [(name, re.compile(opening, re.DOTALL), follow) for name, (opening, follow) in _HINTS.items()]
