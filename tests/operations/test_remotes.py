"""Push and pull, through a folder. test_s3.py has what is particular to S3."""

import shlex
import shutil
import sys

import pytest
from lookalikes import Clankdar
from support import LARGE, Prov, commit, flip, noise, sha, stored_files, write

from provenance.model.history import History
from provenance.model.records import Run
from provenance.store import Entry, Remote, open_session

MODEL, SPEC = noise(2 * LARGE), b"a synthetic spec"


@pytest.fixture
def bucket(tmp_path):
    return tmp_path / "bucket"


@pytest.fixture
def url(prov, bucket):
    commit("repo"), write("harness/main.py", "x")
    files = (f"weights={write('model', MODEL)}", f"spec={write('spec', SPEC)}", "harness=harness")
    prov("ingest", "--run", "r", *files, "--commit", "tal=repo", "--group", "g")
    prov("verify", "r")
    prov("push", bucket.as_uri())
    return bucket.as_uri()


@pytest.fixture
def other():
    return Prov("other-store")


def test_a_pulled_run_is_unverified_until_it_qualifies_here(prov, other, url):
    other("remote", "add", "team", url)
    other("pull", "team")
    shutil.rmtree("repo")
    assert (other.marks(), other.faults("r")) == ({"r": "unverified"}, {})
    assert "in another store" in other("log", "r").stdout
    assert (prov.json("push", url)["objects"], other.json("pull", "team")["objects"]) == (0, 0)
    other("fsck")


def test_only_the_runs_that_are_named_move(prov, other, url):
    (
        prov("ingest", "--run", "private", f"spec={write('private', 'x')}"),
        prov("ingest", "--run", "shared", "spec=spec"),
    )
    assert prov.json("push", url, "shared")["objects"] == 1
    other("pull", url, "shared")
    assert list(other.marks()) == ["shared"]
    assert "No run or group is named private" in other.error("pull", url, "private")


def test_records_only_brings_the_graph_and_verify_streams_the_rest(other, url):
    other("pull", url, "--records-only")
    assert [use["id"] for use in other.json("uses", sha(MODEL))["runs"]] == ["r"]
    assert other.faults("r") == dict.fromkeys(("weights", "spec", "harness"), "missing")
    assert other.faults("r", "--remote", url) == {}
    assert other.marks() == {"r": "refused"} and not stored_files(other.root / "objects")
    other("fsck"), other("gc", "--prune")


def test_verify_remote_needs_no_store_and_applies_every_rule(prov, other, bucket):
    prov("ingest", Clankdar().write(), "--repo", "source=clankdar")
    prov("push", bucket.as_uri())
    remote = other.json("verify", "arch", "--remote", bucket.as_uri(), code=1)["runs"]
    local = prov.json("verify", "arch", code=1)["runs"]
    # The remote was sent no source, and its verdicts say so.
    for verdict in (*remote, *local):
        verdict["notes"] = [note for note in verdict["notes"] if not note.startswith("the source of")]
        del verdict["sources"]
    assert remote == local and not other.root.exists()


def damage_small(bucket):
    (pack,) = stored_files(bucket / "packs")
    flip(pack, pack.read_bytes().index(SPEC))


@pytest.mark.parametrize(
    ("spoil", "role", "digest"),
    [
        (lambda bucket: flip(bucket / "objects" / sha(MODEL)), "weights", sha(MODEL)),
        (damage_small, "spec", sha(SPEC)),
    ],
)
def test_a_damaged_remote_object_is_named_not_admitted_and_repaired(
    prov, other, url, bucket, spoil, role, digest
):
    spoil(bucket)
    assert prov.faults("r", "--remote", url) == {role: "corrupt"}
    assert digest in other.error("pull", url, code=1)
    assert other.faults("r") == {role: "missing"}
    assert len(prov.json("push", url, "--repair")["repaired"]) == 1
    other("pull", url)
    assert other.faults("r") == prov.faults("r", "--remote", url) == {}


def test_no_damage_to_any_remote_file_undoes_an_exclusion(prov, url, bucket, tmp_path):
    prov("exclude", "r", "--reason", "why"), prov("push", url)
    for number, path in enumerate(stored_files(bucket)):
        intact = path.read_bytes()
        for spoil in (
            flip,
            lambda path: path.write_bytes(path.read_bytes()[:-9]),
            lambda path: path.unlink(),
        ):
            path.chmod(0o644), spoil(path)
            fresh = Prov(tmp_path / f"fresh-{number}")
            assert fresh("verify", "r", "--remote", url, code=None).exit_code != 0
            fresh("pull", url, code=None)
            assert fresh("verify", "r", code=None).exit_code != 0
            shutil.rmtree(fresh.root), write(path, intact)


