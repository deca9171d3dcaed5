"""`prov restore` and `prov rerun`."""

import os
import shutil
from pathlib import Path

import pytest
from llama import llama_server, needs_llama, write_model
from support import commit, git, write

from provenance import RefusedError

SCRIPT = "#!/bin/sh\ncat ../../data/in.txt link > out/t.txt\n"
SCRIPT += 'echo "$PROV_PASSPHRASE$AWS_SECRET_ACCESS_KEY" >> out/t.txt\n'


@pytest.fixture
def recorded(prov, monkeypatch, tmp_path):
    """A dirty run from a subfolder of its checkout, with an input beside the checkout."""
    write("data/in.txt", "input\n")
    write("repo/sub/go.sh", SCRIPT).chmod(0o755)
    os.symlink("level.txt", "repo/sub/link")
    commit("repo", {"sub/level.txt": "one\n", "gone.txt": "x"})
    git("repo", "add", ".")
    commit("repo")
    write("repo/sub/level.txt", "two\n")
    os.remove("repo/gone.txt")
    os.mkdir("repo/sub/out")
    monkeypatch.chdir("repo/sub")
    options = ("--input", "data=../../data/in.txt", "--output", "t=out/t.txt", "--commit", "harness=..")
    prov("run", "r", *options, "--group", "g", "--", "./go.sh")
    monkeypatch.chdir(tmp_path)
    shutil.rmtree("repo")


def test_restore_lays_out_the_patched_source_and_the_inputs(prov, recorded):
    result = prov.json("restore", "r", "out")
    assert (result["working_folder"], result["command"]) == ("repo/sub", ["./go.sh"])
    assert os.readlink("out/repo/sub/link") == "level.txt" and os.access("out/repo/sub/go.sh", os.X_OK)
    assert Path("out/repo/sub/level.txt").read_text() == "two\n" and not Path("out/repo/gone.txt").exists()
    assert Path("out/data/in.txt").read_text() == "input\n" and os.listdir("out/repo/sub/out") == []


def test_rerun_needs_a_yes_and_passes_on_no_secret(prov, recorded, monkeypatch):
    assert "./go.sh" in prov.error("rerun", "r", "--as", "again", code=1)
    assert "again" not in prov.marks()
    monkeypatch.setenv("PROV_PASSPHRASE", "synthetic")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "synthetic")
    assert prov.json("rerun", "r", "--as", "again", "--yes")["outputs"] == {"t": True}
    shown = prov.json("show", "again")
    assert (shown["group"], shown["claims"]["rerun_of"]["run"]) == (None, "r")
    assert prov.faults("again") == {}


def test_rerun_says_what_to_supply_and_what_differs(prov, tmp_path_factory):
    far = write(tmp_path_factory.mktemp("far") / "bound.txt", "bound")
    script = write("go.sh", '#!/bin/sh\necho "{\\"n\\": $(cat "$1" "$2" | wc -c)}" > r.json\n')
    script.chmod(0o755)
    options = (
        "--input",
        "go=go.sh",
        "--input",
        f"far={far}",
        "--output",
        "result=r.json",
        "--claim-from",
        "n=result:/n",
    )
    prov(
        "run",
        "r",
        *options,
        "--",
        "./go.sh",
        far,
        write(far.with_name("loose.txt"), "a"),
        "--api-key=synthetic",
    )
    assert str(far.parent) not in prov("show", "r", "--json").stdout
    error = prov.error("rerun", "r", "--as", "again", "--yes")
    assert "--arg 2=VALUE" in error and "--arg 3=VALUE" in error and "--arg 1" not in error
    supplied = ("--arg", f"2={write('other.txt', 'longer')}", "--arg", "3=unguessed")
    result = prov.json("rerun", "r", "--as", "again", "--yes", *supplied)
    assert (result["same"], result["outputs"], result["scores"]) == (False, {"result": False}, {"n": False})
    assert "unguessed" not in prov("show", "again", "--json").stdout
    assert "executable bit of go.sh" in prov("export", "r", "exported").stderr


def raw_object(kind, data):
    return git("repo", "hash-object", "-w", "--literally", "-t", kind, "--stdin", stdin=data)


def tree(*entries):
    return raw_object(
        "tree", b"".join(f"{m} {name}\0".encode() + bytes.fromhex(id) for m, name, id in entries)
    )


@pytest.mark.parametrize(
    "name",
    [
        "..",
        "../x",
        "/abs",
        ".git",
        ".GIT",
        ".g\u200cit",
        ".git. ",
        "GIT~1",
        ".git::$I",
        "a\\.git",
        "link",
        "twice",
    ],
)
def test_hostile_names_in_a_commit_write_nothing(prov, name, tmp_path):
    git(".", "init", "-q", "--bare", "repo")
    file = ("100644", "config", raw_object("blob", b"synthetic"))
    entries = [("120000", "link", raw_object("blob", bytes(tmp_path))), ("40000", "twice", tree(file))]
    top = tree(*entries, ("40000", name, tree(file)))
    git("repo", "update-ref", "HEAD", git("repo", "commit-tree", "-m", "Synthetic", top))
    prov("ingest", "--run", "r", "--commit", "harness=repo")
    assert "Nothing was restored" in prov.error("restore", "r", "deep/out", code=1)
    assert sorted(os.listdir()) in ([".prov", "repo"], [".prov", "deep", "repo"]) and not list(
        Path().glob("deep/*")
    )


