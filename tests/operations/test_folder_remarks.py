"""What an ingest saw of a folder reaches whoever reads the run."""

import hashlib
import shlex
import sys
from pathlib import Path

import pytest
from harness_logs import inspect_log, write_log
from support import sha, write

LEFT_OUT = "--exclude scorer* --exclude logs left out logs/, sub/scorer.py"
EXCLUDE = "--exclude", "scorer*", "--exclude", "logs"
WEIGHTS, CONFIG = b"synthetic weights", b'{"synthetic": true}'
CONFIG_ID = hashlib.sha1(b"blob %d\0%b" % (len(CONFIG), CONFIG)).hexdigest()


@pytest.fixture
def package():
    for name in ("a.py", "sub/scorer.py", "logs/1.txt"):
        write(f"pkg/{name}", f"# {name}")


def test_what_was_excluded_is_shown_to_everyone(prov, package):
    assert LEFT_OUT in prov("ingest", "--run", "r", "harness=pkg", *EXCLUDE).stderr
    assert "unchanged" in prov("ingest", "--run", "r", "harness=pkg", *EXCLUDE).stdout
    prov("keygen", "k")
    prov("release", "create", "v1", "r", "--key", "k.key", "-o", "v1")
    for command in (("verify", "r"), ("show", "r"), ("release", "verify", "v1", "--key", "k.pub")):
        assert f"harness: {LEFT_OUT}" in prov(*command).stdout
    assert LEFT_OUT in Path("v1/index.html").read_text()
    assert f"harness: {LEFT_OUT}" in prov("export", "r", "exported").stderr
    assert b'"format":1' in (prov.root / "store.json").read_bytes()


def test_what_was_excluded_is_shown_for_a_disclosed_run(prov, package):
    prov("ingest", "--run", "r", "harness=pkg", *EXCLUDE)
    prov("exclude", "r", "--reason", "synthetic")
    prov("keygen", "k")
    prov("release", "create", "v1", "--disclose", "r", "--key", "k.key", "-o", "v1")
    assert LEFT_OUT in prov("release", "verify", "v1", "--key", "k.pub").stdout


def test_the_remark_goes_when_the_whole_folder_is_bound(prov, package):
    prov("ingest", "--run", "r", "harness=pkg", *EXCLUDE)
    prov("ingest", "--run", "r", "harness=pkg", "--amend", "r", "--reason", "all of it")
    assert "left out" not in prov("verify", "r").stdout


def test_a_pattern_that_matches_nothing_leaves_no_remark(prov, package):
    assert prov.json("ingest", "--run", "r", "harness=pkg", "--exclude", "*.bin")["warnings"] == []


def test_an_exclusion_is_recorded_when_the_folder_follows_its_manifest(prov, package):
    digest = prov.json("ingest", "pkg", *EXCLUDE, "--dry-run")["stored"][0]["digest"]
    prov("ingest", write("manifest.json", {"id": "r", "harnessSha256": digest}))
    prov("ingest", "pkg", *EXCLUDE)
    assert LEFT_OUT in prov("verify", "r").stdout


def test_a_later_run_that_declares_the_same_folder_is_told_too(prov, package):
    write("own/a.py", "# a.py")
    prov("ingest", "--run", "earlier", "harness=own")
    prov("ingest", "--run", "r", "harness=pkg", *EXCLUDE)
    digest = prov.json("ingest", "own", "--dry-run")["stored"][0]["digest"]
    prov("ingest", write("manifest.json", {"id": "later", "harnessSha256": digest}))
    assert LEFT_OUT in prov("verify", "later").stdout
    prov("ingest", "--run", "brings", "harness=own")
    prov("ingest", "--run", "earlier", "--claim", "seed=1")
    assert "left out" not in prov("verify", "brings", "earlier").stdout


def test_an_exclusion_from_a_recorded_input_is_said_and_recorded(prov, package):
    ran = prov("run", "r", "--input", "harness=pkg", *EXCLUDE, "--", sys.executable, "-Sc", "")
    assert LEFT_OUT in ran.stderr
    assert LEFT_OUT in prov("verify", "r").stdout


def test_a_log_says_which_others_of_its_folder_were_excluded(prov):
    for name in ("best", "worst"):
        write_log(inspect_log(), "eval", stem=f"logs/{name}")
    (run,) = prov.json("ingest", "logs", "--exclude", "worst*")["runs"]
    assert "transcript: beside it, --exclude worst* left out worst.eval" in prov.verdict(run["id"])["notes"]


def snapshot(weights=WEIGHTS, config=CONFIG):
    """The weights' blob is itself a link, to one that has a Xet hash for its name."""
    repository, xet = Path("hub/models--synthetic--m"), sha(b"a Xet hash")
    write(f"hub/blobs/{xet[:2]}/{xet}", weights)
    write(repository / "blobs" / CONFIG_ID, config)
    (repository / "blobs" / sha(WEIGHTS)).symlink_to(f"../../blobs/{xet[:2]}/{xet}")
    (folder := repository / "snapshots" / ("a" * 40)).mkdir(parents=True)
    (folder / "weights.dat").symlink_to(f"../../blobs/{sha(WEIGHTS)}")
    (folder / "config.json").symlink_to(f"../../blobs/{CONFIG_ID}")
    return folder


def test_blobs_that_match_their_names_are_not_flagged(prov):
    assert prov.json("ingest", "--run", "r", f"data={snapshot()}")["warnings"] == []


