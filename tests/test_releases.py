import json
import os
import shutil
import subprocess
from pathlib import Path

import bagit
import pytest
from artifact_files import TEMPLATE, gguf_bytes
from bundles import Forger, all_bytes, create, verified
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from lookalikes import PMDR_RUN, Clankdar, pmdr_catalog, pmdr_files
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey
from support import LARGE, Prov, binding, check, commit, faults_of, flip, noise, sha, write

from provenance.release.envelope import PREDICATE_TYPE

SECRET = "a synthetic private spec"


@pytest.fixture(autouse=True)
def run(prov, tmp_path):
    commit("repo")
    write("harness/main.py", "print()"), write("spec.txt", SECRET), write("data.bin", noise(2 * LARGE))
    files = (
        f"{role}={tmp_path / name}"
        for role, name in (("harness", "harness"), ("spec", "spec.txt"), ("data", "data.bin"))
    )
    prov(
        "ingest",
        "--run",
        "r",
        *files,
        "--commit",
        f"tal={tmp_path}/repo",
        "--group",
        "g",
        "--claim",
        "score=1",
    )


def test_keygen_never_overwrites_and_takes_a_passphrase(prov, monkeypatch):
    monkeypatch.setenv("PROV_PASSPHRASE", "synthetic phrase")
    fingerprint = prov.json("keygen", "k")["fingerprint"]
    assert os.stat("k.key").st_mode & 0o777 == 0o600 and "ENCRYPTED PRIVATE KEY" in Path("k.key").read_text()
    assert "never overwrites" in prov.error("keygen", "k")
    create(prov, "r")
    assert verified(prov)["signer"] == fingerprint
    monkeypatch.setenv("PROV_PASSPHRASE", "wrong")
    assert "passphrase of k.key is wrong" in create(prov, "r", output="v2", code=2).stderr
    monkeypatch.delenv("PROV_PASSPHRASE")
    assert "has a passphrase" in create(prov, "r", output="v2", code=2).stderr


@pytest.mark.parametrize("output", ["v1", "v1.tar.zst"])
def test_a_stranger_repeats_the_verdict_with_no_store_or_repository(prov, tmp_path, output):
    create(prov, "g", output=output)
    mine = prov.verdict("r")
    shutil.rmtree(prov.root), shutil.rmtree("repo")
    prov("keygen", "retired")
    result = verified(prov, "--key", "retired.pub", bundle=output)
    assert (result["authentic"], result["intact"], result["qualified"]) == (True, True, True)
    assert result["runs"][0]["bindings"] == mine["bindings"] and not prov.root.exists()


def test_no_local_path_is_written(prov, tmp_path):
    create(prov, "g")
    assert str(tmp_path).encode() not in all_bytes("v1")