def test_a_corrupt_local_object_is_not_pushed_and_heals_from_a_remote(prov, url, tmp_path):
    prov("push", url, "--include-source", "tal")
    prov.damage(sha(MODEL)), prov.damage(sha(SPEC))
    assert (
        prov.error("push", (tmp_path / "second").as_uri(), code=1).count("is corrupt, and was not pushed")
        == 2
    )
    assert not stored_files(tmp_path / "second/objects")
    prov("fsck", "--repair", "--from", url)
    assert prov.faults("r") == {}
    shutil.rmtree(prov.root / "packs")
    prov("fsck", "--repair", "--from", url)
    assert prov.faults("r") == {}


def test_two_declarations_conflict_until_an_amendment_settles_them(prov, other, url):
    other("ingest", "--run", "r", f"spec={write('another', 'x')}", "--group", "g")
    assert "r is in conflict" in other("push", url).stderr
    assert "r is in conflict" in prov("pull", url).stderr
    assert prov.marks() == {"r": "unverified"} and prov.faults("r") == {"no_conflict": "failed"}
    assert "is in conflict" in prov.error("ingest", "--run", "r", "spec=spec")
    settled = prov("ingest", "--run", "r", "spec=spec", "--amend", "r", "--reason", "this was the real one")
    assert f'on another side, spec: recorded "{sha(b"x")[:8]}' in settled.stdout
    prov("push", url)
    assert "r was amended elsewhere" in other("pull", url).stderr
    assert other.faults("r") == {} and len(other.verdict("r")["bindings"]) == 4


def test_the_same_declaration_from_two_machines_is_no_conflict(prov, other, url):
    other("ingest", "--run", "r", f"weights={write('renamed', MODEL)}", "spec=spec", "--group", "g")
    other("ingest", "--run", "r", "harness=harness", "--commit", "tal=repo")
    other("pull", url)
    assert other.faults("r") == {}


def test_a_remote_can_neither_mark_a_run_here_nor_change_it_silently(prov, url):
    prov.damage(sha(SPEC)), prov("verify", "r", code=1), prov("push", url, code=None)
    remote = Remote(url)
    with open_session(prov.root) as session:
        history = History(session.ledger, "r")
        (latest,) = history.verdicts(session.id)
    remote.append([Entry.new("run/r", "verified", {**latest.entry.body, "qualified": True}, after=[latest])])
    prov("pull", url)
    assert prov.marks() == {"r": "refused"}

    record, packer = Run("r", "g").encode(), remote.packer()
    packer.add(sha(record), record), packer.flush()
    remote.append(
        [Entry.new("run/r", "declared", {"group": "g"}, after=history.current, objects=[sha(record)])]
    )
    assert prov.faults("r", "--remote", url)["no_silent_change"] == "failed"
    remote.append([Entry.new("run/r", "excluded", {"reason": "why"})])
    said = prov.error("pull", url, code=1)
    assert "with no amendment" in said and "r was excluded elsewhere: why" in said
    assert (prov.json("show", "r")["versions"], prov.marks()) == (1, {"r": "excluded"})


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (("ingest", "--run", "r", "spec=model", "--amend", "r", "--reason", "why"), "record_intact"),
        (("policy", "use", "p.toml", "--group", "g"), "policy_intact"),
    ],
)
def test_damage_to_a_change_does_not_leave_the_older_state_qualified(prov, other, url, bucket, change, fault):
    other("pull", url), write("p.toml", "name = 'mine'")
    before = set(stored_files(bucket / "packs"))
    prov(*change), prov("push", url)
    (pack,) = set(stored_files(bucket / "packs")) - before
    flip(pack, 0)
    assert "arrived incomplete" in other.error("pull", url, code=1)
    assert other.faults("r")[fault] == "failed"
    prov("push", url, "--repair"), other("pull", url)
    assert other.faults("r") == {}


def test_runs_do_not_go_up_without_their_groups_policy(prov, url, tmp_path):
    before = set(stored_files(prov.root / "packs"))
    prov("policy", "use", write("p.toml", "name = 'strict'\nrequire = ['video']"), "--group", "g")
    (pack,) = set(stored_files(prov.root / "packs")) - before
    flip(pack, 0)
    second = (tmp_path / "second").as_uri()
    assert "r was left behind" in prov.error("push", second, code=1)
    assert "No run or group" in Prov("fresh").error("verify", "r", "--remote", second)


