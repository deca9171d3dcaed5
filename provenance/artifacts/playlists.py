"""The files that the playlist of an HLS stream, or the manifest of a DASH stream, names."""

import posixpath
import re
from collections.abc import Iterator
from itertools import islice
from xml.etree import ElementTree

from provenance.common import limits

from .listed import Listed

_SEGMENT = re.compile(r'(#EXT-X-MAP:URI=")?(?!#)([^?"]+)(?:[?"].*)?')
_RANGE = re.compile(r"#EXT-X-BYTERANGE:(\d{1,20})(?:@(\d{1,20}))?")


def hls_files(lines: list[str]) -> tuple[Listed, ...]:
    tags = dict(line.strip().partition(":")[::2] for line in lines if line.startswith("#EXT-X-"))
    # A list of whole videos, or of other playlists, has no end mark.
    is_open = "#EXT-X-TARGETDURATION" in tags and "#EXT-X-ENDLIST" not in tags
    # One with a type never drops a segment, whatever number it counts from.
    first = "" if "#EXT-X-PLAYLIST-TYPE" in tags else tags.get("#EXT-X-MEDIA-SEQUENCE", "")[:20]
    follows, end, size = int(first) if first.isdecimal() else 0, 0, 0
    files = []
    for line in lines:
        if span := _RANGE.match(line):
            length, start = int(span[1]), int(span[2] or end)
            # With -hls_segment_size, ffmpeg gives the last range the length of the whole file.
            follows, end, size = 0, start + length, length if length > start else start + length
        elif found := _SEGMENT.fullmatch(line):
            name = posixpath.basename(found[2]) if re.match(r"/|\w+:", found[2]) else found[2]
            files.append(Listed(name) if found[1] else Listed(name, "", size, follows, is_open))
            follows, size = follows if found[1] else 0, 0
    return tuple(files)


def dash_files(manifest: bytes) -> tuple[Listed, ...]:
    """Nothing, unless it names its files in one of the ways that ffmpeg does."""
    try:
        root = ElementTree.fromstring(manifest)
        is_plain = root.findall(".//{*}BaseURL") == root.findall(".//{*}Representation/{*}BaseURL")
        files = tuple(islice(_files(root), limits.SHARDS)) if is_plain else ()
    except (ElementTree.ParseError, LookupError, ValueError, ArithmeticError):
        return ()
    files = tuple(file._replace(is_open=root.get("type") == "dynamic") for file in files)
    return () if any("$" in file.name for file in files) else files


def _files(root: ElementTree.Element) -> Iterator[Listed]:
    for track in root.iterfind(".//{*}Representation"):
        if (whole := track.findtext("{*}BaseURL")) is not None:
            if whole.endswith("/") or track.find("{*}SegmentTemplate") is not None:
                raise LookupError
            spans = (part.get("mediaRange", "-0") for part in track.iterfind("{*}SegmentList/*"))
            yield Listed(whole, size=max((int(span.partition("-")[2]) + 1 for span in spans), default=0))
            continue
        for segments in track.iterfind("{*}SegmentList"):
            follows = int(segments.get("startNumber", 1)) - 1
            yield from (Listed(part.attrib["sourceURL"]) for part in segments.iterfind("{*}Initialization"))
            for n, part in enumerate(segments.iterfind("{*}SegmentURL")):
                yield Listed(part.attrib["media"], follows=0 if n else follows)
        for template in track.iterfind("{*}SegmentTemplate"):
            texts = (track.attrib["id"], template.attrib["initialization"], template.attrib["media"])
            name, *patterns = (text[: limits.NAME_CHARACTERS] for text in texts)
            start, media = (pattern.replace("$RepresentationID$", name, 2) for pattern in patterns)
            yield Listed(start)
            first = int(template.get("startNumber", 1))
            before, width, after = re.split(r"\$Number(?:%0(\d\d?)d)?\$", media)
            count = sum(1 + int(run.get("r", 0)) for run in template.iterfind("{*}SegmentTimeline/{*}S"))
            if not count:
                raise LookupError  # Only a timeline says how many segments there are.
            for n in range(count):
                yield Listed(f"{before}{first + n:0{width or 1}}{after}", follows=0 if n else first - 1)
