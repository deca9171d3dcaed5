"""A commit's source: capturing it, checking it, and keeping it in the store."""

import json
import os
import shutil
from pathlib import Path

import pytest
from bundles import all_bytes, create, verified
from support import Prov, commit, git, sha, write

from provenance.model import source_limits
from provenance.model.entries import Captured
from provenance.model.source_graph import read_sources
from provenance.store import open_session

CODE = "print('synthetic private code')\n"
FILES = {"play.py": CODE, "lib/hidden_name.py": "LEVEL = 1\n"}
REQUIRING = 'name = "strict"\nrequire_source = ["harness"]\n'


def pin(prov, run="r", *more):
    return prov(
        "ingest", "--run", run, f"data={write('data.txt', 'synthetic')}", "--commit", "harness=repo", *more
    )


def source(prov, *options):
    (found,) = prov.verdict("r", *options)["sources"]
    return found


def stored(prov):
    with open_session(prov.root) as session:
        return session.objects.digests()


@pytest.fixture
def head(prov):
    found = commit("repo", FILES)
    pin(prov)
    return found


@pytest.mark.parametrize("algorithm", ["sha1", "sha256"])
def test_source_is_checked_with_no_repository_and_no_git(prov, algorithm, monkeypatch):
    commit("repo", FILES, f"--object-format={algorithm}")
    pin(prov)
    shutil.rmtree("repo")
    monkeypatch.setenv("PATH", "")
    assert (source(prov)["status"], source(prov)["files"]) == ("ok", 2)
    assert json.loads((prov.root / "store.json").read_text())["format"] == 2


def test_a_damaged_file_refuses_the_run_until_its_repository_is_named(prov, head):
    prov.damage(sha(CODE.encode()))
    assert prov.faults("r")["source_intact"] == "failed"
    assert "r" in prov.json("fsck", code=1)["damage"][0]["runs"]
    assert prov.faults("r", "--repo", "harness=repo") == {}


def test_another_commits_files_never_pass(prov, head):
    other = commit("repo", {"play.py": "changed\n"})
    pin(prov, "s")
    with open_session(prov.root) as session:
        found = read_sources(session.objects, session.ledger, [head, other])
        assert found[head].graph.check(head, found[other].capture).status == "corrupt"
        top = session.objects.load([found[head].capture.root], 1 << 20)[found[head].capture.root]
        tree = top.split(b"\n")[1].decode()
        listing = session.objects.load([tree], 1 << 20)[tree]
        for digest, status in [(sha(b"changed\n"), "corrupt"), ("0" * 64, "missing")]:
            with session.batch() as batch:
                forged = batch.put_bytes(listing.replace(sha(CODE.encode()).encode(), digest.encode())).digest
                root = batch.put_bytes(top.replace(tree.encode(), forged.encode())).digest
            graph = type(found[head].graph)(session.objects, (), [root])
            graph.read_files()
            checked = graph.check(head, Captured(subject=f"source/{head}", root=root))
            assert (checked.status, [file.path for file in checked.files()]) == (
                status,
                ["lib/hidden_name.py"],
            )


def test_a_second_commit_stores_only_what_changed(prov, head):
    before = stored(prov)
    commit("repo", {"play.py": "changed\n"})
    pin(prov, "s")
    # The file, its folder, the commit as a node and as a pin, and the run's record.
    assert len(stored(prov) - before) == 5


def test_past_the_limit_the_pin_stands_and_only_a_named_repository_adds_its_source(prov, monkeypatch):
    commit("repo", FILES)
    with monkeypatch.context() as patch:
        patch.setattr(source_limits, "SOURCE_BYTES", 10)
        assert "pinned without its source" in pin(prov).stderr
    assert prov.faults("r") == {} and "over the limit" in source(prov)["detail"]
    assert prov.faults("r", "--policy", write("p.toml", REQUIRING)) == {"required_source": "failed"}
    assert json.loads((prov.root / "store.json").read_text())["format"] == 1
    assert prov.faults("r", "--policy", "p.toml", "--repo", "harness=repo") == {}


def test_a_partial_clone_is_pinned_without_its_source(prov):
    commit("origin", FILES)
    git("origin", "config", "uploadpack.allowFilter", "true")
    git(".", "clone", "-q", "--bare", "--filter=blob:none", Path("origin").absolute().as_uri(), "repo")
    pin(prov)
    assert prov.faults("r") == {} and "partial clone" in source(prov)["detail"]


