"""The files that the manifest of a DASH stream names."""

import re
from collections.abc import Iterator
from itertools import islice
from xml.etree import ElementTree

from provenance.common import limits


def dash_names(manifest: bytes) -> tuple[str, ...]:
    """Nothing, unless it is of a finished stream, and names its files in one of the ways that ffmpeg does."""
    try:
        root = ElementTree.fromstring(manifest)
        is_plain = root.get("type") != "dynamic" and root.find(".//{*}BaseURL") is None
        names = tuple(islice(_names(root), limits.SHARDS)) if is_plain else ()
    except (ElementTree.ParseError, LookupError, ValueError, ArithmeticError):
        return ()
    return () if any("$" in name for name in names) else names


def _names(root: ElementTree.Element) -> Iterator[str]:
    for track in root.iterfind(".//{*}Representation"):
        yield from (
            part.get("sourceURL") or part.attrib["media"] for part in track.iterfind("{*}SegmentList/*")
        )
        for template in track.iterfind("{*}SegmentTemplate"):
            texts = (track.attrib["id"], template.attrib["initialization"], template.attrib["media"])
            name, *patterns = (text[: limits.NAME_CHARACTERS] for text in texts)
            start, media = (pattern.replace("$RepresentationID$", name, 2) for pattern in patterns)
            yield start
            first = int(template.get("startNumber", 1))
            before, width, after = re.split(r"\$Number(?:%0(\d\d?)d)?\$", media)
            count = sum(1 + int(run.get("r", 0)) for run in template.iterfind("{*}SegmentTimeline/{*}S"))
            if not count:
                raise LookupError  # Only a timeline says how many segments there are.
            yield from (f"{before}{first + n:0{width or 1}}{after}" for n in range(count))