def test_the_same_input_gives_the_same_bytes_even_from_another_store(prov, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1700000000")
    other = Prov("other-store")
    other(
        "ingest",
        "--run",
        "r",
        "data=data.bin",
        "spec=spec.txt",
        "harness=harness",
        "--commit",
        "tal=repo",
        "--group",
        "g",
        "--claim",
        "score=1",
    )
    for name, store in (("a", prov), ("b", prov), ("c", other)):
        create(store, "g", output=f"{name}.tar.zst")
    assert len({sha(Path(f"{name}.tar.zst")) for name in "abc"}) == 1


def test_outside_tools_accept_a_bundle(prov):
    create(prov, "g")
    subprocess.run(
        ["sha256sum", "--strict", "--quiet", "-c", "tagmanifest-sha256.txt", "manifest-sha256.txt"],
        cwd="v1",
        check=True,
    )
    bagit.Bag("v1").validate()
    envelope = Envelope.from_dict(json.loads(Path("v1/release.dsse.json").read_text()))
    key = SSlibKey.from_crypto(
        load_pem_public_key(Path("k.pub").read_bytes()), keyid=verified(prov)["signer"]
    )
    assert envelope.verify([key], 1) == {key.keyid: key}


@pytest.mark.skipif(not shutil.which("cosign"), reason="cosign is not installed; see `make tools`")
def test_cosign_accepts_a_bundle(prov):
    create(prov, "g")
    command = [
        "cosign",
        "verify-blob-attestation",
        "--key",
        "k.pub",
        "--insecure-ignore-tlog",
        "--type",
        PREDICATE_TYPE,
    ]
    for blob, code in (("manifest-sha256.txt", 0), ("tagmanifest-sha256.txt", 0), ("bagit.txt", 1)):
        done = subprocess.run(
            [*command, "--signature", "v1/release.dsse.json", f"v1/{blob}"], capture_output=True
        )
        assert done.returncode == code, done.stderr


def test_a_refused_run_stops_a_release_unless_it_is_disclosed(prov):
    prov("verify", "r")
    prov.damage(sha(noise(2 * LARGE)))
    prov("ingest", "--run", "fine", "spec=spec.txt", "--group", "g")
    prov("exclude", "ghost", "--group", "g", "--reason", "it crashed")
    assert "corrupt" in create(prov, "g", code=1).stdout
    assert not [name for name in os.listdir() if "v1" in name or "partial" in name]
    create(prov, "g", "--disclose", "r", "--disclose", "ghost")
    assert {
        run["id"]: (run["called"], run["qualified"], run["reasons"]) for run in verified(prov)["runs"]
    } == {
        "fine": ("qualified", True, []),
        "ghost": ("excluded", False, ["it crashed"]),
        "r": ("refused", False, ["data: corrupt"]),
    }


def test_withheld_bytes_appear_nowhere_and_need_the_file_or_trust(prov):
    write("bundled/copy.txt", SECRET)
    prov("ingest", "--run", "r", "again=spec.txt", "folder=bundled")
    assert "unable to check" in create(prov, "r", "--withhold", "spec").stderr
    assert SECRET.encode() not in all_bytes("v1")
    refused = verified(prov, code=1)
    assert (
        faults_of(refused["runs"][0]) == dict.fromkeys(("spec", "again", "folder"), "withheld")
        and refused["intact"]
    )
    assert set(verified(prov, "--trust-withheld")["runs"][0]["rests_on_word"]) == {"spec", "again", "folder"}
    assert (
        "on the signer's word" in prov("release", "verify", "v1", "--key", "k.pub", "--trust-withheld").stdout
    )
    assert verified(prov, "--with", "spec.txt")["runs"][0]["rests_on_word"] == []
    assert "does not hold" in verified(prov, "--with", "data.bin", code=1)["warnings"][0]


def test_a_withheld_folder_hides_its_names_and_an_external_file_says_where_it_is(prov):
    create(prov, "r", "--withhold", "harness", "--external", "data=https://example.org/data.bin")
    assert b"main.py" not in all_bytes("v1") and len(all_bytes("v1")) < LARGE
    assert "https://example.org/data.bin" in prov("release", "verify", "v1", "--key", "k.pub", code=1).stdout
    verified(prov, "--with", "harness", code=1)
    verified(prov, "--with", "harness", "--with", "data.bin")


def test_a_rule_or_identity_that_needs_withheld_bytes_is_withheld(prov):
    prov("ingest", write("catalog.json", pmdr_catalog(*pmdr_files())), "evidence")
    rule = (
        "name = 'it'\nwhen = 'has(artifacts.result)'\nexpect = 'size(artifacts.result.document.reset) == 1'"
    )
    policy = write("p.toml", f"name = 'p'\n[[rule]]\n{rule}\nfigures = {{ leak = \"'from' + 'result'\" }}")
    create(prov, PMDR_RUN, "--withhold", "result", "--policy", policy)
    (run,) = verified(prov, code=1)["runs"]
    assert binding(run, "spec_identity")["status"] == "withheld" and check(run, "it")["withheld"]
    assert b"fromresult" not in all_bytes("v1")
    verified(prov, "--with", "evidence/result")


@pytest.mark.parametrize(
    "option",
    [
        ("--withhold", "sepc"),
        ("--external", "data=javascript:x"),
        ("--external", "data=https://u:p@example.org"),
    ],
)
def test_a_slip_in_what_to_leave_out_publishes_nothing(prov, option):
    create(prov, "r", *option, code=2)
    assert not os.path.exists("v1")


def test_withheld_bytes_inside_another_file_or_a_key_in_a_manifest_stop_the_release(prov):
    prov("ingest", "--run", "r", f"model={write('m', gguf_bytes())}", f"template={write('t', TEMPLATE)}")
    assert "holds a file that is to be withheld" in create(prov, "r", "--withhold", "template", code=1).stderr
    prov(
        "ingest",
        write("leaky/m.json", {"x_sha256": sha(SECRET.encode()), "origin": "https://u:hunter2@example.org"}),
    )
    assert "m.json holds what looks like a key or password, at origin" in create(prov, "leaky", code=1).stderr
    create(prov, "leaky", "--withhold", sha(Path("leaky/m.json")))
    assert b"hunter2" not in all_bytes("v1")
    verified(prov, code=1), verified(prov, "--trust-withheld")


def swap():
    first, second = sorted(Path("v1/data/objects").iterdir())[:2]
    first.rename("held"), second.rename(first), Path("held").rename(second)


SPEC = f"data/objects/{sha(SECRET.encode())}.bin"


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda: flip(Path("v1", SPEC)), f"{SPEC} was changed"),
        (lambda: os.unlink(f"v1/{SPEC}"), f"{SPEC} is missing"),
        (swap, "holds the bytes of data/objects/"),
        (lambda: write("v1/data/extra", "x"), "data/extra is extra"),
        (lambda: write("v1/fetch.txt", "x"), "fetch.txt is extra"),
        (lambda: flip(Path("v1/index.html")), "index.html was changed"),
        (lambda: flip(Path("v1/data/release.json")), "data/release.json was changed"),
        (lambda: flip(Path("v1/manifest-sha256.txt")), "manifest-sha256.txt was changed"),
        (
            lambda: (os.unlink(f"v1/{SPEC}"), os.symlink(os.path.abspath("spec.txt"), f"v1/{SPEC}")),
            "is a link",
        ),
    ],
)
def test_any_change_to_a_bundle_fails_by_name(prov, spoil, problem):
    create(prov, "r")
    spoil()
    result = verified(prov, code=1)
    assert result["authentic"] and not result["intact"] and problem in " ".join(result["problems"])
    fresh = Prov("fresh")
    fresh("release", "import", "v1", "--key", "k.pub", code=1)
    assert not fresh.root.exists()