@pytest.mark.parametrize("whole", [True, False], ids=["folder", "file"])
@pytest.mark.parametrize(
    ("part", "name", "blob"), [("weights", "weights.dat", sha(WEIGHTS)), ("config", "config.json", CONFIG_ID)]
)
def test_a_blob_that_differs_from_its_name_is_flagged(prov, whole, part, name, blob):
    folder = snapshot(**{part: b'{"changed": true}'})
    (warning,) = prov.json("ingest", "--run", "r", f"data={folder if whole else folder / name}")["warnings"]
    assert f"{name} does not hash to {blob}" in warning
    assert f"data: {name} does not hash to {blob}" in prov("verify", "r").stdout


def test_a_changed_blob_is_flagged_for_every_run_that_binds_it(prov):
    prov("ingest", "--run", "r", f"data={snapshot(weights=b'changed') / 'weights.dat'}")
    prov("ingest", write("manifest.json", {"id": "later", "dataSha256": sha(b"changed")}))
    assert f"data: weights.dat does not hash to {sha(WEIGHTS)}" in prov("verify", "later").stdout


def test_an_empty_blob_and_a_folders_origin_are_not_held_against_later_runs(prov):
    folder = snapshot(weights=b"")
    prov("ingest", "--run", "r", f"data={folder / 'weights.dat'}", f"spec={folder}")
    prov("ingest", "--run", "later", f"stderr={write('stderr.txt', '')}")
    assert "weights.dat" not in prov("verify", "later").stdout
    digest = prov.json("ingest", folder, "--dry-run")["stored"][0]["digest"]
    prov("ingest", write("manifest.json", {"id": "declared", "specSha256": digest}))
    assert "its path named" not in prov("verify", "declared").stdout


def test_a_changed_blob_is_flagged_in_a_renamed_copy_of_the_cache(prov):
    snapshot(config=b"{}").parents[1].rename("hub/copy")
    write("hub/copy/refs/main", "a" * 40)
    (warning,) = prov.json("ingest", "--run", "r", f"data=hub/copy/snapshots/{'a' * 40}/config.json")[
        "warnings"
    ]
    assert f"config.json does not hash to {CONFIG_ID}" in warning


def test_a_file_that_was_saved_over_its_link_is_held_to_the_list_of_its_revision(prov):
    folder = snapshot()
    files = {
        "weights.dat": {"blob_id": "b" * 40, "lfs_sha256": sha(WEIGHTS)},
        "config.json": {"blob_id": CONFIG_ID},
    }
    write(folder.parents[1] / "trees" / f"{folder.name}.json", {"files": files})
    for name, data in (("weights.dat", b"tuned"), ("config.json", CONFIG)):
        (folder / name).unlink()
        write(folder / name, data)
    (warning,) = prov.json("ingest", "--run", "r", f"data={folder}")["warnings"]
    assert f"weights.dat does not hash to {sha(WEIGHTS)}" in warning


def test_an_exclusion_is_recorded_when_the_manifest_follows_its_folder(prov, package):
    digest = prov.json("ingest", "pkg", *EXCLUDE)["stored"][0]["digest"]
    prov("ingest", write("manifest.json", {"id": "r", "harnessSha256": digest}))
    assert LEFT_OUT in prov("verify", "r").stdout
    assert b'"format":1' in (prov.root / "store.json").read_bytes()


def test_a_downloaded_file_that_differs_from_its_noted_hash_is_flagged(prov):
    for name, data, blob in (("sub/weights.dat", b"other", sha(WEIGHTS)), ("config.json", CONFIG, CONFIG_ID)):
        write(f"m/{name}", data)
        write(f"m/.cache/huggingface/download/{name}.metadata", f"{'a' * 40}\n{blob}\n1.5\n")
    (warning,) = prov.json("ingest", "--run", "r", "data=m")["warnings"]
    assert f"sub/weights.dat does not hash to {sha(WEIGHTS)}" in warning
    Path("link.dat").symlink_to("m/sub/weights.dat")
    assert f"link.dat does not hash to {sha(WEIGHTS)}" in prov("ingest", "--run", "l", "data=link.dat").stderr


@pytest.mark.parametrize("steps", [["m.json data"], ["m.json", "data"], ["data", "m.json"]], ids=str)
def test_a_changed_blob_is_flagged_where_a_manifest_binds_the_file(prov, steps):
    folder = snapshot(weights=b"changed")
    write("m.json", {"id": "r", "dataSha256": sha(b"changed")})
    for step in steps:
        prov("ingest", *step.replace("data", str(folder)).split())
    assert f"data: weights.dat does not hash to {sha(WEIGHTS)}" in prov("verify", "r").stdout


@pytest.mark.parametrize("pattern", ["code/private", "./code/private/", "/private"])
def test_a_pattern_that_was_typed_as_a_path_is_told_of(prov, pattern):
    write("code/run.py", "print()"), write("code/private/answers.txt", "synthetic")
    said = prov("ingest", "--run", "r", "harness=code", "--exclude", pattern).stderr
    assert "did not leave out code/private, which is stored" in said and "folder: --exclude private" in said
    assert "did not" not in prov("ingest", "--run", "s", "harness=code", "--exclude", "./private").stderr


def test_the_fix_for_a_damaged_folder_leaves_out_what_was_left_out(prov):
    write("code/run.py", "print('synthetic')"), write("code/.env", "A=1"), write("code/a b.log", "synthetic")
    prov("ingest", "--run", "r", "harness=code", "--exclude", ".env", "--exclude", "* b.log")
    prov.damage(sha(b"print('synthetic')"))
    prov(*shlex.split(prov.verdict("r")["bindings"][0]["mend"])[1:])
    assert prov.faults("r") == {}
