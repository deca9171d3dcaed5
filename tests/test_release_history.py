"""One release after another, and releases that are imported."""

import shutil

import pytest
from bundles import SECRET, create, verified
from support import Prov, sha, write

pytestmark = pytest.mark.usefixtures("run_to_release")


def test_results_cannot_quietly_vanish_or_change(prov):
    prov("ingest", "--run", "poor", "spec=spec.txt", "--claim", "score=0", "--group", "g")
    create(prov, "g")
    assert (
        "poor was in the previous release"
        in create(prov, "r", "--previous", "v1", output="v2", code=1).stderr
    )

    rewritten = Prov("rewritten")
    rewritten("ingest", "--run", "poor", "spec=spec.txt", "--claim", "score=9", "--group", "g")
    assert (
        "poor has changed with no amendment: claims.score"
        in create(rewritten, "g", "--previous", "v1", output="v2", code=1).stderr
    )
    create(rewritten, "g", output="quiet")
    result = verified(prov, "--previous", "v1", bundle="quiet", code=1)
    assert result["follows_previous"] is False and len(result["problems"]) == 3

    prov("exclude", "poor", "--reason", "a harness fault")
    prov("ingest", "--run", "r", "--claim", "score=2", "--amend", "r", "--reason", "rescored")
    create(prov, "r", "--previous", "v1", output="v2")
    result = verified(prov, "--previous", "v1", bundle="v2")
    assert (result["withdrawn"], result["runs"][0]["amendments"]) == (
        {"poor": "a harness fault"},
        ["rescored"],
    )
    assert result["previous"]["digest"] == verified(prov)["digest"]
    create(prov, "r", "--previous", "v2", output="v3")
    assert verified(prov, "--previous", "v2", bundle="v3")["withdrawn"] == {"poor": "a harness fault"}


def test_a_note_cannot_quietly_vanish(prov):
    shutil.copytree(prov.root, "earlier")
    prov("note", "r", "The judge was lenient.")
    create(prov, "r")
    assert "lost a note" in create(Prov("earlier"), "r", "--previous", "v1", output="v2", code=1).stderr


def test_import_merges_runs_but_no_marks_and_honours_tombstones(prov):
    prov("note", "r", "A remark.")
    create(prov, "r", output="v1.tar.zst")
    reader = Prov("reader")
    for _ in range(2):
        reader("release", "import", "v1.tar.zst", "--key", "k.pub")
    assert (reader.marks(), reader.json("show", "r")["notes"], reader.faults("r")) == (
        {"r": "unverified"},
        ["A remark."],
        {},
    )
    reader("fsck")
    reader("purge", sha(SECRET.encode()), "--reason", "private")
    assert "was purged here" in reader("release", "import", "v1.tar.zst", "--key", "k.pub").stderr
    assert reader.faults("r") == {"spec": "missing"}


def test_import_does_not_relax_an_existing_groups_policy(prov):
    prov("policy", "use", "default", "--group", "g")
    create(prov, "r")
    reader = Prov("reader")
    reader("ingest", "--run", "mine", "spec=spec.txt", "--group", "g")
    reader("policy", "use", write("p.toml", "name = 'strict'\nrequire = ['model']"), "--group", "g")
    reader("release", "import", "v1", "--key", "k.pub")
    assert reader.faults("r") == {"required_roles": "failed"}
