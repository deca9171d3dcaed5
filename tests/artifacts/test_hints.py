"""Formats with no inspector of their own, PyTorch's checksums, and what recognising a format may change."""

import pickle
import re
import shutil
import subprocess
import zipfile
from io import BytesIO
from pathlib import Path
from random import Random

import pytest
from artifact_files import inspected, written
from model_folders import TORCH, WEIGHTS, gap, judged, without
from support import check, write

from provenance.artifacts import signatures, zip_checksums

NOISE = Random(1).randbytes(300)
ARRAY = b"\xc7\x19\x01\x93\x91\x03\xa7float32\xc4\x0c" + b"\0\0\x80?" * 3
KEY = b"L" + bytes(7)
WHOLE = {
    "m.msgpack": b"\x83\xa1a" + ARRAY + b"\xa1b\x92\xcd\x0b\xb8\xc0\xa1c" + ARRAY,
    "m.ubj": b"{%s\7learner{%s\1aSL%s}%s\7version[#%s\3i\3i\2i\0}" % (KEY, KEY, bytes(8), KEY, KEY),
    "m.txt": b"tree\nversion=v4\nnum_class=1\n\nTree=0\nnum_leaves=2\n\nend of trees",
    "m.xml": b'<?xml version="1.0"?>\n<!-- a -->\n<storage a="b"><svm>1 2 3 4 5 6 7 8</svm></storage>',
    "n.xml": b'<?xml version="1.0"?><!-- <a> ' + b"licence " * 999 + "--><é>1 2 3</é>".encode(),
}


def refusal(prov, role, name, content):
    prov("ingest", "--run", "r", f"{role}={write(name, content)}")
    refused = check(prov.verdict("r"), f"{role}_is_whole")
    assert refused["newer"] and not refused["passed"]
    return refused["detail"]


@pytest.mark.parametrize("name", WHOLE)
def test_a_cut_model_is_refused(prov, name):
    prov("ingest", "--run", "whole", f"model={write(name, WHOLE[name])}")
    assert prov.faults("whole") == {}
    assert refusal(prov, "model", name, WHOLE[name][:-3]).startswith("model is cut short")


def test_a_cut_answer_among_transcripts_qualifies(prov):
    folder = {"log.jsonl": '{"turn": 1}\n{"turn": 2}\n', "answer.xml": WHOLE["m.xml"][:-20]}
    assert judged(prov, "r", folder, role="transcript")["qualified"]


@pytest.mark.parametrize("content", [WHOLE["m.ubj"], pickle.dumps([0.5] * 2000, 1)])
def test_what_is_commonly_saved_as_a_pkl_qualifies(prov, content):
    prov("ingest", "--run", "r", f"model={write('m.pkl', content)}")
    assert prov.faults("r") == {}


@pytest.mark.parametrize(
    "text",
    [
        b'<!-- a --><img src="b">',
        b'<?xml version="1.0"?><a b=">"/>\n',
        b'<?xml version="1.0"?><a b="%s"/>' % (b"c" * 99_999),
    ],
)
def test_markup_that_needs_no_closing_tag_is_not_cut(text):
    assert inspected(text).cut is None


@pytest.mark.parametrize(
    "content",
    [
        b"<!-- </a> --><b/></a>",
        b"<a>1</a></a>",
        b"<a>1</a></a>\nSaved.\n",
        b"1 & 2</a>",
        b'<b c="\xe9"/></a>',
    ],
)
def test_xml_is_cut_until_its_root_is_closed(content):
    whole = b'<?xml version="1.0"?><a>' + content
    assert inspected(whole).cut is None
    assert "closing tag" in inspected(whole[: whole.rindex(b"</a>")]).cut


PICTURES = {
    "png": b"\x89PNG\r\n\x1a\n" + NOISE + b"IEND\xaeB`\x82",
    # The first end mark is that of a thumbnail.
    "jpg": b"\xff\xd8\xff\xe1\0\x04\xff\xd9\xff\xda\0\x02" + NOISE.replace(b"\xff", b"") + b"\xff\xd9",
}