def test_submodules_and_lfs_files_are_captured_or_named(prov):
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 4\n"
    here = sha(b"here")
    commit("repo", {"here.bin": pointer.format(here), "gone.bin": pointer.format(sha(b"gone"))})
    write(f"repo/.git/lfs/objects/{here[:2]}/{here[2:4]}/{here}", "here")
    for name, id in (("inner", commit("repo/inner")), ("absent", "1" * 40)):
        git("repo", "update-index", "--add", "--cacheinfo", f"160000,{id},{name}")
    os.mkdir("repo/absent")
    commit("repo")
    pin(prov)
    found = source(prov)
    assert found["status"] == "partial"
    assert "submodule that was not captured: absent" in found["detail"]
    assert "LFS file that was not captured: gone.bin" in found["detail"]
    prov("restore", "r", "out")
    assert Path("out/harness_commit/here.bin").read_text() == "here"
    assert Path("out/harness_commit/inner/harness.py").is_file()


def test_the_verdict_says_whether_a_folder_is_the_commits(prov, head):
    shutil.copytree("repo", "copy")
    pin(prov, "same", "harness=copy")
    write("copy/play.py", "changed")
    pin(prov, "other", "harness=copy")
    assert f"the files of the folder harness are those of commit {head[:12]}" in prov.verdict("same")["notes"]
    assert (
        f"the folder harness differs from commit {head[:12]}; changed: play.py"
        in prov.verdict("other")["notes"]
    )


def test_upkeep_knows_of_source(prov, head):
    digest = sha(CODE.encode())
    assert prov.json("gc", "--prune", "--grace-days", "0")["pruned"] == {}
    assert [(use["id"], use["member"]) for use in prov.json("uses", digest)["runs"]] == [("r", "play.py")]
    create(prov, "r")
    assert [release["runs"] for release in prov.json("uses", digest)["releases"]] == [["r"]]
    assert prov.json("purge", digest, "--reason", "synthetic")["runs"] == ["r"]
    assert "purged: play.py" in source(prov, "--repo", "harness=repo")["detail"]
    prov("fsck")


@pytest.mark.parametrize("way", ["release", "report", "push"])
def test_source_leaves_only_when_it_is_named_and_holds_no_secret(prov, head, way):
    def send(folder, *options, code=0):
        if way == "release":
            return create(prov, "r", *options, output=folder, code=code)
        if way == "report":
            return prov("report", "-o", folder, *options, code=code)
        return prov("push", Path(folder).absolute().as_uri(), *options, code=code)

    def received(folder):
        other = Prov(f"{folder}-store")
        if way == "report":
            return CODE.encode() in all_bytes(folder)
        other(
            *(
                ["pull", Path(folder).absolute().as_uri()]
                if way == "push"
                else ["release", "import", folder, "--key", "k.pub"]
            )
        )
        assert other.faults("r") == {}
        assert (source(other)["status"] == "ok") == (sha(CODE.encode()) in stored(other))
        return source(other)["status"] == "ok"

    send("without")
    assert not received("without") and b"hidden_name" not in all_bytes("without")
    assert "names no pinned commit" in send("slip", "--include-source", "harnes", code=2).stderr
    send("with", "--include-source", "harness")
    assert received("with")
    for name, text in ((".env", "A=1\n"), ("client.py", f"KEY = 'hf_{'aB3dE5gH7j' * 4}'\n")):
        git("repo", "reset", "-q", "--hard", head)
        commit("repo", {name: text})
        pin(prov, "r", "--amend", "r", "--reason", "synthetic")
        assert f"harness/{name}" in send("secret", "--include-source", "harness", code=1).stderr
        assert not Path("secret").exists()


def test_a_withheld_file_is_named_and_leaves_required_source_to_the_signers_word(prov, head):
    options = ("--include-source", "harness", "--withhold", sha(CODE.encode()))
    create(prov, "r", *options, "--policy", write("p.toml", REQUIRING))
    assert CODE.encode() not in all_bytes("v1")
    verified(prov, code=1)
    verified(prov, "--trust-withheld")
    other = Prov("other")
    other("release", "import", "v1", "--key", "k.pub")
    assert "withheld: play.py" in source(other)["detail"]
    other("fsck")


def test_a_remote_or_a_submission_is_not_held_to_this_stores_source(prov, head):
    url = Path("remote").absolute().as_uri()
    prov("push", url)
    assert source(prov, "--remote", url)["status"] == "not_captured"
    prov("keygen", "me")
    holder = Prov("holder")
    pin(holder, "own")
    prov("submit", "r", "--key", "me.key", "-o", "bare.tar.zst")
    holder("accept", "bare.tar.zst", "--key", "me.pub")


