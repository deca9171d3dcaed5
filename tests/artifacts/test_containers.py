"""Files that the real tools wrote are whole, and no cut of one passes in silence."""

import bz2
import gzip
import io
import lzma
import pickle
import shutil
import struct
import subprocess
import sys
import tarfile
import zipfile
from collections import Counter

import numpy
import pytest
import zstandard
from artifact_files import inspected, jsonl_bytes, raw_gguf, tar_bytes, written
from support import PROJECT, noise

from provenance.artifacts import Request, inspect
from provenance.common import limits
from provenance.store import Stream

LINES = jsonl_bytes([{"n": 1}, {"n": 2}])
COMPRESS = {"gzip": gzip.compress, "zstd": zstandard.compress, "xz": lzma.compress, "bzip2": bz2.compress}


def glanced(data):
    return inspect(Stream.of(data), Request(inflate=True))


def cuts(data, first=32):
    """Past the signature, at every offset of a small file and near the end of any."""
    ends = {*range(first, len(data), 1 + len(data) // 700), *range(max(first, len(data) - 64), len(data))}
    return [glanced(data[:end]) for end in ends]


@pytest.mark.parametrize(
    ("name", "format"),
    [
        *(("video.webm", "matroska"), ("video.mkv", "matroska"), ("video.avi", "avi"), ("video.gif", "gif")),
        *(("zipped.pt", "zip"), *((f"legacy_{n}.pt", "pytorch") for n in (1, 2, 4))),
        *(("inline.onnx", "onnx"), ("external.onnx", "onnx"), ("array.npy", "npy"), ("arrays.npz", "zip")),
        *(("old.h5", "hdf5"), ("new.h5", "hdf5"), ("table.parquet", "parquet"), ("table.arrow", "arrow")),
        *(("lz4.joblib", "lz4"), ("variable.pb", "saved_model"), ("bundle.index", "tensor_bundle")),
    ],
)
def test_every_cut_is_seen(name, format):
    data = written(name)
    for found in (glanced(data), inspected(data, chunk=7)):
        assert (found.format, found.problem, found.uncertainty) == (format, None, None)
    assert all(cut.problem.startswith("is cut short") for cut in cuts(data, 520 if name == "new.h5" else 32))


@pytest.mark.parametrize(("name", "first"), [("zlib.joblib", 99), ("lzma.joblib", 32), ("video.wmv", 134)])
def test_every_cut_after_the_header_is_seen(name, first):
    data = written(name)
    assert (glanced(data).problem, glanced(data).uncertainty) == (None, None)
    assert {"cut short" in cut.problem for cut in cuts(data, first)} == {True}


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize(
    "value",
    [
        {"w": [1, 2] * 20},
        [{"w": 1}] * 40,
        (Counter("synthetic"), 1),
        ("v1", [1]),
        (3, 0.5, "a"),
        {1: Counter()},
    ],
)
def test_a_cut_pickle_of_any_protocol_is_seen(protocol, value):
    data = pickle.dumps(value, protocol)
    assert (glanced(data).format, glanced(data).problem) == ("pickle", None)
    assert glanced(data[:-1]).problem


@pytest.mark.parametrize("dtype", ["O", "f4,i8", [("a", "f4", 3)]], ids=str)
def test_a_cut_array_of_objects_or_records_is_seen(dtype):
    numpy.save(file := io.BytesIO(), numpy.ones(99, dtype))
    assert glanced(file.getvalue()).problem is None and glanced(file.getvalue()[:300]).problem


@pytest.mark.parametrize("name", ["piped.webm", "piped.avi", "video.flv", "video.ts", "video.ogv"])
def test_a_stream_cut_between_two_parts_is_doubted_and_any_other_cut_is_seen(name):
    data = written(name)
    assert glanced(data).problem is None and bool(glanced(data).uncertainty) == (name != "video.ogv")
    found = cuts(data, 564 if name == "video.ts" else 32)
    assert all(cut.problem or cut.uncertainty for cut in found)
    assert sum(not cut.problem for cut in found) < len(found) / 20


@pytest.mark.parametrize("name", ["video.webm", "video.avi", "zipped.pt", "table.parquet"])
def test_a_download_that_was_allocated_and_not_finished_is_seen(name):
    data = written(name)
    assert glanced(data[:100].ljust(len(data), b"\0")).problem


@pytest.mark.parametrize("name", COMPRESS)
def test_compression_is_checked_whether_or_not_the_content_is_read(name):
    data = COMPRESS[name](noise(300))
    assert (glanced(data * 2).format, glanced(data * 2).problem) == (name, None)
    assert all(cut.problem for cut in cuts(data))
    assert glanced((data * 2)[:-1]).problem and inspected(data[:-1]).problem
    lines = inspected(COMPRESS[name](LINES) * 2, chunk=5)
    assert (lines.format, lines.facts["records"], lines.facts["compression"]) == ("jsonl", 4, name)
    assert inspected(COMPRESS[name](LINES[:-3])).problem.startswith("is cut short")


@pytest.mark.parametrize("name", ["gzip", "xz", "bzip2"])
def test_zeros_after_a_compressed_stream_are_padding(name):
    padded = COMPRESS[name](LINES) + bytes(20_000)
    assert glanced(padded).problem is None and inspected(padded).facts["records"] == 2
    assert glanced(padded + b"junk").problem and inspected(padded + b"junk").problem


def test_large_xz_that_is_not_json_is_judged_by_its_footer():
    data = lzma.compress(noise(1 << 17), preset=0) * 12
    # Unpacking would stumble on this.
    data = data[: len(data) // 2] + b"junk" + data[len(data) // 2 :]
    assert inspected(data).problem is None and inspected(data[:-4]).is_compression_broken


def test_large_gzip_is_doubted_and_not_unpacked(monkeypatch):
    monkeypatch.setattr(limits, "INFLATED_BYTES", 100)
    monkeypatch.setattr(limits, "INFLATED_RATIO", 0)
    for content in (noise(200), bytes(1000)):
        assert "too large to unpack" in glanced(gzip.compress(content)).uncertainty


@pytest.mark.parametrize("format", [tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])
def test_a_tar_cut_even_between_members_is_seen(format):
    data = tar_bytes({"é" * 120: noise(700), "b": noise(512)}, format)
    assert (glanced(data).format, glanced(data).problem) == ("tar", None)
    assert all(glanced(data[:end]).problem for end in range(512, len(data.rstrip(b"\0")) + 512, 128))


def test_zip64_is_whole_and_the_end_of_a_zip_inside_it_is_not_its_end(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("inner.npz", written("arrays.npz"))
        archive.comment = b"synthetic"
    assert b"PK\x06\x06" in file.getvalue() and glanced(file.getvalue()).problem is None
    assert all(cut.problem for cut in cuts(file.getvalue()))


def test_the_joblib_of_old_versions_has_a_header_before_its_zlib():
    data = b"ZF0x28".ljust(21) + written("zlib.joblib")
    assert (glanced(data).format, glanced(data).problem) == ("joblib", None)
    assert all(cut.problem for cut in cuts(data))


def test_a_7z_needs_the_index_that_its_start_points_to():
    data = b"7z\xbc\xaf\x27\x1c\0\4" + struct.pack("<4xQQ4x", 40, 20) + noise(60)
    assert (glanced(data).format, glanced(data).problem) == ("seven_zip", None)
    assert all(cut.problem for cut in cuts(data)) and glanced(data[:8] + bytes(24) + noise(60)).problem


def test_an_avi_of_several_riff_chunks_needs_them_all():
    more = b"AVIXLIST" + struct.pack("<I", 16) + b"movi00dc" + struct.pack("<I", 4) + b"data"
    data = written("video.avi") + b"RIFF" + struct.pack("<I", len(more)) + more
    assert glanced(data).problem is None and glanced(data[:-2]).problem


def two_tensors(kind, size, rows=(8, 8)):
    """Of 256 weights in a row, and `size` bytes for eight rows."""
    tensors = [("a", (256, rows[0]), kind, 0), ("b", (256, rows[1]), kind, size * rows[0] // 8)]
    return raw_gguf([], tensors, noise(size * sum(rows) // 8))


@pytest.mark.parametrize(
    ("kind", "size", "is_known"),
    [(9, 64 * 36, True), (42, 32 * 18, True), (9, 64 * 40, False), (42, 16 * 34, False), (200, 1024, False)],
    ids=["Q8_1", "Q2_0", "Q8_1 of the gguf package", "Q2_0 of a fork", "unknown"],
)
def test_gguf_tensors_are_measured_by_their_type_or_else_by_their_neighbours(kind, size, is_known):
    data = two_tensors(kind, size)
    assert glanced(data).problem is None and (glanced(data).uncertainty is None) == is_known
    for lost in (1, 32, size // 2):
        assert glanced(data[:-lost]).problem.startswith("is cut short")
        assert glanced(data[:-lost]).is_newer


@pytest.mark.parametrize(
    "name",
    [
        *("array.npy", "arrays.npz", "old.h5", "new.h5", "zipped.pt", "legacy_2.pt", "inline.onnx"),
        *(f"video.{ending}" for ending in ("webm", "avi", "wmv", "ogv", "gif")),
        *("table.parquet", "table.arrow", "cover.mp4"),
    ],
)
def test_a_faulty_resume_never_passes_in_silence(name):
    data = written(name)
    assert (glanced(data).problem, glanced(data).uncertainty) == (None, None)
    for stop in range(len(data), len(data) // 2, -1 - len(data) // 1500):
        found = glanced(data[:stop] + data)
        assert found.problem or found.uncertainty


@pytest.mark.parametrize(("name", "part"), [("video.gif", b"!\xf9"), ("video.ogv", b"OggS")])
def test_stray_bytes_between_two_parts_are_only_doubted(name, part):
    before, _, after = written(name).rpartition(part)
    found = glanced(before + b"x" * 27 + part + after)
    assert found.problem is None and "does not begin" in found.uncertainty
    assert glanced(before + b"x" * 99).problem.startswith("is damaged")


def test_an_mp4_whose_samples_are_in_no_chunk_is_damaged():
    before, table, after = written("cover.mp4").partition(b"stsc")
    found = glanced(before + table + after[:8] + b"\1" + after[9:])
    assert "in no chunk" in found.problem and found.is_newer


def test_a_video_is_doubted_for_a_short_run_of_zeros():
    asf, mp4 = written("video.wmv"), written("cover.mp4")
    header = int.from_bytes(asf[16:24], "little")
    assert "ends in zeros" in glanced(asf[:header].ljust(len(asf), b"\0")).uncertainty
    assert "ends in zeros" in glanced(mp4 + struct.pack(">I4s", 2008, b"mdat") + bytes(2000)).uncertainty


def test_a_gguf_that_is_too_long_is_doubted():
    data = two_tensors(8, 64 * 34)
    assert "goes on after its last tensor" in glanced(data[:500] + data).uncertainty


def test_a_last_gguf_tensor_of_an_unknown_type_is_measured_by_one_of_another_shape():
    data = two_tensors(200, 1024, rows=(8, 32))
    assert glanced(data).problem is None and glanced(data[:-1024]).problem


@pytest.mark.parametrize(
    "prose", ["GIF89a is old", "PAR1 is a gene", "BZh9 and so on", "GGUF is a format", "x^2 is a square"]
)
def test_prose_is_not_taken_for_a_signature(prose):
    assert glanced(prose.encode()).format == "other"


def test_an_inspector_is_loaded_only_when_its_format_is_met():
    program = (
        "import sys; from provenance.artifacts import Request, inspect; from provenance.store import Stream\n"
        "inspect(Stream.of(b'plain'), Request()); inspect(Stream.of(b'\\x93NUMPY'), Request())\n"
        "from provenance.artifacts.signatures import FILE_TYPES\n"
        "print(*{t.module for t in FILE_TYPES.values() if f'provenance.artifacts.{t.module}' in sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=PROJECT).split() == [b"arrays"]


@pytest.mark.parametrize("chunk", [999, 1 << 16, 70_001, 1 << 20])
def test_a_run_of_zeros_is_seen_however_the_bytes_arrive(chunk):
    def doubt(zeros):
        numpy.save(file := io.BytesIO(), numpy.ones(300_000, "u1"))
        data = bytearray(file.getvalue())
        data[1 << 17 : (1 << 17) + zeros] = bytes(zeros)
        return inspected(bytes(data), chunk=chunk).uncertainty

    assert doubt((1 << 16) - 1) is None
    assert "a long run of zeros" in doubt(1 << 16)


def test_a_lost_ogg_page_is_seen():
    pages = written("video.ogv").split(b"OggS")
    assert glanced(b"OggS".join(pages)).uncertainty is None
    assert (
        glanced(b"OggS".join([*pages[:-2], pages[-1]])).uncertainty
        == "the numbers of its Ogg pages have a gap"
    )


def test_a_series_of_zips_may_not_end_inside_one():
    one = written("zipped.pt").replace(b"\x0f\0\x13\0zipped/", b"\x10\0\x13\0archive/", 1)
    assert "a series of ZIPs" in glanced(one * 3).uncertainty
    assert glanced((one * 3)[:-99]).problem.startswith("is cut short")


@pytest.mark.parametrize("format", ["apng", "webp", "ivf", "y4m", "mxf"])
def test_no_cut_of_a_series_of_frames_passes_in_silence(format):
    data = written(f"video.{format}")
    assert (glanced(data).format, glanced(data).problem, glanced(data).facts) == (format, None, {})
    assert glanced(data[:-1]).problem.startswith("is cut short")
    # Only an index follows the footer of an MXF.
    frames = data[: data.rindex(b"\x0d\x01\x02\x01\x01\x04")] if format == "mxf" else data
    assert all(cut.problem or cut.uncertainty for cut in cuts(frames, 99))


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
@pytest.mark.parametrize("pixels", ["yuv411p", "yuv422p10le", "yuva444p", "gray", "gray16le", "yuv420p"])
def test_yuv4mpeg_frames_are_measured_as_ffmpeg_writes_them(pixels):
    source = ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", "testsrc=s=18x15:r=3:d=1", "-strict", "-1"]
    data = subprocess.check_output([*source, "-pix_fmt", pixels, "-f", "yuv4mpegpipe", "-"])
    assert glanced(data).problem is None and glanced(data[:-1]).problem


def test_an_asf_whose_writer_was_stopped_may_not_end_inside_a_packet():
    data = written("video.wmv")
    end = int.from_bytes(data[16:24], "little") + 50 + 3200
    unstated = data[:70] + bytes(8) + data[78:end]
    assert glanced(unstated).uncertainty.startswith("it does not state its length")
    assert glanced(unstated[:-1]).problem.startswith("is cut short: its last ASF packet")


def test_an_arrow_stream_of_polars_is_read():
    data = written("polars.arrows")
    assert (glanced(data).format, glanced(data).problem, glanced(data).uncertainty) == ("arrow", None, None)
    assert glanced(data[:-20]).problem.startswith("is cut short")


def test_an_old_checkpoint_in_lzma_is_no_cut_pickle():
    assert glanced(lzma.compress(written("legacy_2.pt"), lzma.FORMAT_ALONE)).problem is None


@pytest.mark.parametrize(
    "field",
    [b"\x28\xc8\x01", b"\x1a\x011", b"\x32\x06" + "模型".encode(), b"\x12\xc8\x01" + b"a" * 200],
    ids=["a large version", "a short producer version", "a Chinese description", "a long producer"],
)
def test_onnx_is_known_by_whichever_field_comes_first(field):
    model = b"\x08\x08" + field + b"\x3a\x02\x0a\x00\x42\x02\x10\x11"
    assert (inspected(model).format, inspected(model).problem) == ("onnx", None)
    assert inspected(model[:-1]).problem


def test_a_cut_webp_that_was_padded_to_its_length_is_refused():
    data = written("video.webp")
    assert "no chunk begins" in glanced(data[:44].ljust(len(data), b"\0")).problem