@pytest.mark.parametrize("ending", PICTURES)
def test_a_cut_frame_is_refused(prov, ending):
    frames = dict.fromkeys((f"1.{ending}", last := f"2.{ending}"), PICTURES[ending])
    assert judged(prov, "whole", frames, role="video")["qualified"]
    verdict = judged(prov, "cut", frames | {last: frames[last][:-9]}, role="video")
    assert check(verdict, "video_is_whole")["detail"].startswith(f"{last} is cut short")


TABLES = {
    "t.avro": b'Obj\x01\x02\x16avro.schema\x0c"long"\0%s\x02\x02\x54%s' % (NOISE[:16], NOISE[:16]),
    "t.orc": b"ORC\x0b\0\0" + NOISE + b"\x82\xf4\x03\x03ORC\x07",
}


@pytest.mark.parametrize("name", TABLES)
def test_a_cut_table_is_refused(prov, name):
    assert judged(prov, "whole", {name: TABLES[name]}, role="transcript")["qualified"]
    assert not judged(prov, "folder", {name: TABLES[name][:-3]}, role="transcript")["qualified"]
    assert refusal(prov, "transcript", name, TABLES[name][:-3]).startswith("transcript is cut short")


@pytest.mark.parametrize(
    ("role", "name", "whole", "broken", "problem"),
    [
        ("model", "m.pkl", pickle.dumps(NOISE * 300), NOISE, "is named as a pickle"),
        ("transcript", "t.feather", written("table.arrow"), NOISE, "is named as Arrow"),
        ("transcript", "t.feather", b"FEA1\0" + NOISE + b"\0FEA1", b"FEA1\0" + NOISE, "a Feather footer"),
        ("transcript", "t.csv", b"id,the answer\n1,a\n", b"id,the answer\r\n", "holds no transcript"),
        ("model", "m.pt", TORCH, b"\x80\x02" + NOISE, "is named as a PyTorch checkpoint"),
        ("model", "m.json", b'{"w": [1]}', written("zipped.pt"), "is named as JSON"),
    ],
    ids=["pickle", "Feather", "Feather 1", "CSV", "PyTorch", "JSON"],
)
def test_a_name_is_a_promise(prov, role, name, whole, broken, problem):
    prov("ingest", "--run", "whole", f"{role}={write(name, whole)}")
    assert prov.faults("whole") == {}
    assert problem in refusal(prov, role, name, broken)


def test_a_new_inspector_lifts_no_refusal(prov, monkeypatch):
    new = signatures.FileType("new", b"NEW", "trailers", "read_unmarked")
    monkeypatch.setitem(signatures.FILE_TYPES, "new", new)
    known = re.compile(b"(?P<new>NEW)|" + signatures._SIGNATURES.pattern, re.DOTALL)
    monkeypatch.setattr(signatures, "_SIGNATURES", known)
    content = b"NEW" + NOISE
    assert inspected(content).format == "new"
    names = ["model=m.png", "model=m.part", "model=m.bin.001", "model=m.json", "model=m.pkl", "data=d.zip"]
    for run, binding in enumerate(names):
        write(binding.partition("=")[2], content)
        prov("ingest", "--run", f"r{run}", binding)
        assert prov.faults(f"r{run}"), binding
    verdict = judged(prov, "folder", {"model.safetensors": WEIGHTS, "config.json": content})
    assert check(verdict, "model_is_whole")["detail"] == "config.json is not JSON"


@pytest.mark.parametrize("piece", [17, 64, 1 << 18])
def test_a_changed_weight_fails_pytorchs_checksum(piece, monkeypatch):
    monkeypatch.setattr(zip_checksums, "_PIECE", piece)
    assert (inspected(TORCH).problem, inspected(TORCH).uncertainty) == (None, None)
    storage = zipfile.ZipFile(BytesIO(TORCH)).getinfo("zipped/data/0")
    end = TORCH.index(b"PK\x07\x08", storage.header_offset)
    changed = TORCH[: end - 1] + bytes([TORCH[end - 1] ^ 1]) + TORCH[end:]
    assert inspected(changed).problem == "is damaged: 'zipped/data/0' does not match its checksum"
    assert inspected(changed.replace(storage.CRC.to_bytes(4, "little"), bytes(4))).problem is None
    holed = TORCH[:end] + bytes(20) + TORCH[end + 20 :]
    assert inspected(holed).problem == "is damaged: nothing marks the end of 'zipped/data/0'"