@pytest.mark.parametrize("name", ["../x", ".git/config", ".GiT/config", "link/x"])
def test_hostile_names_in_a_patch_write_nothing(prov, name, monkeypatch, tmp_path):
    from provenance.git.worktree import WorkTree

    commit("repo")
    os.symlink(tmp_path, "repo/link")
    git("repo", "add", ".")
    commit("repo")
    write("repo/new.txt", "x")
    patch = f"diff --git a/{name} b/{name}\nnew file mode 100644\n"
    patch += f"--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+x\n"
    monkeypatch.setattr(WorkTree, "_patch", lambda *_: patch.encode())
    prov("run", "r", "--commit", "harness=repo", "--", "true")
    assert "Nothing was restored" in prov.error("restore", "r", "out", code=1)
    assert sorted(os.listdir()) == [".prov", "repo"]


@pytest.mark.parametrize("name", ["level.txt", "added.txt"])
def test_source_that_is_edited_before_the_yes_is_not_run_as_the_commit(prov, recorded, name):
    def edit(restored):
        return bool(write(Path(restored.folder, "repo/sub", name), "edited"))

    with pytest.raises(RefusedError, match=f"{name} changed after it was restored"):
        prov.api.rerun("r", "again", confirm=edit)
    assert "again" not in prov.marks()


@needs_llama
def test_the_original_server_must_be_named_again(prov, monkeypatch):
    monkeypatch.setenv("LLAMA_API_KEY", "synthetic")
    with llama_server(write_model("m.gguf")) as url:
        options = ("--input", "model=m.gguf", "--output", "t=t.txt", "--server", url)
        prov("run", "r", *options, "--", "sh", "-c", "env | grep -c LLAMA_API > t.txt; true", f"{url}/v1")
        for server in ((), ("--server", url.replace("127.0.0.1", "localhost"))):
            assert "--arg 3=VALUE" in prov.error("rerun", "r", "--as", "no", "--yes", *server)
        assert prov.json("rerun", "r", "--as", "named", "--yes", "--server", url)["same"]
    prov("rerun", "r", "--as", "unnamed", "--yes", "--arg", "3=none")
    assert prov("cat", "unnamed", "t").stdout == "0\n"


def test_restore_warns_of_conversions_and_of_links_that_lead_out_by_way_of_others(prov):
    commit(
        "repo", {".gitattributes": "# ident\n*.bin filter=lfs\n", "sub/.gitattributes": "*.csv eol=crlf\n"}
    )
    os.symlink("..", "repo/up")
    os.symlink("up/..", "repo/out")
    git("repo", "add", ".")
    commit("repo")
    prov("ingest", "--run", "r", "--commit", "harness=repo")
    _, converted, link = prov.json("restore", "r", "restored")["warnings"]
    assert converted.startswith("sub/.gitattributes of harness_commit has git convert")
    assert link == "The link harness_commit/out leads out of the folder."


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".env", "A=synthetic"),
        ("prod.env", "DB_PASSWORD=synthetic"),
        ("id", "-----BEGIN " + "PRIVATE KEY-----\n" + "synthetic" * 4),
    ],
)
def test_a_patch_does_not_carry_a_secret_that_it_removes(prov, name, text):
    commit("repo", {name: text})
    os.remove(f"repo/{name}")
    assert "Commit that change first" in prov.error("run", "r", "--commit", "harness=repo", "--", "true")


def test_a_patch_may_remove_a_submodule_and_turn_a_folder_into_a_link(prov):
    commit("repo", {"sub/a.txt": "a"})
    git("repo", "update-index", "--add", "--cacheinfo", f"160000,{commit('repo/inner')},inner")
    commit("repo")
    git("repo", "rm", "-q", "--cached", "inner")
    shutil.rmtree("repo/inner")
    os.rename("repo/sub", "repo/moved")
    os.symlink("moved", "repo/sub")
    prov("run", "r", "--commit", "harness=repo", "--", "true")
    prov("restore", "r", "out")
    assert sorted(os.listdir("out/repo")) == ["harness.py", "moved", "sub"]
    assert os.readlink("out/repo/sub") == "moved" and Path("out/repo/sub/a.txt").read_text() == "a"


def test_a_rerun_leaves_out_what_the_original_did(prov):
    command = ("sh", "-c", "mkdir -p out; echo 1 > out/a.txt; echo $$ > out/debug.log")
    prov("run", "first", "--output", "results=out", "--exclude", "*.log", "--", *command)
    assert "different" not in prov("rerun", "first", "--as", "second", "--yes").output


def test_a_rerun_says_what_was_left_out_of_its_inputs(prov):
    write("tasks/easy", "synthetic"), write("tasks/hard", "held out")
    prov("run", "first", "--input", "tasks=tasks", "--exclude", "hard", "--", "true")
    prov("rerun", "first", "--as", "second", "--yes")
    assert "tasks: --exclude hard left out hard" in prov.verdict("second")["notes"]