@pytest.mark.parametrize(
    ("options", "status"), [((), "not_captured"), (("--include-source", "harness"), "ok")]
)
def test_a_submission_holds_source_only_if_it_is_named(prov, head, options, status):
    prov("keygen", "me")
    prov("submit", "r", "--key", "me.key", "-o", "sent.tar.zst", *options)
    other = Prov("other")
    other("accept", "sent.tar.zst", "--key", "me.pub")
    assert source(other)["status"] == status


@pytest.mark.parametrize(
    "pointer",
    [
        "version https://git-lfs.github.com/spec/v1\r\noid sha256:{0}\r\nsize 4\r\n",
        "version https://hawser.github.com/spec/v1\noid sha256:{0}\nsize 4",
        "version https://git-lfs.github.com/spec/v1\next-0-crypt sha256:{0}\noid sha256:{0}\nsize 4\n",
    ],
)
def test_no_spelling_of_an_lfs_pointer_passes_for_its_file(prov, pointer):
    commit("repo", {"gone.bin": pointer.format(sha(b"gone")).encode()})
    pin(prov)
    assert source(prov)["status"] == "partial"


def test_a_private_key_deep_in_a_large_file_is_not_sent(prov):
    commit("repo", {"large.txt": "\n" * (1 << 20) + "-----BEGIN " + "PRIVATE KEY-----\n" + "synthetic" * 4})
    pin(prov)
    remote = Path("remote").absolute().as_uri()
    assert "may hold secrets" in prov.error("push", remote, "--include-source", "harness", code=1)


def test_submit_says_when_required_source_stays_behind(prov, head):
    pin(prov, "r", "--group", "g")
    prov("policy", "use", write("p.toml", REQUIRING), "--group", "g")
    prov("keygen", "k")
    submit = ("submit", "r", "--key", "k.key", "-o")
    assert "--include-source harness sends it" in prov(*submit, "without").stderr
    assert "sends it" not in prov(*submit, "with", "--include-source", "harness").stderr


@pytest.mark.parametrize("name", [".ENV", "deploy/.env-prod"])
def test_a_password_in_an_env_file_of_another_spelling_is_not_sent(prov, name):
    commit("repo", {name: "DB_PASSWORD=synthetic"})
    pin(prov)
    remote = Path("remote").absolute().as_uri()
    assert "may hold secrets" in prov.error("push", remote, "--include-source", "harness", code=1)


def test_a_few_trees_that_list_a_billion_files_are_found_out_at_once(prov):
    git(".", "init", "-q", "--bare", "repo")
    kind, git_id = "100644 blob", git("repo", "hash-object", "-w", "--stdin", stdin=b"x")
    for _ in range(9):
        rows = "".join(f"{kind} {git_id}\t{name}\n" for name in range(10))
        kind, git_id = "040000 tree", git("repo", "mktree", stdin=rows.encode())
    git("repo", "update-ref", "HEAD", git("repo", "commit-tree", "-m", "Synthetic", git_id))
    assert "more than 100,000 files and folders" in pin(prov).stderr


def test_a_source_file_that_was_taken_down_is_withheld_for_an_importer(prov, head):
    pin(prov)
    prov("keygen", "k")
    prov("release", "create", "v1", "r", "--key", "k.key", "--site", "site", "--include-source", "harness")
    prov("release", "takedown", sha(CODE.encode()), "--site", "site", "--key", "k.key", "--reason", "Test")
    reader = Prov("reader")
    reader("release", "import", "site/v1", "--key", "k.pub")
    assert reader.faults("r") == {} and source(reader)["status"] == "withheld"
    reader("fsck")


def test_pull_says_when_source_does_not_arrive_whole(prov, head):
    pin(prov)
    remote = Path("remote").absolute().as_uri()
    prov("push", remote)
    earlier = set(Path("remote/packs").iterdir())
    prov("push", remote, "--include-source", "harness")
    for pack in set(Path("remote/packs").iterdir()) - earlier:
        pack.unlink()
    reader = Prov("reader")
    assert f"source of {head[:12]} is not whole" in reader("pull", remote).stderr
    assert source(reader)["status"] == "not_captured"


def test_a_dry_run_says_that_it_captures_no_source(prov):
    prov("ingest", write("r.json", {"harness_commit": commit("repo", FILES)}), "--id", "r")
    command = "verify", "r", "--policy", write("p.toml", REQUIRING), "--repo", "harness=repo"
    assert "A dry run stores no source" in prov(*command, "--dry-run", code=1).stderr
    prov(*command)
    assert "dry run" not in prov(*command, "--dry-run").stderr