def ffmpeg(path, *options, source="testsrc=s=64x48:r=5"):
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not installed")
    Path(path).parent.mkdir(exist_ok=True)
    command = ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", source, "-t", "3", "-g", "5", *options, path]
    subprocess.run(command, check=True)
    return {file.name: file.read_bytes() for file in Path(path).parent.iterdir()}


STREAMS = [
    ("s.mpd", "-seg_duration", "1"),
    ("s.mpd", "-seg_duration", "1", "-use_template", "0"),
    ("s.m3u8", "-hls_time", "1", "-hls_segment_type", "fmp4"),
]


@pytest.mark.parametrize("stream", STREAMS)
def test_a_stream_needs_its_playlist_and_every_segment(prov, stream):
    playlist, *options = stream
    files = ffmpeg(f"out/{playlist}", *options)
    last = max(name for name in files if name.endswith(".m4s") and "init" not in name)
    assert judged(prov, "whole", files, role="video")["qualified"]
    cut = judged(prov, "cut", files | {last: files[last][:-1]}, role="video")
    assert check(cut, "video_is_whole")["detail"].startswith(f"{last} is cut short")
    short = judged(prov, "short", {name: files[name] for name in files.keys() - {last}}, role="video")
    assert gap(short) == f"video lacks {last}, which {playlist} lists"
    bare = judged(prov, "bare", {name: files[name] for name in files.keys() - {playlist}}, role="video")
    assert "is an MP4 header with no frames" in check(bare, "video_is_whole")["detail"]


WINDOWS = [
    ("s.m3u8", "-hls_time", "1", "-hls_list_size", "1"),
    (*STREAMS[2], "-hls_list_size", "1"),
    (*STREAMS[0], "-window_size", "1"),
    (*STREAMS[1], "-window_size", "1"),
]


@pytest.mark.parametrize("stream", WINDOWS)
def test_a_stream_needs_its_end_and_the_segments_that_its_playlist_dropped(prov, stream):
    playlist, *options = stream
    files = ffmpeg(f"out/{playlist}", *options)
    first, _, last = sorted(name for name in files if name != playlist and "init" not in name)
    assert judged(prov, "whole", files, role="video")["qualified"]
    late = judged(prov, "late", without(files, first), role="video")
    assert gap(late) == f"video lacks 1 of the segments that {playlist} counts before {last}"
    live = files[playlist].replace(b"#EXT-X-ENDLIST", b"").replace(b'"static"', b'"dynamic"')
    killed = judged(prov, "killed", files | {playlist: live}, role="video")
    assert gap(killed) == f"video lacks the end of its stream: {playlist} is unfinished"


@pytest.mark.parametrize(
    ("stream", "name", "last_part"),
    [
        (("s.m3u8", "-hls_time", "1", "-hls_flags", "single_file"), "s.ts", b"\x47\x40\x11"),
        ((*STREAMS[0], "-single_file", "1"), "s-stream0.mp4", b"\0\0\0\x34sidx"),
    ],
)
def test_a_stream_in_one_file_is_as_long_as_its_ranges(prov, stream, name, last_part):
    files = ffmpeg(f"out/{stream[0]}", *stream[1:])
    assert judged(prov, "whole", files, role="video")["qualified"]
    cut = files[name][: files[name].rindex(last_part)]
    short = judged(prov, "short", files | {name: cut}, role="video")
    assert gap(short) == f"video needs {len(files[name]):,} bytes of {name}, which has {len(cut):,}"


@pytest.mark.parametrize(
    "options",
    [
        ("-hls_segment_size", "1000000"),
        ("-start_number", "7", "-hls_playlist_type", "vod"),
        ("-start_number", "1", "-hls_list_size", "0", "-t", "8"),
        ("-hls_segment_type", "fmp4", "-hls_base_url", "/media/"),
    ],
)
def test_other_whole_streams_qualify(prov, options):
    assert judged(prov, "r", ffmpeg("out/s.m3u8", "-hls_time", "1", *options), role="video")["qualified"]


