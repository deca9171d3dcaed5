"""What was not checked says so, whatever the role, the policy and the files beside it."""

import gzip

import pytest
from artifact_files import jsonl_bytes, mp4_bytes, safetensors_bytes, tar_bytes
from harness_logs import TIME, LmEval
from support import check, noise, write

LINES = jsonl_bytes([{"n": 1}, {"n": 2}])
LINE = jsonl_bytes([{"n": 1}])
PAGE = b"<!DOCTYPE html><html>404</html>"
LOST_LINE = "cannot tell whether {} is whole: JSON Lines show no lost line"
HASH_ALONE = "passes on its hash alone: {}"
GOOD = {
    "transcript": ("ep1.jsonl.gz", gzip.compress(LINES)),
    "transcript_gpt4": ("ep1.jsonl.gz", gzip.compress(LINES)),
    "timeline": ("t.jsonl.gz", gzip.compress(LINES)),
    "video": ("a.mp4", mp4_bytes(frames=20)),
    "model": ("model.safetensors", safetensors_bytes()),
}


def notes(prov, run, *options):
    (verdict,) = prov.json("verify", run, *options)["runs"]
    assert verdict["qualified"]
    return verdict["notes"]


def beside_a_good_file(prov, role, name, content):
    """Declares the run `r`, and returns the notes that the same folder without that file does not get."""
    write(f"folder/{GOOD[role][0]}", GOOD[role][1])
    write("folder/README.md", "# Synthetic")
    write("folder/._a.ts", bytes(9))
    prov("ingest", "--run", "good", f"{role}=folder")
    usual = notes(prov, "good")
    assert usual in ([], [LOST_LINE.format(role)])
    write(f"folder/{name}", content)
    prov("ingest", "--run", "r", f"{role}=folder")
    return [note for note in prov.verdict("r")["notes"] if note not in usual]


@pytest.mark.parametrize(
    "rule",
    [
        'when = "has(claims.n)"\nexpect = "artifacts.ROLE.records == claims.n"',
        'expect = "has(artifacts.ROLE)"',
    ],
    ids=["skipped", "has"],
)
@pytest.mark.parametrize(
    ("role", "name", "content", "note"),
    [
        ("transcript", "t.jsonl", LINES, LOST_LINE),
        ("transcript", "t.txt", b"user: hello", HASH_ALONE),
        ("transcript", "t.json", LINE, "not checked for being a transcript: {}"),
        ("spec", "spec.txt", b"Synthetic", HASH_ALONE),
    ],
    ids=["lines", "text", "document", "spec"],
)
def test_a_rule_that_names_a_role_removes_no_note(prov, rule, role, name, content, note):
    prov("ingest", "--run", "r", f"{role}={write(name, content)}")
    policy = write("p.toml", f'name = "p"\n[[rule]]\nname = "a"\n{rule.replace("ROLE", role)}\n')
    assert notes(prov, "r") == notes(prov, "r", "--policy", policy) == [note.format(role)]


def test_lines_that_only_a_rule_has_parsed_may_be_cut_too(prov):
    prov("ingest", "--run", "r", f"rows={write('rows.jsonl', LINES)}")
    policy = write("p.toml", 'name = "p"\n[[rule]]\nname = "a"\nexpect = "has(artifacts.rows)"\n')
    assert notes(prov, "r") == [HASH_ALONE.format("rows")]
    assert notes(prov, "r", "--policy", policy) == [LOST_LINE.format("rows")]


@pytest.mark.parametrize(
    ("role", "name", "content"),
    [
        *[(role, "t.jsonl", LINES) for role in ("transcript_gpt4", "samples_x", "timeline", "events_jsonl")],
        ("transcript", "t.ndjson", LINE),
        ("timeline", "t.log", LINE),
        ("events_jsonl", "events", LINE),
    ],
)
def test_lines_are_noted_under_every_role_that_is_parsed(prov, role, name, content):
    prov("ingest", "--run", "packed", f"{role}={write('t.gz', gzip.compress(LINES))}")
    prov("ingest", "--run", "bare", f"{role}={write(name, content)}")
    assert notes(prov, "packed")[0] == notes(prov, "bare")[0] == LOST_LINE.format(role)


