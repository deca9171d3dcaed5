"""MP4 and QuickTime video: whether every box and sample is there, and the first video track's figures."""

import struct
import sys
from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from provenance.common import limits
from provenance.store import Stream

from .ends import BEGINS_AGAIN, ENDS_IN_ZEROS, VIDEO_ZEROS, ends_in_zeros
from .reading import MalformedError, cut_short, quoted, take

_CONTAINERS = {"moov", "moov/mvex", "moof", "moof/traf", "moov/trak", "moov/trak/mdia"}
_CONTAINERS |= {"moov/trak/mdia/minf", "moov/trak/mdia/minf/stbl"}
_IMAGE_BRANDS = {b"mif1", b"mif2", b"msf1", b"miaf", b"heic", b"heix", b"avif", b"avis", b"crx "}
_TABLES = "moov/trak/mdia/minf/stbl/"
ONLY_A_HEADER = (
    "is an MP4 header with no frames: it is cut short, or it is the initialisation segment of a "
    "DASH or HLS stream, which counts only in a folder with a playlist and all the segments that this names"
)
ONLY_A_HEADER_OF_SOUND = ONLY_A_HEADER.replace("no frames", "no video track and no sound yet")


def is_movie(head: bytes) -> bool:
    """HEIC and AVIF images begin as an MP4 does. An animated AVIF is one."""
    starts = range(8, min(64, int.from_bytes(head[:4])), 4)
    return head[8:12] == b"avis" or _IMAGE_BRANDS.isdisjoint(head[start : start + 4] for start in starts)


def read(stream: Stream) -> dict[str, Any]:
    movie = _Movie(stream)
    movie.walk("", stream.size)
    return movie.facts() | ({"uncertainty": movie.doubt} if movie.doubt else {})


def _malformed(fault: str) -> MalformedError:
    return MalformedError(f"is a malformed MP4: {fault}")


def _numbers(layout: str, body: bytes, offset: int) -> tuple[int, ...]:
    return struct.unpack_from(">" + layout, body, offset)


def _by_version(body: bytes, short: tuple[str, int], long: tuple[str, int]) -> tuple[int, ...]:
    layout, offset = long if body[:1] == b"\1" else short
    return _numbers(layout, body, offset)


def _table(body: bytes, offset: int, count: int, code: str = "I") -> Sequence[int]:
    table = array(code)
    end = offset + count * table.itemsize
    if end > len(body):
        raise struct.error
    table.frombytes(memoryview(body)[offset:end])
    if sys.byteorder == "little":
        table.byteswap()
    return table


def _clock(body: bytes) -> tuple[int, int]:
    """The timescale and duration of an mvhd or mdhd. All ones means an unknown duration."""
    timescale, duration = _by_version(body, ("II", 12), ("IQ", 20))
    return timescale, 0 if duration in (2**32 - 1, 2**64 - 1) else duration


@dataclass
class _Track:
    is_video: bool = False
    timescale: int = 0
    duration: int = 0
    samples: int = 0
    codec: str | None = None
    width: int | None = None
    height: int | None = None
    # The sample tables, held only until the track's box ends.
    sample_size: int = 0
    sample_sizes: Sequence[int] = ()
    chunk_runs: Sequence[int] = ()
    chunk_offsets: Sequence[int] = ()

    def data_end(self) -> int:
        """Where the chunk that lies furthest into the file ends."""
        if not self.chunk_offsets:
            if self.samples:
                raise _malformed("a track has samples but does not say where they are")
            return 0
        offset = max(self.chunk_offsets)
        chunk = self.chunk_offsets.index(offset) + 1
        before = per_chunk = previous = 0
        for first, samples in zip(self.chunk_runs[::3], self.chunk_runs[1::3], strict=True):
            if first > chunk:
                break
            before += (first - previous) * per_chunk
            previous, per_chunk = first, samples
        if self.samples and not previous:
            error = _malformed("a track's index puts its samples in no chunk")
            error.is_newer = True
            raise error
        before += (chunk - previous) * per_chunk
        # Old QuickTime audio gives a nominal size of 1, which says nothing of the bytes.
        fixed = per_chunk * self.sample_size if self.sample_size > 1 else 0
        return offset + fixed + sum(self.sample_sizes[before : before + per_chunk])