def edit_envelope(**fields):
    path = Path("v1/release.dsse.json")
    write(path, json.loads(path.read_text()) | fields)


def restate(**fields):
    forger = Forger()
    forger.seal(json.dumps(forger.statement | fields).encode())


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda: edit_envelope(payload="bm90IGpzb24="), "signature does not match"),
        (lambda: edit_envelope(signatures=[]), "no signatures"),
        (lambda: edit_envelope(signatures=7), "not a DSSE envelope"),
        (lambda: os.unlink("v1/release.dsse.json"), "not signed"),
        (lambda: Forger().seal(b"not json", "text/plain"), "payload type"),
        (lambda: Forger().seal(b"not json"), "not the statement of a prov release"),
        (lambda: restate(predicateType="https://slsa.dev/provenance/v1"), "predicate type"),
        (lambda: restate(_type="other"), "statement type"),
    ],
)
def test_the_signature_comes_first_and_then_the_types(prov, spoil, problem):
    create(prov, "r")
    spoil()
    result = verified(prov, code=1)
    assert not result["authentic"] and result["runs"] == [] and problem in result["problems"][0]


def test_a_wrong_or_absent_key_and_a_newer_format(prov):
    create(prov, "r"), prov("keygen", "other")
    assert "signature does not match" in prov.error("release", "verify", "v1", "--key", "other.pub", code=1)
    assert "--key" in prov.error("release", "verify", "v1")
    assert "not an Ed25519 public key" in prov.error("release", "verify", "v1", "--key", "k.key")
    restate(predicateType="urn:prov-store:release:v2")
    assert "of format 2" in prov.error("release", "verify", "v1", "--key", "k.pub")


DIRTY = "arch/other/dirty"


def drop_source(record):
    record["bindings"] = [binding for binding in record["bindings"] if binding["role"] != "source"]


def call_clean(record):
    next(binding for binding in record["bindings"] if binding["role"] == "source")["dirty"] = False


def disown(record):
    drop_source(record)
    record["manifests"] = []


@pytest.mark.parametrize(
    ("edit", "fault"),
    [(None, "source"), *((edit, "record_holds_its_manifest") for edit in (drop_source, call_clean, disown))],
)
def test_a_valid_signature_cannot_make_a_run_qualify(prov, edit, fault):
    prov("ingest", Clankdar().write(), "--repo", "source=clankdar")
    create(prov, "arch", "--disclose", DIRTY)
    forger = Forger()
    forger.sign()
    verified(prov)
    forger.inventory["runs"][-1] |= {"state": "qualified", "policy": ["data/policies/lax.toml"]}
    write("v1/data/policies/lax.toml", "name = 'lax'")
    if edit:
        forger.edit_record(DIRTY, edit)
    forger.sign()
    result = verified(prov, "--trust-withheld", code=1)
    assert result["authentic"] and result["intact"] and not result["qualified"]
    assert fault in faults_of(result["runs"][-1])


def test_the_readers_own_rules_apply_whatever_policy_is_bundled(prov):
    catalog = pmdr_catalog(*pmdr_files())
    catalog["runs"][0]["promptTokens"] += 1
    prov("ingest", write("catalog.json", catalog), "evidence")
    create(prov, "--disclose", PMDR_RUN)
    forger = Forger()
    forger.inventory["runs"][0] |= {"state": "qualified", "policy": ["data/policies/lax.toml"]}
    write("v1/data/policies/lax.toml", "name = 'pmdr'")
    forger.sign()
    (run,) = verified(prov, code=1)["runs"]
    assert (faults_of(run), run["policy"]) == ({"tokens_add_up": "failed"}, "pmdr (modified)")


def test_a_reader_can_bring_a_stricter_policy(prov):
    create(prov, "r")
    assert faults_of(verified(prov, "--policy", "pmdr", code=1)["runs"][0])["required_roles"] == "failed"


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
