"""A store, a remote, a bundle, a site and a submission of format 2. Every later release must open them."""

import json
import subprocess
from dataclasses import fields
from pathlib import Path

import pytest
from fault_scenarios import holders_of
from hosting import serving, without_proxies
from simulated_disk import recording
from support import LARGE, PROJECT, Prov, faults_of, flip, sha, write

from provenance.model import entries, records, server
from provenance.model.history import load_records
from provenance.model.layout import Layout
from provenance.store import open_session

GOLDEN = PROJECT / "tests/golden/2"
BUNDLE = GOLDEN / "bundle.tar.zst"
KEY = ("--key", GOLDEN / "bench.pub")
BOTH_KEYS = (*KEY, "--key", GOLDEN / "cosigner.pub", "--threshold", 2)
DATA = bytes(LARGE + 2)

QUALIFIED = ("recorded", "submitted", "inspect", "lm-eval", "harbor", "amended", "declared", "leaked")
RELEASED = {run: {} for run in QUALIFIED} | {
    "unreviewed": {"enough_approvals": "failed"},
    "rejected": {"enough_approvals": "failed", "not_rejected": "failed"},
    "mismarked": {"enough_approvals": "failed", "marks_follow_from_answers": "failed"},
    "purged": {"notes": "missing"},
    "failed": {"command_succeeded": "failed"},
    "crashed": {"not_excluded": "failed", "binds_something": "failed"},
}
FAULTS = RELEASED | {"withdrawn": {"not_excluded": "failed"}}
LIMITED = ["limited to 4 of 10"]
LEFT_OUT = ["2 trials without a reward left out (2 RewardFileNotFoundError)"]
# The name, the value, n, of, whether it is confirmed, and the caveats.
SCORES = {
    "recorded": [("solved", 0.75, None, None, True, [])],
    "submitted": [("solved", 0.5, None, None, True, [])],
    "inspect": [("match/accuracy", 0.625, 4, 10, True, LIMITED)],
    "lm-eval": [("quiz/exact_match,strict", 0.75, 4, 10, True, LIMITED)],
    "harbor": [(f"puzzles/{name}", 0.5, 4, 6, True, LEFT_OUT) for name in ("reward", "pass@2")],
    "amended": [("score", 2, None, None, False, [])],
    "mismarked": [("solved", 1, None, None, False, [])],
}


@pytest.fixture
def old():
    subprocess.run(["tar", "-xf", GOLDEN / "stores.tar.xz"], check=True)
    with recording():
        yield Prov("store")


def remote():
    return Path("remote").absolute().as_uri()


def check_verdicts(result, faults):
    runs = {run["id"]: run for run in result["runs"]}
    found = {
        name: {role: why for role, why in faults_of(run).items() if why not in ("withheld", "external")}
        for name, run in runs.items()
    }
    assert found == faults
    assert {name for name, run in runs.items() if run["qualified"]} == {
        run for run in faults if not faults[run]
    }
    parts = ("name", "value", "n", "of", "confirmed", "caveats")
    for name, scores in SCORES.items():
        assert [tuple(score[part] for part in parts) for score in runs[name]["scores"]] == scores, name
    assert [credit["name"] for credit in runs["submitted"]["submissions"]] == ["Synthetic submitter"]
    assert [(review["decision"], review["counts"]) for review in runs["rejected"]["reviews"]] == [
        ("reject", True)
    ]
    return runs


def check_store(prov, faults, *options):
    return check_verdicts(prov.json("verify", "--all", *options, code=1), faults)


def check_restored(prov):
    prov("restore", "recorded", "restored")
    assert Path("restored/harness/private.txt").read_text() == "synthetic, private"
    assert Path("restored/harness/notes.txt").read_text() == "A synthetic uncommitted change.\n"


def test_a_store_opens_whole_and_can_be_added_to(old):
    assert {run for run, mark in old.marks().items() if mark == "qualified"} == set(QUALIFIED)
    assert old.json("fsck")["damage"] == []
    assert "dataset synthetic/zeros at revision 0000" in " ".join(old.verdict("amended")["notes"])
    assert [source["status"] for source in check_store(old, FAULTS)["recorded"]["sources"]] == ["ok"]
    assert sorted(release["name"] for release in old.json("uses", sha(DATA))["releases"]) == [
        "v1",
        "v2",
        "v3",
    ]
    old("gc", "--prune", "--grace-days", "0"), old("ingest", "--run", "amended", f"more={write('more', 'x')}")
    check_store(old, FAULTS)
    check_restored(old)
    assert old.json("rerun", "recorded", "--as", "again", "--yes")["same"]
    flip(old.root / "objects" / sha(DATA))
    assert old.faults("amended") == {"data": "corrupt"}


def test_a_remote_opens_whole_and_can_be_pulled_and_pushed_to(prov, old):
    check_store(prov, FAULTS, "--remote", remote())
    prov("pull", remote())
    check_store(prov, FAULTS)
    check_restored(prov)
    prov("ingest", "--run", "later", f"notes={write('notes', 'synthetic')}")
    prov("push", remote())
    check_store(Prov("nowhere"), FAULTS | {"later": {}}, "--remote", remote())


