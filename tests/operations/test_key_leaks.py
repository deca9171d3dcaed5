"""Secrets are masked aloud, and a provider's key stops whatever would publish it."""

import gzip
import json
from pathlib import Path

import pytest
from harness_logs import KEY
from support import sha, write

from provenance.common.key_search import fingerprint

LINE = json.dumps({"llm": {"api_key": KEY}}) + "\n"
RELEASE = "release", "create", "v1", "r", "--key", "k.key", "-o", "out"
REPORT = "report", "-o", "out"


@pytest.fixture(autouse=True)
def signing_key(prov):
    prov("keygen", "k")


@pytest.mark.parametrize("command", [RELEASE, REPORT], ids=["release", "report"])
@pytest.mark.parametrize("way_on", ["withhold", "fingerprint", "key", "file"])
def test_a_key_in_a_compressed_transcript_stops_publishing(prov, command, way_on):
    transcript = write("t.jsonl.gz", gzip.compress(LINE.encode()))
    prov("ingest", "--run", "r", f"transcript={transcript}")
    error = prov.error(*command, "--allow-key", "0" * 12, code=1)
    assert "t.jsonl.gz holds what looks like a key" in error
    assert f"--withhold {sha(transcript)}" in error
    assert f"--allow-key {fingerprint(KEY)}" in error
    assert KEY not in error
    assert not Path("out").exists()
    allowed = {"fingerprint": fingerprint(KEY).upper(), "key": KEY, "file": sha(transcript)}
    prov(*command, *(("--allow-key", allowed[way_on]) if way_on in allowed else ("--withhold", "transcript")))


def test_allowing_one_key_in_a_folder_does_not_allow_another(prov):
    write("logs/deep/a.txt", f"{KEY} {KEY}9".encode("utf-16"))
    prov("ingest", "--run", "r", "notes=logs")
    error = prov.error(*RELEASE, "--allow-key", KEY, code=1)
    assert "a.txt holds" in error
    assert (fingerprint(KEY) in error, fingerprint(f"{KEY}9") in error) == (False, True)


def test_a_key_in_a_note_stops_a_release(prov):
    prov("ingest", "--run", "r", f"notes={write('notes.txt', 'synthetic')}")
    prov("note", "r", f"ran with {KEY}")
    assert "The history of run/r holds" in prov.error(*RELEASE, code=1)


@pytest.mark.parametrize("data", [b"\xfd7zXZ\0 and no more of it", b"PK\3\4 cut", b"7z\xbc\xaf\x27\x1c\0"])
def test_a_file_that_cannot_be_searched_stops_a_release_until_it_is_allowed(prov, data):
    write("logs/a", data)
    prov("ingest", "--run", "r", "notes=logs")
    assert f"--allow-key {sha(data)}" in prov.error(*RELEASE, "--disclose", "r", code=1)
    prov(*RELEASE, "--disclose", "r", "--allow-key", sha(data))


def test_a_crashed_runs_cut_transcript_can_be_disclosed(prov):
    prov("ingest", "--run", "r", f"transcript={write('t.gz', gzip.compress(b'synthetic')[:-4])}")
    assert "t.gz was not searched for keys in full" in prov(*RELEASE, "--disclose", "r").stderr


@pytest.mark.parametrize("command", [("report", "own"), ("release", "create", "v", "own", "--key", "k.key")])
def test_a_key_in_a_record_stops_a_report_and_a_release(prov, command):
    key = sha(b"synthetic")[:40]
    prov("run", "own", "--output", "result=out", "--", "sh", "-c", f"echo wandb login {key} | wc -l > out")
    said = prov.error(*command, "-o", "v", code=1)
    assert "The record of own holds what looks like a key" in said and "--withhold" not in said
