"""Commands on a store that has lost part of itself must not make it worse."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from provenance.store.ledger import shard_of
from support import LARGE, check, commit, noise, sha, write

from provenance.model.history import History
from provenance.store import Ledger, open_session, unmirrored

PRUNE_NOW = "gc", "--prune", "--grace-days", "0"
DATA = noise(LARGE)


@pytest.fixture(autouse=True)
def qualified(prov):
    prov("ingest", "--run", "r", f"data={write('data.bin', DATA)}", "--group", "g")
    assert prov.faults("r") == {}


def damage_record(prov):
    with open_session(prov.root) as session:
        (version,) = History(session.ledger, "r").current
    prov.damage(version.record)


def test_nothing_is_pruned_without_a_ledger(prov):
    shutil.move(prov.root / "ledger", "moved")
    shutil.rmtree(prov.root / "mirror")
    assert "ledger is empty or gone" in prov.error(*PRUNE_NOW, code=3)
    prov("fsck", code=1)
    (prov.root / "index.sqlite").unlink()
    assert "ledger is empty or gone" in prov.error(*PRUNE_NOW, "--stray-records", code=3)
    shutil.move("moved", prov.root / "ledger")
    assert prov.faults("r") == {}


def folder_of(prov, subject, top="ledger"):
    return prov.root / top / shard_of(subject)


@pytest.mark.parametrize("lost", ["file", "subfolder", "ledger"])
@pytest.mark.parametrize("is_from_0_1_0", [False, True])
def test_a_lost_exclusion_is_noticed_without_the_index_and_restored(prov, lost, is_from_0_1_0):
    prov("ingest", "--run", "other", f"notes={write('notes.txt', 'synthetic')}")
    prov("exclude", "r", "--reason", "synthetic")
    if is_from_0_1_0:
        shutil.rmtree(prov.root / "mirror")
        prov("show", "other")
    if lost == "file":
        for path in folder_of(prov, "run/r").iterdir():
            if b'"excluded"' in path.read_bytes():
                path.unlink()
    else:
        shutil.rmtree(folder_of(prov, "run/r") if lost == "subfolder" else prov.root / "ledger")
    (prov.root / "index.sqlite").unlink()
    for command in (("verify", "r"), ("verify", "--all"), ("runs",), ("gc",), PRUNE_NOW):
        assert "prov fsck --repair" in prov.error(*command, code=3)
    damage = prov.json("fsck", code=1)["damage"]
    assert {(found["kind"], found["mend"]) for found in damage} == {("ledger_gone", "prov fsck --repair")}
    assert ["r"] in [found["runs"] for found in damage]
    assert prov.json("fsck", "--repair")["repaired"] == damage
    assert prov.json(*PRUNE_NOW)["pruned"] == {}
    assert prov.faults("r") == {"not_excluded": "failed"}


def test_a_lost_group_policy_stops_the_verdict_on_its_runs(prov):
    prov("policy", "use", write("p.toml", "name = 'strict'\nrequire = ['model']"), "--group", "g")
    shutil.rmtree(folder_of(prov, "group/g"))
    assert "is lost" in prov.error("verify", "r", code=3)
    prov("fsck", "--repair")
    assert prov.faults("r") == {"required_roles": "failed"}


def test_files_that_0_1_0_merged_are_no_loss_and_the_merged_one_is_watched(prov):
    prov("exclude", "r", "--reason", "synthetic")
    shard = folder_of(prov, "run/r")
    # As its gc does, which knows nothing of the mirror.
    merged = b"".join(path.read_bytes() for path in sorted(shard.glob("*.log")))
    shutil.rmtree(shard)
    for ending in (".log", ".copy"):
        write(shard / f"{sha(merged)}{ending}", merged)
    assert prov.json("fsck")["warnings"] == []
    assert prov.json(*PRUNE_NOW)["pruned"] == {}
    assert [path.name for path in folder_of(prov, "run/r", "mirror").iterdir()] == [f"{sha(merged)}.log"]
    shutil.rmtree(shard)
    assert "is lost" in prov.error("verify", "r", code=3)


def test_files_that_0_1_0_merged_are_no_loss_before_there_is_a_mirror(prov):
    prov("exclude", "r", "--reason", "synthetic")
    prov("ingest", "--run", "other", f"notes={write('notes.txt', 'synthetic')}")
    prov.verdict("r")
    shard = folder_of(prov, "run/r")
    merged = b"".join(path.read_bytes() for path in sorted(shard.glob("*.log")))
    for folder in (shard, prov.root / "mirror"):
        shutil.rmtree(folder)
    for ending in (".log", ".copy"):
        write(shard / f"{sha(merged)}{ending}", merged)
    assert prov.faults("r") == {"not_excluded": "failed"}


def test_a_folder_whose_mark_is_lost_keeps_its_files(prov):
    write("weights/w.dat", "a member")
    digest = prov.json("ingest", "weights")["stored"][0]["digest"]
    prov("ingest", write("manifest.json", {"id": "declared", "dataSha256": digest}))
    for top in ("ledger", "mirror"):
        shutil.rmtree(folder_of(prov, f"tree/{digest}", top))
    assert f"the mark as a folder of {digest}" in prov("fsck", code=1).output
    assert "Nothing was pruned" in prov.error(*PRUNE_NOW, code=3)
    (prov.root / "index.sqlite").unlink()
    assert prov.json(*PRUNE_NOW)["pruned"] == {}


def test_what_only_the_index_or_a_stray_record_remembers_is_not_pruned(prov):
    prov("ingest", "--run", "r", f"folder={write('folder/a.txt', 'a member').parent}")
    prov("ingest", "--run", "other", f"notes={write('notes.txt', 'synthetic')}")
    for top in ("ledger", "mirror"):
        shutil.rmtree(folder_of(prov, "run/r", top))
    assert "a record of r, which" in prov("fsck", "--repair", code=1).stderr
    prov("purge", sha(b"synthetic"), "--reason", "private")
    assert "a record of r, which" in prov.error(*PRUNE_NOW, code=3)
    (prov.root / "index.sqlite").unlink()
    assert "holds a record of r that" in prov("fsck").stderr
    unbound = write("unbound.bin", noise(LARGE + 1))
    prov("ingest", unbound)
    assert prov.json(*PRUNE_NOW)["pruned"].keys() == {sha(unbound)}
    assert {sha(DATA), sha(b"a member")} <= prov.json(*PRUNE_NOW, "--stray-records")["pruned"].keys()


def test_an_exclusion_that_was_lost_before_it_was_mirrored_is_noticed_through_the_index(prov, monkeypatch):
    # What `verify` leaves is never searched, so no amount of it can use up the search.
    monkeypatch.setattr(unmirrored, "_MOST_STEPS", 0)
    prov("exclude", "r", "--reason", "synthetic")
    prov("ingest", "--run", "other", f"notes={write('notes.txt', 'synthetic')}")
    prov("verify", "other")  # The index does not read the file that this leaves.
    shutil.rmtree(prov.root / "mirror")
    for path in folder_of(prov, "run/r").iterdir():
        if b'"excluded"' in path.read_bytes():
            path.unlink()
    for command in (("verify", "r"), ("fsck", "--repair"), PRUNE_NOW):
        assert "may have held an exclusion" in prov.error(*command, code=3)
    (prov.root / "index.sqlite").unlink()
    prov("exclude", "r", "--reason", "synthetic")


@pytest.mark.parametrize("is_lost", [False, True])
def test_what_0_1_0_wrote_beside_a_mirror_is_held_to_the_index(prov, is_lost):
    prov("policy", "use", write("p.toml", "name = 'strict'\nrequire = ['model']"), "--group", "g")
    shard = folder_of(prov, "group/g")
    # As 0.1.0 leaves it.
    shutil.rmtree(folder_of(prov, "group/g", "mirror"))
    with closing(sqlite3.connect(prov.root / "index.sqlite")) as index, index:
        index.execute("DELETE FROM decisions")
        index.executemany(
            "DELETE FROM read_for_decisions WHERE name = ?", [(p.stem,) for p in shard.iterdir()]
        )
    if is_lost:
        shutil.rmtree(shard)
        for command in (("verify", "r"), ("fsck",), PRUNE_NOW):
            assert "ledger files that are lost" in prov.error(*command, code=3)
    else:
        assert prov.json(*PRUNE_NOW)["pruned"] == {}
        assert prov.faults("r") == {"required_roles": "failed"}


def test_a_repeated_entry_that_0_1_0_dropped_in_a_merge_is_no_loss(prov):
    prov("note", "r", "synthetic"), prov("ingest", "--run", "other", "data=data.bin")
    shard = folder_of(prov, "run/r")
    for path in (*shard.iterdir(), *folder_of(prov, "run/r", "mirror").iterdir()):
        shutil.move(path, f"{path.parts[-3]}-{path.name}")
    merged = b"".join(path.read_bytes() for path in sorted(Path().glob("ledger-*.log")))
    for ending in (".log", ".copy"):
        write(shard / f"{sha(merged)}{ending}", merged)
    with closing(sqlite3.connect(prov.root / "index.sqlite")) as index, index:
        index.execute("DELETE FROM read_for_decisions")
        index.execute("INSERT INTO segments VALUES (?)", [sha(b"a file whose only entry was a repeat")])
    assert prov.faults("r") == {}


def test_opening_a_store_lists_no_subfolder_that_is_mirrored(prov, monkeypatch):
    for shard in prov.root.glob("ledger/*"):
        os.utime(shard, (0, 0))
    listed = []
    monkeypatch.setattr(Ledger, "segments", lambda _, shard: listed.append(shard) or [])
    with open_session(prov.root):
        assert listed == []


@pytest.mark.parametrize("command", [PRUNE_NOW, ("fsck",), ("runs",)])
def test_a_link_to_a_ledger_that_is_not_mounted_is_no_empty_ledger(prov, command, tmp_path):
    shutil.move(prov.root / "ledger", "moved")
    (prov.root / "ledger").symlink_to(tmp_path / "mounted")
    assert "ledger" in prov.error(*command, code=3)
    shutil.move("moved", "mounted")
    assert prov.faults("r") == {}


def test_a_purge_takes_the_mark_of_a_run_whose_record_cannot_be_read(prov):
    damage_record(prov)
    prov("purge", sha(DATA), "--reason", "private", code=None)
    assert prov.marks() == {"r": "unverified"}


def test_the_same_ingest_heals_a_lost_record(prov):
    damage_record(prov)
    assert "repeat the prov ingest" in check(prov.verdict("r"), "record_intact")["mend"]
    assert "unchanged" in prov("ingest", "--run", "r", "data=data.bin").stdout
    assert prov.faults("r") == {}


def test_an_amendment_of_a_lost_record_keeps_the_group_and_its_policy(prov):
    prov("policy", "use", write("p.toml", "name = 'strict'\nrequire = ['model']"), "--group", "g")
    damage_record(prov)
    command = "ingest", "--run", "r", f"notes={write('notes.txt', 'synthetic')}"
    assert "has a damaged record" in prov.error(*command)
    assert "dropped all that the lost record held" in prov(*command, "--amend", "r", "--reason", "x").stdout
    assert prov.faults("r") == {"required_roles": "failed"}


def test_a_purge_names_the_files_of_a_folder_that_it_leaves(prov):
    member = write("folder/notes.txt", "synthetic")
    (stored,) = prov.json("ingest", "folder")["stored"]
    assert f"{sha(member)[:12]} (notes.txt)" in prov("purge", stored["digest"], "--reason", "private").stderr


def test_a_purge_doubts_a_digest_that_only_leftovers_could_hold(prov):
    write(prov.root / "tmp/left.tmp", "left by a crash")
    assert "Check the digest" in prov("purge", sha(b"mistyped"), "--reason", "private").stderr


def test_the_index_tells_of_an_exclusion_that_ledger_and_mirror_have_lost(prov):
    prov("ingest", "--run", "a", f"notes={write('a.txt', 'Synthetic')}")
    prov("exclude", "a", "--reason", "a synthetic leak")
    for folder in ("ledger", "mirror"):
        for path in (prov.root / folder).glob("*/*"):
            if b"a synthetic leak" in path.read_bytes():
                path.unlink()
    prov("ingest", "--run", "b", "notes=a.txt")
    for command, code in ((("fsck",), 1), (("fsck", "--repair"), 1), (("gc", "--prune"), 3)):
        assert "The index knows an exclusion of a, which" in prov(*command, code=code).stderr


@pytest.mark.parametrize(
    ("decision", "named"),
    [
        (("exclude", "r", "--reason", "synthetic"), "an exclusion of r"),
        (("policy", "use", "strict.toml", "--group", "g"), "a policy setting of g"),
        (("ingest", "--run", "r", "model=page.html"), "a later version of r"),
        (("review", "r", "--key", "k.key", "--reject"), "a review of r"),
    ],
)
def test_no_run_is_judged_without_a_decision_that_only_the_index_remembers(prov, decision, named, tmp_path):
    write("strict.toml", "name = 'strict'\nrequire = ['model']")
    write("page.html", "<!DOCTYPE html><html><title>Sign in</title></html>")
    prov("keygen", "k")
    prov("ingest", "--run", "other", "data=data.bin")
    stale, backup = (tmp_path / "stale").as_uri(), (tmp_path / "backup").as_uri()
    prov("push", stale)
    before = set(prov.root.glob("*/??/*"))
    prov(*decision)
    prov("push", backup)
    faults = prov.faults("r")
    for path in {*prov.root.glob("ledger/*/*"), *prov.root.glob("mirror/*/*")} - before:
        path.unlink()

    release = "release", "create", "v1", "r", "--key", "k.key", "-o", "v1"
    for command in (("verify", "r"), ("verify", "--all", "--dry-run"), release, ("push", stale)):
        assert f"{named}, which the ledger has lost" in prov.error(*command, code=3)
    assert named in prov.error("verify", "r", "--remote", stale, code=3)
    for command in (("runs",), ("table",), ("show", "r")):
        said = prov(*command)
        assert f"The ledger has lost {named}" in said.stderr and "unverified" in said.stdout
    assert prov.api.runs(verdict="qualified") == [] and prov.api.show("other").loss is None
    prov("fsck", "--repair", code=1)
    assert prov.faults("other") == {}
    prov("pull", backup)
    prov("fsck")
    assert prov.faults("r") == faults


def lose_exclusions(prov, *tops):
    for path in (path for top in tops for path in prov.root.glob(f"{top}/*/*")):
        if b'"kind":"excluded"' in path.read_bytes():
            path.unlink()


def test_a_verdict_tells_of_an_exclusion_that_has_left_no_other_trace(prov):
    prov("exclude", "r", "--reason", "synthetic")
    assert prov.faults("r") == {"not_excluded": "failed"}
    lose_exclusions(prov, "ledger", "mirror")
    (prov.root / "index.sqlite").unlink()
    assert "A verdict shows that r was excluded" in prov.error("verify", "r", code=3)
    assert "The ledger has lost an exclusion of r" in prov("runs").stderr
    prov("fsck", code=1), prov(*PRUNE_NOW, code=3)
    prov("exclude", "r", "--reason", "again"), prov("exclude", "r", "--undo", "--reason", "cleared")
    assert prov.faults("r") == {}


def test_fsck_mirrors_a_copy_whose_folders_lost_their_times(prov):
    prov("exclude", "r", "--reason", "synthetic")
    lose_exclusions(prov, "mirror")
    for shard in prov.root.glob("ledger/*"):
        os.utime(shard, (0, 0))
    prov("fsck")
    lose_exclusions(prov, "ledger")
    assert "restores it from the store's mirror" in prov.error("verify", "r", code=3)


def test_a_rule_may_be_named_as_the_check_for_exclusions(prov):
    policy = write("p.toml", "name = 'mine'\n[[rule]]\nname = 'not_excluded'\nexpect = 'false'")
    prov("verify", "r", "--policy", policy, code=1)
    assert prov.faults("r") == {}


def test_what_0_1_0_put_into_the_index_is_read_again_for_decisions(prov):
    prov("exclude", "r", "--reason", "synthetic")
    with closing(sqlite3.connect(prov.root / "index.sqlite")) as index:
        index.executescript("DELETE FROM decisions; DELETE FROM read_for_decisions")
    prov("ingest", "--run", "other", "data=data.bin")
    lose_exclusions(prov, "ledger", "mirror")
    assert "The index knows an exclusion of r" in prov.error("verify", "r", code=3)


def test_a_lost_purge_or_source_is_noticed_and_all_losses_are_named_together(prov):
    head = commit("repo")
    prov("ingest", "--run", "other", f"notes={write('notes.txt', 'synthetic')}", "--commit", "harness=repo")
    prov("purge", sha(b"synthetic"), "--reason", "private")
    for top in ("ledger", "mirror"):
        for subject in ("purges", f"source/{head}"):
            for path in folder_of(prov, subject, top).iterdir():
                if f'"{subject}"'.encode() in path.read_bytes():
                    path.unlink()
    for command in (("verify", "r"), PRUNE_NOW):
        assert f"a purge of an object, the source of {head}" in prov.error(*command, code=3)


def test_reading_for_decisions_keeps_the_record_that_an_index_of_0_1_0_knows(prov):
    prov("ingest", "--run", "r", "--claim", "seed=1")
    for path in [*prov.root.glob("ledger/*/*"), *prov.root.glob("mirror/*/*")]:
        if b'"extended"' in path.read_bytes():
            path.unlink()
    with closing(sqlite3.connect(prov.root / "index.sqlite")) as index, index:
        left = [(path.stem,) for path in prov.root.glob("ledger/*/*")]
        index.executemany("DELETE FROM read_for_decisions WHERE name = ?", left)
    prov("ingest", "--run", "other", "data=data.bin")
    assert "a record of r, which" in prov("fsck", code=1).stderr


@pytest.mark.parametrize(
    "command",
    [("verify", "--all"), ("verify", "h"), ("release", "create", "v", "h", "--key", "k.key", "-o", "v")],
)
def test_a_group_does_not_pass_for_having_lost_its_refused_run(prov, command):
    prov("keygen", "k")
    prov("ingest", "--run", "sound", f"spec={write('s.txt', 'synthetic')}", "--group", "h")
    prov("run", "crashed", "--group", "h", "--output", "result=none", "--", "false", code=1)
    for top in ("ledger", "mirror"):
        shutil.rmtree(folder_of(prov, "run/crashed", top))
    assert "of crashed, which the ledger has lost" in prov.error(*command, code=3)
    assert prov.faults("sound") == {}