class _Movie:
    """Gathers the boxes that matter in one pass, in whichever order they come."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self.doubt: str | None = None
        self._boxes = 0
        self._is_unstated = False
        self._seen: set[str] = set()
        self._timescale = self._duration = 0
        self._tracks: dict[int, _Track] = {}
        self._track = _Track()
        self._video: _Track | None = None
        self._track_defaults: dict[int, tuple[int, int]] = {}
        self._fragment_awaits_data = False
        self._fragment_start = self._base_offset = self._default_duration = self._default_size = 0

    def walk(self, parent: str, end: int) -> None:
        stream = self._stream
        while (start := stream.position) < end:
            if parent and end - start < 8:
                # QuickTime may end a container with four zero bytes.
                stream.skip(end - start)
                return
            kind, stop = self._box(parent, end)
            path = parent + kind
            if path in _CONTAINERS:
                self._enter(path, start)
                self.walk(path + "/", stop)
                if path == "moov/trak":
                    self._finish_track()
            elif path in _READERS:
                self._read(path, stop - stream.position)
            else:
                if path == "ftyp" and start:
                    self.doubt = BEGINS_AGAIN
                if path in ("mdat", "mfra"):
                    self._seen.add(path)
                if path == "mdat":
                    if self.doubt != BEGINS_AGAIN:
                        self.doubt = ENDS_IN_ZEROS if ends_in_zeros(stream, stop, VIDEO_ZEROS) else None
                    self._fragment_awaits_data = False
                stream.skip(stop - stream.position)

    def facts(self) -> dict[str, Any]:
        if "moov" not in self._seen:
            raise MalformedError("is an unfinished MP4: it has no index (moov box), so it cannot be played")
        if "moov/mvex" in self._seen and self._seen.isdisjoint(("moof", "mdat")):
            raise MalformedError(ONLY_A_HEADER if self._video else ONLY_A_HEADER_OF_SOUND)
        if "mdat" not in self._seen or self._fragment_awaits_data:
            raise MalformedError("is cut short: an index has no media data (mdat box) after it")
        if not any(track.samples for track in self._tracks.values()):
            raise MalformedError("is an MP4 with no frames")
        video = self._video or _Track()
        timescale, duration = self._timescale, self._duration
        if "moof" in self._seen:
            timescale, duration = video.timescale, video.duration
        facts: dict[str, Any] = {
            "seconds": duration / timescale if duration and timescale else None,
            "width": video.width,
            "height": video.height,
            "frames": video.samples,
            "codec": video.codec,
        }
        if self._is_unstated:
            facts["uncertainty"] = (
                "it does not state the length of its media, as when its recorder is stopped"
            )
        # An mvex box announces fragments, so it shows a file that ends before the first of them.
        if self._seen & {"moov/mvex", "moof"} and "mfra" not in self._seen:
            facts["uncertainty"] = "it is in fragments, and nothing marks the last"
        return facts

    def _box(self, parent: str, end: int) -> tuple[str, int]:
        """The next box's type, and where it ends."""
        self._boxes += 1
        if self._boxes > limits.MP4_BOXES:
            raise _malformed(f"it has more than {limits.MP4_BOXES:,} boxes")
        start = self._stream.position
        header = take(self._stream, 8, "an MP4 box")
        size, kind = int.from_bytes(header[:4]), header[4:].decode("latin-1")
        if size == 1:
            size = int.from_bytes(take(self._stream, 8, "an MP4 box"))
        elif size == 0:
            size = end - start
            self._is_unstated |= kind == "mdat"
        if not parent and start + size > end:
            raise cut_short(f"its {quoted(kind)} box", start + size, end)
        if not self._stream.position <= start + size <= end:
            raise _malformed(f"the {quoted(kind)} box at byte {start:,} has an impossible size")
        if parent and not any(header) and end - start > len(header):
            error = MalformedError(f"is damaged: its index is zeros from byte {start:,}")
            error.is_newer = True
            raise error
        if not parent and not kind.isprintable():
            raise _malformed(f"what follows byte {start:,} is not a box")
        return kind, start + size

    def _enter(self, path: str, start: int) -> None:
        if path == "moov" and path in self._seen:
            raise _malformed("it has two indexes (moov boxes)")
        self._seen.add(path)
        if path in ("moov/trak", "moof/traf"):
            self._track = _Track()
        elif path == "moof":
            self._fragment_start, self._fragment_awaits_data = start, True

    def _read(self, path: str, size: int) -> None:
        if size > limits.MP4_TABLE_BYTES:
            raise _malformed(f"its {path[-4:]} box is larger than {limits.MP4_TABLE_BYTES // limits.MIB} MiB")
        try:
            _READERS[path](self, take(self._stream, size, "an MP4 box"))
        except struct.error:
            raise _malformed(f"its {path[-4:]} box is too short for what it declares") from None
        if max(len(self._tracks), len(self._track_defaults)) > limits.MP4_TRACKS:
            raise _malformed(f"it has more than {limits.MP4_TRACKS:,} tracks")

    def _require_data(self, end: int) -> None:
        if end > self._stream.size:
            raise cut_short("the media that it indexes", end, self._stream.size)

    def _finish_track(self) -> None:
        track = self._track
        self._require_data(track.data_end())
        track.sample_sizes = track.chunk_runs = track.chunk_offsets = ()
        if not track.samples:
            track.duration = 0  # Its fragments will add theirs.
        if track.is_video and not self._video:
            self._video = track

    def mvhd(self, body: bytes) -> None:
        self._timescale, self._duration = _clock(body)

    def tkhd(self, body: bytes) -> None:
        self._tracks[_by_version(body, ("I", 12), ("I", 20))[0]] = self._track

    def mdhd(self, body: bytes) -> None:
        self._track.timescale, self._track.duration = _clock(body)

    def hdlr(self, body: bytes) -> None:
        self._track.is_video = body[8:12] in (b"vide", b"pict")

    def stsd(self, body: bytes) -> None:
        if len(body) >= 44:
            self._track.codec = body[12:16].decode("latin-1")
            self._track.width, self._track.height = _numbers("HH", body, 40)

    def stsz(self, body: bytes) -> None:
        track = self._track
        track.sample_size, track.samples = _numbers("II", body, 4)
        if not track.sample_size:
            track.sample_sizes = _table(body, 12, track.samples)

    def stz2(self, body: bytes) -> None:
        (self._track.samples,) = _numbers("I", body, 8)

    def stsc(self, body: bytes) -> None:
        self._track.chunk_runs = _table(body, 8, 3 * _numbers("I", body, 4)[0])

    def stco(self, body: bytes) -> None:
        self._track.chunk_offsets = _table(body, 8, _numbers("I", body, 4)[0])

    def co64(self, body: bytes) -> None:
        self._track.chunk_offsets = _table(body, 8, _numbers("I", body, 4)[0], "Q")

    def trex(self, body: bytes) -> None:
        track, _, duration, size = _numbers("IIII", body, 4)
        self._track_defaults[track] = duration, size

    def tfhd(self, body: bytes) -> None:
        flags, track = _numbers("II", body, 0)
        if track not in self._tracks:
            raise _malformed(f"a fragment belongs to track {track}, which its index does not list")
        self._track = self._tracks[track]
        duration, size = self._track_defaults.get(track, (0, 0))
        values = {0x1: self._fragment_start, 0x2: 0, 0x8: duration, 0x10: size}
        offset = 8
        for flag, layout in ((0x1, "Q"), (0x2, "I"), (0x8, "I"), (0x10, "I")):
            if flags & flag:
                (values[flag],) = _numbers(layout, body, offset)
                offset += struct.calcsize(layout)
        self._base_offset, _, self._default_duration, self._default_size = values.values()

    def trun(self, body: bytes) -> None:
        flags, count = _numbers("II", body, 0)
        data_offset = _numbers("i", body, 8)[0] if flags & 0x1 else 0
        columns = (flags & 0xF00).bit_count()
        rows = _table(body, 8 + 4 * (flags & 0x5).bit_count(), count * columns)
        has_durations, has_sizes = bool(flags & 0x100), bool(flags & 0x200)
        size = sum(rows[int(has_durations) :: columns]) if has_sizes else count * self._default_size
        self._require_data(self._base_offset + data_offset + size)
        self._track.samples += count
        self._track.duration += sum(rows[::columns]) if has_durations else count * self._default_duration

    def sidx(self, body: bytes) -> None:
        """A segment index is the one thing that shows a cut between two fragments."""
        gap, count = _by_version(body, ("I2xH", 16), ("Q2xH", 20))
        references = _table(body, 32 if body[0] == 1 else 24, 3 * count)
        self._require_data(self._stream.position + gap + sum(size & 0x7FFFFFFF for size in references[::3]))


_READERS: dict[str, Callable[[_Movie, bytes], None]] = {
    "moov/mvhd": _Movie.mvhd,
    "moov/mvex/trex": _Movie.trex,
    "moov/trak/tkhd": _Movie.tkhd,
    "moov/trak/mdia/mdhd": _Movie.mdhd,
    "moov/trak/mdia/hdlr": _Movie.hdlr,
    _TABLES + "stsd": _Movie.stsd,
    _TABLES + "stsz": _Movie.stsz,
    _TABLES + "stz2": _Movie.stz2,
    _TABLES + "stsc": _Movie.stsc,
    _TABLES + "stco": _Movie.stco,
    _TABLES + "co64": _Movie.co64,
    "moof/traf/tfhd": _Movie.tfhd,
    "moof/traf/trun": _Movie.trun,
    "sidx": _Movie.sidx,
}