@pytest.mark.parametrize("pattern", ["s %d.mp4", "vidéo%d_cam.MKV"])
def test_a_flat_list_of_segments_counts_if_it_names_every_video(prov, pattern):
    files = ffmpeg(f"out/{pattern}", "-f", "segment", "-segment_time", "1", "-segment_list", "out/s.txt")
    short = without(files, pattern % 2)
    assert gap(judged(prov, "short", short, role="video")).startswith(f"video lacks {pattern % 2}")
    assert judged(prov, "skipped", short | {"s.txt": f"{pattern % 2}\n"}, role="video")["qualified"]


@pytest.mark.parametrize("listing", ["s.ffconcat", "s.csv"])
def test_a_list_of_segments_tells_of_a_last_one_that_is_gone(prov, listing):
    files = ffmpeg("out/s %d.mp4", "-f", "segment", "-segment_time", "1", "-segment_list", f"out/{listing}")
    assert judged(prov, "whole", files, role="video")["qualified"]
    short = judged(prov, "short", without(files, "s 2.mp4"), role="video")
    assert gap(short) == f"video lacks s 2.mp4, which {listing} lists"


def test_an_flv_is_as_long_as_ffmpeg_said():
    whole = ffmpeg("out/v.flv")["v.flv"]
    assert inspected(whole).problem is None
    cut = whole[: -4 - int.from_bytes(whole[-4:])]
    assert f"needs {len(whole):,} bytes and the file has {len(cut):,}" in inspected(cut).problem


def test_hls_beside_dash_counts_from_one(prov):
    verdict = judged(prov, "r", ffmpeg("out/s.mpd", "-seg_duration", "1", "-hls_playlist", "1"), role="video")
    assert verdict["qualified"] and not any("lacks" in note for note in verdict["notes"])


def test_openvinos_weights_are_as_long_as_its_graph_says(prov):
    constants = '<layer><data offset="100" size="200"/></layer><layer><data offset="0" size="100"/></layer>'
    graph = {"m.xml": f'<?xml version="1.0"?>\n<net name="m"><layers>{constants}</layers></net>'}
    assert judged(prov, "whole", graph | {"m.bin": NOISE})["qualified"]
    cut = judged(prov, "cut", graph | {"m.bin": NOISE[:-1]})
    assert gap(cut) == "model needs 300 bytes of m.bin, which has 299"


def test_pytorch_1_4_kept_its_storages_in_another_folder():
    assert inspected(TORCH.replace(b"zipped/data/", b"zip/tensors/")).problem is None


def test_a_torch_package_needs_its_modules():
    def package(*more):
        with zipfile.ZipFile(data := BytesIO(), "w") as archive:
            for name in (".data/0.storage", "m/m.pkl", ".data/version", *more):
                archive.writestr(f"p/{name}", NOISE)
        return inspected(data.getvalue())

    assert package(".data/extern_modules").problem is None
    assert package().problem == "is cut short: it lacks the modules of its torch.package"


def test_a_stream_of_sound_is_no_video(prov):
    verdict = judged(prov, "r", ffmpeg("out/s.mpd", source="sine"), role="video")
    assert check(verdict, "video_is_whole")["detail"].startswith("video is a folder with no video")


@pytest.mark.parametrize(("name", "options"), [("v.m4v", ("-f", "m4v")), ("v.avif", ("-cpu-used", "8"))])
def test_other_output_of_ffmpeg_qualifies(prov, name, options):
    ffmpeg(f"out/{name}", *options)
    prov("ingest", "--run", "r", f"video=out/{name}")
    assert prov.faults("r") == {}


@pytest.mark.parametrize(
    ("start", "note"),
    [
        (("-start_number", "1"), "video lacks 1 of the segments that s.m3u8 counts before s1.ts"),
        (
            ("-hls_start_number_source", "epoch"),
            "video may lack the start of its stream: s.m3u8 numbers it by the clock",
        ),
    ],
)
def test_a_stream_that_does_not_count_from_zero_may_have_lost_its_start(prov, start, note):
    verdict = judged(prov, "r", ffmpeg("out/s.m3u8", "-hls_time", "1", *start), role="video")
    assert verdict["qualified"] and note in verdict["notes"]