def test_a_bundle_opens_whole_and_can_be_imported(prov):
    result = prov.json("release", "verify", BUNDLE, *BOTH_KEYS, "--trust-withheld")
    runs = check_verdicts(result, RELEASED)
    assert {name: run["rests_on_word"] for name, run in runs.items() if run["rests_on_word"]} == {
        "amended": ["data"]
    }
    assert (result["previous"]["name"], result["withdrawn"]) == ("v2", {"withdrawn": "Withdrawn after v1."})
    prov("release", "import", BUNDLE, *KEY)
    assert prov.faults("amended") == {"data": "missing"}
    prov("ingest", "--raw", write("data", DATA))
    check_store(prov, RELEASED | {"withdrawn": FAULTS["crashed"]})


def test_a_site_opens_whole_and_can_be_imported_by_url(prov, old, monkeypatch):
    without_proxies(monkeypatch)
    first = prov.json("release", "verify", "site/v1", *BOTH_KEYS, "--trust-withheld")
    assert [run["qualified"] for run in first["runs"] if run["id"] == "withdrawn"] == [True]
    with serving("site") as host:
        result = prov.json("release", "verify", host.url, *BOTH_KEYS, "--trust-withheld")
        for url in (f"{host.url}/v1", host.url):
            prov("release", "import", url, *KEY)
    assert check_verdicts(result, RELEASED)["leaked"]["rests_on_word"] == ["answers"]
    assert (result["name"], list(result["taken_down"])) == ("v2", [sha(b"synthetic, taken down")])
    check_store(prov, FAULTS | {"leaked": {"answers": "missing"}})
    check_restored(prov)


def test_a_site_takes_a_new_release_under_a_new_key(old):
    old("keygen", "new")
    disclosed = [word for run, faults in RELEASED.items() if faults for word in ("--disclose", run)]
    options = (
        "--key",
        "new.key",
        "--previous-key",
        GOLDEN / "bench.pub",
        "--site",
        "site",
        "--include-patches",
    )
    old("release", "create", "v4", *QUALIFIED, *disclosed, *options)
    result = old.json("release", "verify", "site", "--key", "new.pub", "--trust-withheld")
    assert check_verdicts(result, RELEASED)["leaked"]["rests_on_word"] == ["answers"]
    assert (result["name"], result["previous"]["name"]) == ("v4", "v2")


def test_a_submission_is_accepted(prov):
    prov("accept", GOLDEN / "submission.tar.zst", "--key", GOLDEN / "submitter.pub")
    assert [credit["name"] for credit in prov.verdict("submitted")["submissions"]] == ["Synthetic submitter"]
    assert prov.faults("submitted") == {}


def typed_entries(*stores):
    for store in stores:
        with open_session(store.root) as session:
            yield from map(entries.read, session.ledger.everything())


def test_the_files_hold_every_kind_of_entry_with_every_field(prov, old):
    """Once format 2 is released, a new field that fails this needs a new format, with files of its own."""
    prov("release", "import", BUNDLE, *KEY)
    common = {field.name for field in fields(entries.TypedEntry)}
    found = set()
    for entry in typed_entries(old, prov):
        assert (
            type(entry)(**{f.name: getattr(entry, f.name) for f in fields(entry)}).entry.text
            == entry.entry.text
        )
        found |= {
            (entry.KIND, f.name) for f in fields(entry) if getattr(entry, f.name) not in (f.default, None)
        }
    kinds = [kind for kind in entries.KINDS.values() if kind.SINCE_FORMAT <= 2]
    wanted = {
        (kind.KIND, f.name) for kind in kinds for f in fields(kind) if f.name not in common - {"subject"}
    }
    assert wanted - found == set()
    assert json.loads(Path("store/store.json").read_text())["format"] == 2
    assert json.loads(Path("remote/remote.json").read_text())["format"] == 2


def test_the_store_holds_every_field_of_a_record(old):
    versions = entries.of_kind(entries.Declared, typed_entries(old))
    with open_session(old.root) as session:
        runs = load_records(session.objects, versions)
    assert [sha(runs[version.id].encode()) for version in versions] == [
        version.record for version in versions
    ]
    documents = [run.to_json() for run in runs.values()]
    executions = [document["execution"] for document in documents if document["execution"]]
    reports = [execution["server"] for execution in executions if "server" in execution]
    parts = {
        records.Run: documents,
        records.Binding: [binding for document in documents for binding in document["bindings"]],
        records.Manifest: [manifest for document in documents for manifest in document["manifests"]],
        records.Execution: executions,
        Layout: [execution["layout"] for execution in executions],
        server.ServerReport: reports,
        server.ServedFile: [file for report in reports for file in report["adapters"]],
    }
    for kind, found in parts.items():
        filled = {name for part in found for name, value in part.items() if value not in (None, [], {}, ())}
        assert kind.__annotations__.keys() - filled == set(), kind


def test_the_files_hold_no_private_key_and_no_local_path(old):
    assert not list(GOLDEN.glob("*.key")) and not (old.root / "local.json").exists()
    for text in (b"PRIVATE KEY", b"/tmp/", b"/home/", b"/root/", b"/Users/", b"127.0.0.1"):
        assert holders_of(text, Path.cwd()) + holders_of(text, GOLDEN) == [], text