@pytest.mark.parametrize("role", ["transcript_gpt4", "timeline_a", "samples_x"])
@pytest.mark.parametrize("name", ["t.tar", "t.tar.gz"])
def test_an_archive_of_lines_is_noted_as_packed(prov, role, name):
    tar = tar_bytes({"t.jsonl": LINES})
    write(f"folder/{name}", gzip.compress(tar) if name.endswith(".gz") else tar)
    for run, path, shown in (("alone", f"folder/{name}", role), ("within", "folder", f"{role}/{name}")):
        prov("ingest", "--run", run, f"{role}={path}")
        assert notes(prov, run) == [
            f"packed, so the content of the files inside was not checked in full: {shown}"
        ]


def unchecked(prov, run):
    return [note for note in notes(prov, run) if "hash alone" in note or "lost line" in note]


@pytest.mark.parametrize("is_bound_later", [False, True])
def test_only_the_samples_that_a_harness_counted_need_no_note(prov, is_bound_later):
    results = LmEval().write()
    samples = results.with_name(f"samples_quiz_{TIME}.jsonl")
    if is_bound_later:
        samples = samples.rename("moved.jsonl")
    prov("ingest", results, "--id", "r")
    prov("ingest", "--run", "r", f"samples_quiz={samples}")
    assert unchecked(prov, "r") == []
    prov("ingest", "--run", "r", f"samples_other={write('other.jsonl', LINES)}")
    assert unchecked(prov, "r") == [LOST_LINE.format("samples_other")]


def test_a_found_log_does_not_vouch_for_a_video_beside_it(prov):
    LmEval().write("made")
    write("made/a.dv", noise(5000))
    prov("ingest", "--run", "r", "video=made")
    assert unchecked(prov, "r") == [HASH_ALONE.format("video")]


def test_a_found_log_vouches_only_for_its_own_samples(prov):
    LmEval().write("made")
    prov("ingest", "--run", "r", "transcripts=made")
    assert unchecked(prov, "r") == []
    write("made/other.jsonl", LINES)
    prov("ingest", "--run", "more", "transcripts=made")
    assert unchecked(prov, "more") == [LOST_LINE.format("transcripts")]


@pytest.mark.parametrize(
    ("role", "name", "content"),
    [
        ("transcript", "ep2.csv", b'id,answer\n1,"the ans'),
        ("transcript", "ep2.txt", b""),
        ("timeline", "more.xml", b"<events><a"),
        ("video", "b.h264", noise(5000)),
        ("video", "list.m3u8", b"#EXTM3U"),
        ("model", "config.json", b'{"layers": 2, "layers": 3}'),
        ("model", "merges.txt", b""),
        ("model", "tokenizer.model", noise(99)),
        ("model", "modeling.py", b"import torch"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_good_file_does_not_hide_an_unchecked_one(prov, role, name, content):
    assert beside_a_good_file(prov, role, name, content) == [HASH_ALONE.format(f"{role}/{name}")]
    assert prov.verdict("r")["qualified"]


def test_a_good_file_does_not_hide_lines_that_were_cut_to_one(prov):
    beside_a_good_file(prov, "transcript", "ep2.ndjson", LINE)
    unseen = "not checked for being a transcript: transcript/ep2.ndjson"
    assert notes(prov, "r") == [LOST_LINE.format("transcript"), unseen]


@pytest.mark.parametrize(
    ("role", "name", "content", "what"),
    [
        ("transcript", "ep2.txt", b"Entry not found", "an error message"),
        ("model", "bias", bytes(99), "all zeros"),
    ],
)
def test_a_stand_in_that_may_be_honest_is_called_what_it_is(prov, role, name, content, what):
    beside_a_good_file(prov, role, name, content)
    assert notes(prov, "r")[-1] == f"{what}, so it may stand in for a lost file: {role}/{name}"


@pytest.mark.parametrize(
    ("role", "name", "content", "what"),
    [
        *[("video", name, PAGE, "a web page") for name in ("b.ts", "b.mp4?download=true", "2.png")],
        ("video", "c.3gp", bytes(50), "all zeros"),
        ("transcript", "ep2.txt", PAGE, "a web page"),
        ("timeline", "more.csv", bytes(50), "all zeros"),
        ("model", "a.pdparams", bytes(50), "all zeros"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_good_file_does_not_hide_a_false_one(prov, role, name, content, what):
    beside_a_good_file(prov, role, name, content)
    refusal = check(prov.verdict("r"), f"{role}_is_whole")
    assert (refusal["passed"], refusal["newer"]) == (False, True)
    assert refusal["detail"] == f"{name} is {what}, not a {role}"