def test_a_run_that_left_a_group_moves_with_it(prov, other, url):
    other("pull", url)
    prov("ingest", "--run", "r", "spec=spec", "--group", "h", "--amend", "r", "--reason", "why")
    prov("push", url, "g"), other("pull", url, "g")
    assert other.json("show", "r")["group"] == "h"


def test_healing_from_a_remote_brings_a_folder_whole(prov, other, url):
    tree = prov.json("ingest", "harness")["stored"][0]["digest"]
    other("ingest", write("mine/m.json", {"code_sha256": tree}))
    other("fsck", "--repair", "--from", url)
    assert other.verdict("mine")["bindings"][0]["detail"].startswith("1 file")


def test_files_that_neither_side_has_are_told_of(prov, other, url):
    prov("ingest", write("lacking/m.json", {"x_sha256": sha(b"absent")}))
    for done in (prov("push", url), other("pull", url)):
        assert "Neither side has all the files of lacking." in done.stderr


def test_a_purge_reaches_a_pack_whose_table_is_damaged(prov, url, bucket):
    (pack,) = stored_files(bucket / "packs")
    flip(pack, pack.read_bytes().index(bytes.fromhex(sha(SPEC))))
    prov("purge", sha(SPEC), "--reason", "private"), prov("push", url)
    assert not any(SPEC in path.read_bytes() for path in stored_files(bucket))


def test_a_purge_that_was_undone_elsewhere_still_stands_here(prov, other, url):
    prov("purge", sha(SPEC), "--reason", "private"), prov("push", url), other("pull", url)
    other("purge", sha(SPEC), "--undo", "--reason", "it is not"), other("ingest", "spec"), other("push", url)
    prov("pull", url)
    assert prov.faults("r") == prov.faults("r", "--remote", url) == {"spec": "missing"}
    assert "undone elsewhere" in prov.error("push", url, code=1)
    prov("purge", sha(SPEC), "--undo", "--reason", "again"), prov("purge", sha(SPEC), "--reason", "it is")
    prov("push", url)
    assert sha(SPEC) not in Remote(url).digests()


@pytest.mark.parametrize("data", [MODEL, SPEC], ids=["large", "small"])
def test_a_purged_object_leaves_the_remote_and_never_comes_back(prov, other, url, bucket, data):
    other("ingest", "--run", "local", f"copy={write('copy', data)}")
    other("pull", url), other("verify", "--all")
    prov("purge", sha(data), "--reason", "private"), prov("push", url)
    other("push", url, "r"), prov("pull", url)
    assert sha(data) not in Remote(url).digests() and not any(
        data in path.read_bytes() for path in stored_files(bucket)
    )
    prov("cat", sha(data), code=1)
    assert "purged elsewhere" in other("pull", url).stderr
    assert set(other.marks().values()) == {"unverified"} and list(other.faults("r").values()) == ["missing"]


def test_urls_that_cannot_be_used(prov, url, tmp_path, monkeypatch):
    assert "hunter2" not in prov.error("remote", "add", "team", "s3://key:hunter2@bucket/x")
    assert "neither s3://" in prov.error("push", "nowhere")
    assert "does not exist" in prov.error("pull", (tmp_path / "unmounted").as_uri(), code=3)
    assert "is a store, not a remote" in prov.error("push", prov.root.as_uri())
    monkeypatch.delitem(sys.modules, "provenance.store.s3", raising=False)
    monkeypatch.setitem(sys.modules, "botocore", None)
    monkeypatch.delitem(sys.modules, "provenance.store.s3_client", raising=False)
    assert "prov-store[remote]" in prov.error("push", "s3://bucket")


def test_a_group_takes_its_policy_along_before_it_has_a_run(prov, other, url):
    prov("policy", "use", write("p.toml", "name = 'strict'\nrequire = ['video']"), "--group", "later")
    prov("push", url, "later"), other("pull", url, "later")
    other("ingest", "--run", "first", f"notes={write('first.txt', 'synthetic')}", "--group", "later")
    assert other.faults("first") == {"required_roles": "failed"}
    assert "No run or group is named latter" in prov.error("push", url, "latter")


def test_the_fix_for_what_a_remote_has_lost_is_a_push(prov, url, bucket):
    for path in bucket.rglob(f"*{sha(MODEL)[2:]}"):
        path.unlink()
    (lost,) = (b for b in prov.verdict("r", "--remote", url)["bindings"] if b["status"] == "missing")
    words = shlex.split(lost["mend"], comments=True)
    prov(*words[words.index("push") :])
    assert prov.faults("r", "--remote", url) == {}
