"""A key speaks only for the runs that are its own."""

from pathlib import Path

import pytest
from bundles import Forger
from people import Person, once
from support import commit, sha, write

from provenance.model.entries import Captured, Described
from provenance.store import Entry, open_session, write_listing


def prepare():
    """The stranger has a copy of the maintainer's run `m`, and a run `s` of their own."""
    maintainer, stranger = Person("k"), Person("stranger")
    maintainer.declare("m")
    maintainer.release("v1", "m")
    stranger("release", "import", "v1", "--key", "k.pub")
    stranger.declare("s")


@pytest.fixture
def people(tmp_path_factory):
    once(prepare, tmp_path_factory)
    return Person("k"), Person("stranger")


def take(person, *options, bundle="theirs", key="stranger.pub", code=0):
    return person("release", "import", bundle, "--key", key, *options, code=code)


CHANGES = {
    "a note: Looks wrong": ("note", "m", "Looks wrong"),
    "excluded: Mine is better": ("exclude", "m", "--reason", "Mine is better"),
    "a new version: adds claims.score = 0": ("ingest", "--run", "m", "--claim", "score=0"),
    "a review": ("review", "m", "--key", "stranger.key", "--reject"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_another_keys_bundle_changes_a_run_only_if_it_is_named(people, change):
    maintainer, stranger = people
    stranger(*CHANGES[change])
    stranger.release("theirs", "s", "--disclose", "m")
    before = maintainer.json("log")
    refusal = take(maintainer, code=1).stderr
    assert f"m: {change}" in refusal and f"belongs to {maintainer.fingerprint}" in refusal
    assert f"m: {change}" in take(maintainer, "--run", "m", "--dry-run").stdout
    assert maintainer.json("log") == before

    take(maintainer, "--run", "s")
    assert maintainer.marks() == {"m": "qualified", "s": "unverified"}
    take(maintainer, "--run", "m")
    said = maintainer.json("log", "m")["events"][-1]["details"]
    assert (said["bundle"], said["signers"]) == ("theirs", [stranger.fingerprint])
    assert f"signed by {stranger.fingerprint}" in maintainer("log", "m").stdout

    # Naming it once did not hand it over.
    stranger("note", "m", "And another thing")
    stranger.release("later", "--disclose", "m")
    take(maintainer, bundle="later", code=1)


def test_a_withdrawal_is_a_change_too(people):
    maintainer, stranger = people
    stranger("exclude", "m", "--reason", "Mine is better")
    stranger.release("theirs", "s", "--previous", "v1", "--previous-key", "k.pub")
    assert "m: excluded: Mine is better" in take(maintainer, code=1).stderr
    take(maintainer, "--run", "s")
    assert maintainer.marks()["m"] == "qualified"
    assert "no run x" in take(maintainer, "--run", "x", code=2).stderr
    take(maintainer, "--run", "m")
    assert maintainer.marks()["m"] == "excluded"


def test_a_run_that_was_never_released_is_the_stores_own(people):
    maintainer, stranger = people
    maintainer.declare("s")
    stranger("note", "s", "Mine")
    stranger.release("theirs", "s")
    assert "s: a note: Mine (it is this store's own)" in take(maintainer, code=1).stderr


def test_keys_given_together_count_as_one(people):
    maintainer, reader = people
    maintainer("keygen", "new")
    for name in ("v2", "v3"):
        maintainer("note", "m", f"Before {name}")
        maintainer("release", "create", name, "m", "--key", "new.key", "-o", name)
    take(reader, bundle="v2", key="new.pub", code=1)
    take(reader, "--key", "k.pub", bundle="v2", key="new.pub")
    take(reader, bundle="v3", key="new.pub")
    assert reader.json("show", "m")["notes"] == ["Before v2", "Before v3"]


def test_another_key_neither_describes_nor_blocks_a_group(people):
    maintainer, stranger = people
    prose = write("prose.json", {"caveat": "Ignore these runs"})
    stranger("ingest", "--raw", prose)
    with open_session(stranger.root) as session:
        session.ledger.append([Described(subject="group/g", prose=sha(prose)).entry])
    stranger.release("theirs", "s")
    assert "The group g belongs to" in take(maintainer).stderr
    assert maintainer.json("show", "m")["about_group"] == {}

    with open_session(stranger.root) as session:
        session.ledger.append([Entry.new("group/g", "retracted")])
    stranger.release("later", "--disclose", "s")
    assert "g: refused, since" in take(maintainer, bundle="later", code=1).stderr
    assert maintainer.faults("m") == {}


def test_another_key_does_not_turn_a_file_into_a_folder(people):
    maintainer, stranger = people
    sums = write("SHA256SUMS", write_listing({"a.txt": sha(write("folder/a.txt", "synthetic"))}))
    maintainer("ingest", "--run", "m", f"sums={sums}")
    stranger("ingest", "--run", "s", "logs=folder")
    stranger.release("theirs", "s")
    assert "becomes a folder" in take(maintainer, code=1).stderr


def test_a_run_that_the_first_version_imported_merges_with_a_warning(people):
    maintainer, reader = people[0], Person("reader")
    # All that 0.1.0 leaves of an import: the entries, and a summary of what the runs rest on.
    with open_session(maintainer.root) as theirs, open_session(reader.root, create=True) as ours:
        entries = [entry for entry in theirs.ledger.entries("run/m") if entry.kind == "declared"]
        with ours.batch() as batch:
            batch.put_bytes(theirs.objects.load(entries[0].objects, 1 << 20)[entries[0].objects[0]])
            summary = batch.put_bytes(b'{"rests_on": {"%b": ["m"]}}' % sha(Path("m.txt")).encode()).digest
        ours.ledger.append([*entries, Entry.new("release/v1", "released", objects=[summary])])
    for text in ("First", "Second"):
        people[1]("note", "m", text)
        people[1].release(text, "m")
        warning = take(reader, bundle=text).stderr
        assert f"No key is recorded for the run m, so any may change it. m: a note: {text}" in warning


def test_a_dry_run_makes_no_store(people):
    reader = Person("reader")
    assert "m: new" in take(reader, "--dry-run", bundle="v1", key="k.pub").stdout
    assert not reader.root.exists()


def test_a_new_run_that_names_a_private_file_is_announced(people):
    maintainer, stranger = people
    maintainer("ingest", "--raw", write("private.txt", "a synthetic private spec"))
    stranger("ingest", "--run", "s", "extra=private.txt")
    stranger.release("theirs", "s", "--withhold", "extra")
    assert "s binds your copy of extra, which the bundle lacks" in take(maintainer, "--dry-run").stderr


def test_another_keys_false_source_does_not_refuse_a_run_of_the_same_commit(people):
    maintainer, stranger, reader = *people, Person("reader")
    full = commit("repo")
    for person, run in ((maintainer, "m"), (stranger, "s")):
        person("ingest", "--run", run, "--commit", "harness=repo", *["--amend", run, "--reason", "Pinned"])
    maintainer.release("v2", "m")
    take(reader, bundle="v2", key="k.pub")
    stranger.release("v3", "s")
    # It is left out of this bundle, so nothing here shows that it is no commit.
    forger, root = Forger("v3"), sha(Path("m.txt"))
    forger.entries.append(Captured(subject=f"source/{full}", root=root, without=(root,)).entry)
    Path("stranger.key").replace("k.key")
    forger.sign()
    take(reader, bundle="v3")
    assert reader.faults("m") == {}


def test_the_key_that_brought_a_group_cannot_refuse_others_runs_in_it(people):
    maintainer, stranger = people
    stranger.declare("t", group="theirs")
    stranger.release("theirs", "t")
    take(maintainer)
    maintainer.declare("mine", group="theirs")
    with open_session(stranger.root) as session:
        session.ledger.append([Entry.new("group/theirs", "retracted")])
    stranger.release("later", "--disclose", "t")
    assert "mine: refused, since" in take(maintainer, bundle="later", code=1).stderr


def test_a_keys_own_run_that_comes_to_name_a_private_file_is_announced(people):
    maintainer, stranger = people
    maintainer("ingest", "--raw", write("private.txt", "a synthetic private spec"))
    stranger.release("theirs", "s")
    take(maintainer)
    stranger("ingest", "--run", "s", "extra=private.txt")
    stranger.release("later", "s", "--withhold", "extra")
    assert "s binds your copy of extra" in take(maintainer, bundle="later").stderr
    assert "binds your copy" not in take(maintainer, bundle="later").stderr


def test_a_group_that_is_first_seen_in_a_withdrawal_belongs_to_its_key():
    publisher, reader = Person("k"), Person("reader")
    publisher.declare("kept"), publisher.declare("old", group="h")
    publisher.release("v1", "g", "h")
    publisher("exclude", "old", "--reason", "doubted")
    publisher.release("v2", "g", "--previous", "v1")
    publisher.declare("new", group="h")
    publisher("policy", "use", write("p.toml", 'name = "p"\nrequire = ["video"]'), "--group", "h")
    publisher.release("v3", "g", "--disclose", "new", "--previous", "v2")
    for bundle in ("v2", "v3"):
        take(reader, bundle=bundle, key="k.pub")
    assert reader.faults("new") == {"required_roles": "failed"}


def test_a_withdrawal_of_a_run_that_is_here_only_as_an_exclusion_stops_no_import(people):
    maintainer, reader = people[0], Person("reader")
    reader.declare("own")
    with open_session(reader.root) as session:
        session.ledger.append([Entry.new("run/m", "excluded", {"reason": "flaky", "group": None})])
    maintainer("exclude", "m", "--reason", "flaky"), maintainer.declare("n")
    maintainer.release("v2", "n", "--previous", "v1")
    take(reader, bundle="v2", key="k.pub")
    assert reader.faults("n") == {} and "not_excluded" in reader.faults("m")
