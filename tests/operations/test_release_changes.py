"""What may change between releases, and how it is told."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from bundles import Forger, all_bytes, create, verified
from click.testing import CliRunner
from harness_logs import LmEval, inspect_log, write_log
from lookalikes import Clankdar
from support import Prov, command, sha, write

from provenance.model.entries import Excluded
from provenance.operations.publish import create as creating
from provenance.store import open_session, write_listing

pytestmark = pytest.mark.usefixtures("run_to_release")

STRICT = "name = 'strict'\nrequire = ['spec']\n[[rule]]\nname = 'scored'\nexpect = 'claims.score >= 0'\n"
RESEEDING = "--claim", "seed=2", "--amend", "p", "--reason", "a typing error"
GAINS = {
    "claims.modelId": ("ingest", "--run", "p", "--claim", "modelId=big"),
    "claims.model_name": ("ingest", "--run", "p", "--claim", "model_name=big"),
    "claims.config.model": ("ingest", "--run", "p", "--claim", "config.model=big"),
    "claims.base_model": ("ingest", "--run", "p", "--claim", "base_model=big"),
    "claims.model_path": ("ingest", "--run", "p", "--claim", "model_path=org/big"),
    "claims.pretrained": ("ingest", "--run", "p", "--claim", "pretrained=org/big"),
    "model": ("ingest", "--run", "p", "model=spec.txt"),
    "group": ("ingest", "--run", "p", "--group", "leaderboard"),
    "execution": ("run", "p", "--input", "spec=spec.txt", "--", "true"),
}


def follow(prov, *runs, code=0):
    return create(prov, *runs, "--previous", "v1", output="v2", code=code)


def test_a_model_that_has_a_name_may_be_described_further(prov):
    prov("ingest", "--run", "p", "spec=spec.txt", "--claim", "model=small")
    create(prov, "p")
    prov("ingest", "--run", "p", "--claim", "model_version=v2")
    assert "claims.model_version" in follow(prov, "p").stdout


def test_every_change_is_listed(prov):
    for run in ("extended", "noted", "withdrawn", "back"):
        prov("ingest", "--run", run, "spec=spec.txt", "--group", "g")
    prov("exclude", "back", "--reason", "doubted")
    create(prov, "--disclose", "g")
    prov("ingest", "--run", "r", "--claim", "score=2", "--amend", "r", "--reason", "rescored")
    prov("ingest", "--run", "extended", "more=spec.txt", "--claim", "accuracy=0.99")
    prov("ingest", "--run", "new", "spec=spec.txt", "--group", "g")
    prov("note", "noted", "A remark.")
    prov("exclude", "withdrawn", "--reason", "a harness fault")
    prov("exclude", "back", "--undo", "--reason", "cleared")
    created = json.loads(follow(prov, "r", "extended", "noted", "new", "back", "--json").stdout)
    additions = [
        {"place": "claims.accuracy", "old": None, "new": 0.99},
        {"place": "more", "old": None, "new": sha(Path("spec.txt"))},
    ]
    assert created["changes"] == {
        "new": [{"id": "new", "group": "g"}],
        "amended": [
            {"id": "r", "reasons": ["rescored"], "changes": [{"place": "claims.score", "old": 1, "new": 2}]}
        ],
        "extended": [{"id": "extended", "additions": additions}],
        "noted": [{"id": "noted", "notes": ["A remark."]}],
        "withdrawn": [{"id": "withdrawn", "reason": "a harness fault"}],
        "reclassified": [{"id": "back", "old": "excluded", "new": "qualified", "reasons": ["cleared"]}],
        "redescribed": [],
        "weaker_policies": [],
        "problems": [],
    }
    assert verified(prov, "--previous", "v1", bundle="v2")["changes"] == created["changes"]
    said = prov("release", "verify", "v2", "--key", "k.pub", "--previous", "v1").stdout
    assert "claims.accuracy = 0.99" in said and "claims.score: 1 -> 2" in said


@pytest.mark.parametrize("place", GAINS)
def test_a_published_run_gains_a_meaning_only_by_an_amendment(place, prov):
    prov("ingest", "--run", "p", "spec=spec.txt")
    shutil.copytree(prov.root, "unaware")
    create(prov, "p")
    refusal = prov.error(*GAINS[place])
    assert "p is published" in refusal and f"  {place}\n" in refusal
    assert ("--amend --reason" if place == "execution" else "--amend p --reason") in refusal

    unaware = Prov("unaware")
    unaware(*GAINS[place])
    refusal = follow(unaware, "p", code=1).stderr
    assert f"p has gained {place} with no amendment (a newer check" in refusal
    create(unaware, "p", output="quiet")
    assert f"gained {place}" in verified(prov, "--previous", "v1", bundle="quiet", code=1)["problems"][1]

    fix = refusal.partition("To give the reason: prov ")[2].splitlines()[0]
    unaware(*fix.split())
    (amended,) = json.loads(follow(unaware, "p", "--json").stdout)["changes"]["amended"]
    assert (amended["reasons"], amended["changes"][0]["place"]) == (["TEXT"], place)


@pytest.mark.parametrize("place", GAINS)
def test_an_amendment_of_something_else_does_not_cover_a_gain(place, prov):
    prov("ingest", "--run", "p", "spec=spec.txt", "--claim", "seed=1")
    unaware = Prov(shutil.copytree(prov.root, "unaware"))
    create(prov, "p")
    unaware(*GAINS[place])
    unaware("ingest", "--run", "p", *RESEEDING)
    assert "unchanged" in unaware("ingest", "--run", "p", *RESEEDING).stdout
    refusal = follow(unaware, "p", code=1).stderr
    assert f"p has gained {place} with no amendment" in refusal
    unaware(*refusal.partition("To give the reason: prov ")[2].splitlines()[0].split())
    (amended,) = json.loads(follow(unaware, "p", "--json").stdout)["changes"]["amended"]
    assert amended["reasons"] == ["a typing error", "TEXT"]


@pytest.mark.parametrize(
    ("place", "correction"),
    [
        ("claims.config.model", ("--claim", "config.model=small")),
        ("group", ("--group", "other")),
        ("model", ("--unbind", "model")),
        ("model", ("--claim", "model=small")),
    ],
)
def test_an_amendment_of_what_was_gained_covers_it(place, correction, prov):
    prov("ingest", "--run", "p", "spec=spec.txt")
    unaware = Prov(shutil.copytree(prov.root, "unaware"))
    create(prov, "p")
    unaware(*GAINS[place])
    unaware("ingest", "--run", "p", *correction, "--amend", "p", "--reason", "corrected")
    follow(unaware, "p")
    assert verified(prov, "--previous", "v1", bundle="v2")["follows_previous"]


@pytest.mark.parametrize(
    ("gain", "amendment"),
    [
        (("model=small",), ("--amend", "g")),
        (("model.name=small", "model.seed=1"), ("--claim", "model.seed=2", "--amend", "r")),
    ],
)
def test_an_amendment_of_its_group_or_of_a_neighbouring_key_covers_no_gain(gain, amendment, prov):
    unaware = Prov(shutil.copytree(prov.root, "unaware"))
    create(prov, "r")
    unaware("ingest", "--run", "r", *(f"--claim={claim}" for claim in gain))
    unaware("ingest", "--run", "r", *amendment, "--reason", "something else")
    assert "r has gained claims.model" in follow(unaware, "r", code=1).stderr


def test_a_log_names_a_published_runs_model_only_by_an_amendment_even_with_no_predecessor(prov):
    create(prov, "r")
    prov("ingest", "--run", "r", f"log={write_log(inspect_log(), 'json')}")
    refusal = create(prov, "r", output="v2", code=1).stderr
    prov(*refusal.partition("To give the reason: prov ")[2].splitlines()[0].split())
    create(prov, "r", output="v2")


@pytest.mark.parametrize("form", ["eval", "json"])
def test_an_excluded_evaluation_under_another_id_is_warned_of(form, prov):
    prov("ingest", write_log(inspect_log(), "eval"), "--id", "first")
    create(prov, "first")
    prov("ingest", write_log(inspect_log(), form), "--id", "again")
    assert "EXCLUDED" not in create(prov, "again", output="alone").stderr
    prov("exclude", "first", "--reason", "leaked")
    said = "EXCLUDED BEFORE: again has the same evaluation as first"
    assert create(prov, "again", output="apart").stderr.count(said) == 1
    assert follow(prov, "again").stderr.count(said) == 1
    assert said in "".join(verified(prov, "--previous", "v1", bundle="v2")["warnings"])


@pytest.mark.parametrize(("excluded", "released"), [("held", "declared"), ("declared", "held")])
def test_a_log_in_the_folder_of_an_excluded_run_is_warned_of(excluded, released, prov):
    prov("ingest", write_log(inspect_log(), "eval", "logs/a"), "--id", "declared")
    prov("ingest", "--run", "held", "logs=logs")
    prov("exclude", excluded, "--reason", "leaked")
    assert f"{released} has the same evaluation as {excluded}" in create(prov, released).stderr


def test_a_second_exclusion_tells_of_the_first(prov):
    assert not prov("exclude", "r", "--reason", "leaked").stderr
    assert "r was already excluded: leaked." in prov("exclude", "r", "--reason", "throttled").stderr


def test_an_undo_tells_that_it_lifts_another_stores_exclusion_too(prov):
    remote, other = Path("remote").absolute().as_uri(), Prov(shutil.copytree(prov.root, "other"))
    prov("exclude", "r", "--reason", "flaky"), other("exclude", "r", "--reason", "leaked")
    other("push", remote), prov("pull", remote)
    assert (
        "several exclusions of r: flaky; leaked." in prov("exclude", "r", "--undo", "--reason", "ok").stderr
    )


def test_an_attempt_that_is_named_nearly_as_a_run_may_be_a_typo(prov):
    prov("ingest", "--run", "try-1", "spec=spec.txt", "--group", "g")
    assert "Did you mean try-1?" in prov("exclude", "try1", "--group", "g", "--reason", "leaked").stderr


@pytest.mark.parametrize("option", ["-o", "--site"])
def test_nothing_is_written_into_a_release(prov, option):
    create(prov, "r")
    assert "inside a release" in prov.error("release", "create", "v2", "r", "--key", "k.key", option, "v1/v2")
    assert verified(prov)["qualified"]


@pytest.mark.parametrize("chosen", ["a", "b"])
def test_a_chosen_policy_is_held_to_both_of_two_stores_policies(prov, chosen):
    remote, other = Path("remote").absolute().as_uri(), Prov(shutil.copytree(prov.root, "other"))
    for store, name in ((prov, "a"), (other, "b")):
        policy = f'name = "{name}"\n[[rule]]\nname = "{name}"\nexpect = "claims.score != {ord(name)}"\n'
        store("policy", "use", write(f"{name}.toml", policy), "--group", "g")
    other("push", remote), prov("pull", remote)
    said = create(prov, "r", "--policy", f"{chosen}.toml").stderr
    assert f"not under its own policy {'ab'.replace(chosen, '')}" in said


def test_a_recorded_command_that_claims_a_score_is_held_to_its_groups_harness(prov):
    prov("ingest", write_log(inspect_log(), "eval"), "--id", "log", "--group", "h")
    create(prov, "log")
    prov("run", "new", "--group", "h", "--claim", "accuracy=0.99", "--input", "spec=spec.txt", "--", "true")
    assert "WEAKER POLICY: the group h (new)" in follow(prov, "h").stderr


def test_a_harnesss_policy_that_was_set_outlasts_its_groups_absence(prov):
    prov("policy", "use", "inspect", "--group", "h")
    prov("ingest", write_log(inspect_log(), "eval"), "--id", "log", "--group", "h")
    create(prov, "r", "log")
    prov("exclude", "log", "--reason", "doubted"), follow(prov, "r")
    prov("policy", "use", "default", "--group", "h")
    prov("run", "new", "--group", "h", "--input", "spec=spec.txt", "--", "true")
    said = create(prov, "r", "new", "--previous", "v2", output="v3").stderr
    assert "WEAKER POLICY: the group h (new)" in said


JOINING = {
    "another harness": lambda prov: prov("ingest", LmEval().write(), "--id", "new", "--group", "h"),
    "recorded": lambda prov: prov(
        "run", "new", "--group", "h", "--output", "out=o", "--", "cp", "spec.txt", "o"
    ),
    "by hand": lambda prov: prov("ingest", "--run", "new", "spec=spec.txt", "--group", "h"),
}


@pytest.mark.parametrize("is_set", [False, True])
@pytest.mark.parametrize("joining", JOINING)
def test_a_new_run_is_held_to_another_harnesss_policy_only_if_that_was_set(joining, is_set, prov):
    prov("ingest", write_log(inspect_log(), "eval"), "--id", "log", "--group", "h")
    if is_set:
        prov("policy", "use", "inspect", "--group", "h")
    create(prov, "log")
    if is_set:
        prov("policy", "use", "default", "--group", "h")
    JOINING[joining](prov)
    is_warned = "WEAKER POLICY: the group h (new)" in follow(prov, "h").stderr
    assert is_warned == (is_set or joining == "by hand")


OTHER_MEMBERS = {
    "attempt": ("exclude", "other", "--group", "h", "--reason", "crashed"),
    "recorded": ("run", "other", "--group", "h", "--input", "spec=spec.txt", "--", "true"),
}


@pytest.mark.parametrize("member", OTHER_MEMBERS)
def test_a_member_with_no_score_of_its_own_neither_lowers_its_group_nor_is_warned_of(member, prov):
    prov("ingest", write_log(inspect_log(), "eval"), "--id", "log", "--group", "h")
    create(prov, "log", output="v0")
    prov(*OTHER_MEMBERS[member])
    assert "POLICY" not in create(prov, "--disclose", "h", "--previous", "v0").stderr
    JOINING["by hand"](prov)
    assert "WEAKER POLICY: the group h (new)" in follow(prov, "--disclose", "h").stderr


def test_an_attempt_does_not_erase_the_policy_that_its_group_had(prov):
    prov("policy", "use", write("strict.toml", STRICT), "--group", "h")
    prov("ingest", "--run", "p", "spec=spec.txt", "--group", "h", "--claim", "score=1")
    create(prov, "r", "p", output="v0")
    prov("exclude", "p", "--reason", "doubted")
    prov(*OTHER_MEMBERS["attempt"])
    prov("policy", "use", "default", "--group", "h")
    create(prov, "r", "--disclose", "other", "--previous", "v0")
    JOINING["by hand"](prov)
    assert "WEAKER POLICY: the group h (new)" in follow(prov, "r", "new").stderr


def test_a_model_with_a_path_and_no_digest_is_a_name_too(prov):
    declared = {"id": "p", "spec": {"path": "spec.txt", "sha256": sha(Path("spec.txt"))}}
    prov("ingest", write("m.json", declared))
    create(prov, "p")
    named = write("m.json", declared | {"model": {"path": "big.gguf", "sha256": None}})
    assert "--amend" in prov("ingest", named, code=None).stderr
    prov("ingest", named, "--amend", "p", "--reason", "it was big")
    assert "big.gguf" in follow(prov, "p").stdout


def test_a_file_that_has_come_to_differ_from_its_manifest_is_listed(prov):
    sums = write("SHA256SUMS", f"{sha(write('a.txt', 'one'))}  a.txt\n")
    prov("ingest", sums, "--id", "p")
    create(prov, "p")
    write("a.txt", "two")
    prov("ingest", sums, "--id", "p", code=None)
    assert "p  a.txt differed from the manifest" in follow(prov, "p").stdout


def test_a_withdrawal_that_is_undone_and_repeated_in_the_same_words_is_listed(prov):
    prov("ingest", "--run", "p", "spec=spec.txt")
    create(prov, "r", "p", output="v0")
    prov("exclude", "p", "--reason", "bug")
    create(prov, "r", "--previous", "v0")
    prov("exclude", "p", "--undo", "--reason", "it was fine")
    prov("exclude", "p", "--reason", "bug")
    assert "it was fine" in follow(prov, "r").stdout


def test_rules_that_no_longer_extend_the_harnesss_policy_are_weaker(prov):
    rule = "[[rule]]\nname = 'named'\nexpect = 'has(claims.model)'"
    prov("ingest", write_log(inspect_log(), "eval"), "--id", "log", "--group", "h")
    prov("policy", "use", write("p.toml", f"name = 'p'\nextends = 'inspect'\n{rule}"), "--group", "h")
    create(prov, "log")
    prov("policy", "use", write("p.toml", f"name = 'p'\nrequire = ['transcript']\n{rule}"), "--group", "h")
    assert "No longer checked as before: its added rules" in follow(prov, "log").stderr


def test_the_prose_of_a_group_that_returns_is_said_to_be_uncompared(prov):
    prov("ingest", "--run", "p", "spec=spec.txt", "--group", "h")
    write("prov.toml", "[group.h]\ncaveat = 'leaked'")
    prov("describe")
    create(prov, "r", "p", output="v0")
    prov("exclude", "p", "--reason", "doubted")
    create(prov, "r", "--previous", "v0")
    prov("exclude", "p", "--undo", "--reason", "cleared")
    write("prov.toml", "[group.h]\ndescription = 'clean'")
    prov("describe")
    assert "The group h is back. Its description and caveat were not" in follow(prov, "r", "p").stderr


def test_a_log_that_was_missing_when_it_was_published_is_warned_of(prov):
    log = write_log(inspect_log(), "eval", "elsewhere/log")
    prov("ingest", "--run", "p", "spec=spec.txt")
    prov("ingest", write("in/SHA256SUMS", f"{sha(Path(log))}  log.eval\n"), "--id", "p", code=None)
    create(prov, "r", "--disclose", "p")
    prov("ingest", "--raw", log)
    assert "p now has a log that the previous release lacked, which names" in follow(prov, "r", "p").stderr


@pytest.mark.parametrize("scored", ["other", "new"])
def test_a_group_of_recorded_runs_keeps_its_harnesss_policy_for_the_first_claimed_score(scored, prov):
    prov("ingest", write_log(inspect_log(), "eval"), "--id", "log", "--group", "h")
    create(prov, "log", output="v0")
    prov("exclude", "log", "--reason", "doubted")
    prov(*OTHER_MEMBERS["recorded"])
    assert "POLICY" not in create(prov, "other", "--previous", "v0").stderr
    prov("ingest", "--run", scored, "spec=spec.txt", "--group", "h", "--claim", "score=0.99")
    assert f"WEAKER POLICY: the group h ({scored})" in follow(prov, "other", scored).stderr


def test_a_list_that_has_become_a_folder_is_listed(prov):
    listing = write("files.txt", f"{sha(write('set/a', 'synthetic'))}  a\n")
    prov("ingest", write("m.json", {"id": "p", "held": {"path": "files.txt", "sha256": sha(listing)}}))
    create(prov, "p")
    prov("ingest", "--run", "q", "data=set")
    assert "held was a list, and is now a folder" in follow(prov, "p").stdout


def test_a_group_that_takes_the_place_of_one_with_a_policy_is_said_to_have_none(prov):
    prov("policy", "use", write("p.toml", STRICT), "--group", "g")
    create(prov, "r")
    prov("exclude", "r", "--reason", "redone")
    prov("ingest", "--run", "again", "spec=spec.txt", "--group", "gg")
    assert "NO POLICY: the group gg has no policy of its own, unlike g." in follow(prov, "again").stderr
    assert "NO POLICY" not in create(prov, "again", "--previous", "v2", output="v3").stderr


def test_an_adapter_is_listed_like_any_other_new_binding(prov):
    prov("ingest", "--run", "p", f"model={write('base.dat', 'synthetic weights')}")
    create(prov, "p")
    prov("ingest", "--run", "p", f"adapter={write('lora.dat', 'a synthetic adapter')}")
    follow(prov, "p")
    (extended,) = verified(prov, "--previous", "v1", bundle="v2")["changes"]["extended"]
    assert extended["additions"] == [{"place": "adapter", "old": None, "new": sha(Path("lora.dat"))}]


def test_a_published_model_is_named_after_a_file_only_by_an_amendment(prov):
    weights = write("big.dat", "synthetic weights")
    prov("ingest", write("manifest.json", {"id": "p", "modelSha256": sha(weights)}))
    prov("ingest", "--raw", weights)
    create(prov, "p")
    naming = ("ingest", "--run", "p", "model=big.dat", "--claim", "seed=1")
    assert "would mean something else if it gained:\n    model\n" in prov.error(*naming)
    prov(*naming, "--amend", "p", "--reason", "named")
    (amended,) = json.loads(follow(prov, "p", "--json").stdout)["changes"]["amended"]
    assert {"place": "model.path", "old": None, "new": "big.dat"} in amended["changes"]


def publish_and_pull_another_name(prov, ours, theirs):
    """Returns the name that tables then show."""
    url, other = Path("remote").absolute().as_uri(), Prov("other")
    for store, name in ((prov, ours), (other, theirs)):
        store("ingest", "--run", "p", f"model={write(name, 'synthetic weights')}", "--claim", "seed=1")
    create(prov, "p")
    other("push", url), prov("pull", url)
    return prov.api.table("p").rows[0].model


def test_another_stores_name_that_is_not_shown_is_only_listed(prov):
    assert publish_and_pull_another_name(prov, "small.dat", "big.dat") == "small.dat"
    follow(prov, "p")
    (noted,) = verified(prov, "--previous", "v1", bundle="v2")["changes"]["noted"]
    assert noted["notes"] == ["another version calls its model big.dat"]
    prov("ingest", "--run", "p", "spec=spec.txt")
    create(prov, "p", "--previous", "v2", output="v3")


@pytest.mark.parametrize(
    ("chosen", "is_reseeded"), [("small.dat", False), ("big.dat", False), ("small.dat", True)]
)
def test_another_stores_name_for_a_published_model_needs_an_amendment(chosen, is_reseeded, prov):
    assert publish_and_pull_another_name(prov, "big.dat", "small.dat") == "small.dat"
    if is_reseeded:
        prov("ingest", "--run", "p", *RESEEDING)
    assert "p has gained model with no amendment" in follow(prov, "p", code=1).stderr
    prov("ingest", "--run", "p", f"model={chosen}", "--amend", "p", "--reason", "named")
    follow(prov, "p")
    assert f'"p","","{chosen}"' in Path("v2/data/scores.csv").read_text()


@pytest.mark.parametrize("is_amended_first", [False, True])
def test_a_new_log_names_a_published_runs_model_only_by_an_amendment(is_amended_first, prov):
    prov("ingest", "--run", "p", "spec=spec.txt", "--claim", "seed=1")
    create(prov, "p")
    log = inspect_log()
    steps = [(f"log={write_log(log, '.json')}",), RESEEDING]
    for step in reversed(steps) if is_amended_first else steps:
        prov("ingest", "--run", "p", *step)
    refusal = follow(prov, "p", code=1).stderr
    assert f"a log that names its model {log['eval']['model']}, with no amendment" in refusal
    assert not Path("v2").exists()
    prov(*refusal.partition("To give the reason: prov ")[2].splitlines()[0].split())
    follow(prov, "p")
    assert verified(prov, "--previous", "v1", bundle="v2")["follows_previous"]


def test_a_log_that_did_not_count_when_it_was_published_is_new(prov):
    log = write_log(inspect_log(), ".json")
    write("folder/log.json", Path(log).read_bytes())
    prov("ingest", "--run", "p", "dataset=folder", "result=spec.txt")
    prov("ingest", "--run", "q", "spec=spec.txt", "--claim", "seed=1")
    prov("ingest", "--run", "q", f"log={log}", "--claim", "seed=2", "--amend", "q", "--reason", "added")
    prov("ingest", "--run", "q", "--unbind", "log", "--amend", "q", "--reason", "the wrong log")
    create(prov, "p", "q")
    prov("ingest", "--run", "p", "results=folder")
    prov("ingest", "--run", "q", f"log={log}")
    assert follow(prov, "p", "q", code=1).stderr.count("binds new files of a log") == 2


def test_a_log_that_was_withheld_is_not_new(prov):
    prov("ingest", "--run", "p", f"log={write_log(inspect_log(), '.json')}")
    create(prov, "p", "--withhold", "log")
    prov("ingest", "--run", "p", "spec=spec.txt")
    follow(prov, "p")
    assert verified(prov, "--previous", "v1", bundle="v2")["follows_previous"]


def test_a_gain_that_arrives_for_a_published_run_is_announced(prov):
    url, other = Path("remote").absolute().as_uri(), Prov("other")
    create(prov, "r")
    prov("push", url, "r"), other("pull", url)
    other("ingest", "--run", "r", "--claim", "seed=1"), other("push", url)
    assert prov("pull", url).stderr == ""
    other("ingest", "--run", "r", "--claim", "model=big"), other("push", url)
    assert "r is published, and gained claims.model elsewhere with no amendment" in prov("pull", url).stderr


def test_an_earlier_amendment_does_not_cover_a_later_gain(prov):
    shutil.copytree(prov.root, "unaware")
    create(prov, "r")
    unaware = Prov("unaware")
    unaware("ingest", "--run", "r", "--claim", "score=2", "--amend", "r", "--reason", "rescored")
    unaware("ingest", "--run", "r", "--claim", "model=big")
    assert "r has gained claims.model" in follow(unaware, "r", code=1).stderr


@pytest.mark.parametrize("is_older_bundle", [False, True])
def test_a_run_that_is_withdrawn_again_in_the_same_words_is_excluded(is_older_bundle, prov):
    prov("ingest", "--run", "p", "spec=spec.txt", "--group", "g")
    prov("exclude", "p", "--reason", "contaminated")
    prov("exclude", "p", "--undo", "--reason", "false alarm")
    create(prov, "g")
    prov("exclude", "p", "--reason", "contaminated")
    follow(prov, "r")
    if is_older_bundle:
        older = Forger("v2")
        del older.inventory["withdrawn"][0]["entries"]
        older.sign()
    reader = Prov("reader")
    for bundle in (["v1"], ["v2", "--run", "r"], ["v2"]):
        reader("release", "import", *bundle, "--key", "k.pub")
    assert reader.faults("p") == {"not_excluded": "failed"}
    reader("exclude", "p", "--undo", "--reason", "we checked")
    assert "has been lifted since" in reader("release", "import", "v2", "--key", "k.pub").stderr
    assert reader.faults("p") == {}


def test_a_withdrawal_in_words_alone_outlasts_older_releases_and_yields_to_later_ones(prov):
    def release(number, *runs):
        previous = ("--previous", f"v{number - 1}")
        prov("release", "create", f"v{number}", *runs, "--key", "k.key", "-o", f"v{number}", *previous)

    def faults_after(*numbers):
        for number in numbers:
            reader("release", "import", f"v{number}", "--key", "k.pub")
        return reader.faults("p")

    reader = Prov("reader")
    prov("ingest", "--run", "p", "spec=spec.txt", "--group", "g")
    create(prov, "g")
    with open_session(prov.root) as session:
        # As 0.1.0 wrote it, with no nonce.
        session.ledger.append([Excluded(subject="run/p", reason="contaminated", group="g").entry])
    prov("exclude", "p", "--undo", "--reason", "false alarm")
    release(2, "g")
    prov("exclude", "p", "--reason", "contaminated")
    release(3, "r")
    older = Forger("v3")
    del older.inventory["withdrawn"][0]["entries"]
    older.sign()
    release(4, "r")
    prov("exclude", "p", "--undo", "--reason", "cleared")
    release(5, "g")
    assert faults_after(1, 3, 2) == faults_after(4) == {"not_excluded": "failed"}
    assert faults_after(5) == faults_after(3, 4) == {}


def test_a_reworded_withdrawal_is_not_brought_back_by_importing_the_one_before(prov):
    prov("ingest", "--run", "p", "spec=spec.txt", "--group", "g")
    create(prov, "g")
    for number, reason in ((2, "flaky"), (3, "leaked"), (4, None)):
        if reason:
            prov("exclude", "p", "--reason", reason)
        options = ("--key", "k.key", "-o", f"v{number}", "--previous", f"v{number - 1}")
        prov("release", "create", f"v{number}", "r" if reason else "g", *options)
        if reason:
            older = Forger(f"v{number}")
            del older.inventory["withdrawn"][0]["entries"]
            older.sign()
            prov("release", "import", f"v{number}", "--key", "k.pub")
            prov("exclude", "p", "--undo", "--reason", "cleared")
    reader = Prov("reader")
    for bundle in ("v3", "v2", "v4"):
        reader("release", "import", bundle, "--key", "k.pub")
    assert reader.faults("p") == {}


def test_a_purge_in_words_that_were_once_undone_reaches_the_remote(prov):
    url, other, reader = Path("remote").absolute().as_uri(), Prov("other"), Prov("reader")
    purge = ("purge", sha(Path("spec.txt")), "--reason", "private")
    prov("push", url), other("pull", url)
    prov(*purge), prov(*purge, "--undo"), prov("ingest", "--raw", "spec.txt"), prov("push", url)
    other(*purge), other("push", url), reader("pull", url)
    assert reader.faults("r")["spec"] == "missing"


def test_a_model_name_inside_a_new_claim_needs_an_amendment_too(prov):
    create(prov, "r")
    prov("ingest", "--run", "r", "--claim", 'setup={"seed": 1, "model": null}')
    assert "claims.tries[0].model" in prov.error(
        "ingest", "--run", "r", "--claim", 'tries=[{"model": "big"}]'
    )


def test_a_withdrawal_can_carry_nothing_but_its_own_exclusion(prov):
    prov("ingest", "--run", "p", "spec=spec.txt", "--group", "g")
    create(prov, "g")
    prov("exclude", "p", "--reason", "contaminated")
    follow(prov, "r")
    edited = Forger("v2")
    edited.inventory["withdrawn"][0]["entries"].append(edited.entries[-1].text.decode())
    edited.sign()
    assert "withdrawal of p" in verified(prov, bundle="v2", code=1)["problems"][0]


def test_an_exclusion_in_words_that_were_once_undone_reaches_the_remote(prov):
    url, other, reader = Path("remote").absolute().as_uri(), Prov("other"), Prov("reader")
    prov("push", url), other("pull", url)
    prov("exclude", "r", "--reason", "contaminated")
    prov("exclude", "r", "--undo", "--reason", "false alarm")
    other("exclude", "r", "--reason", "contaminated")
    prov("push", url), other("push", url), reader("pull", url)
    assert reader.faults("r") == {"not_excluded": "failed"}


@pytest.mark.parametrize("endings", [("\n", "\r\n"), ("\r\n", "\n")])
def test_which_of_two_equal_versions_counts_does_not_depend_on_the_clock(endings, prov):
    url, other = Path("remote").absolute().as_uri(), Prov("other")
    text = json.dumps({"id": "m", "specSha256": sha(Path("spec.txt"))})
    for store, ending in zip((prov, other), endings, strict=True):
        store("ingest", "spec.txt", write("manifest.json", text + ending))
    other("push", url), prov("pull", url)
    create(prov, "m")
    assert verified(prov)["runs"][0]["record"] == prov.verdict("m")["record"]


@pytest.mark.parametrize("output", ["v1", "v1.tar.zst"])
def test_a_bundle_that_readers_would_refuse_never_appears(output, prov, monkeypatch):
    monkeypatch.setattr(creating, "write_objects", lambda *_: None)
    assert "readers would refuse it" in create(prov, "r", output=output, code=1).stderr
    assert not Path(output).exists() and "released" not in prov("log").stdout


@pytest.mark.parametrize(
    ("later", "lost"),
    [
        ("name = 'strict'", ["the role spec", "the rule scored"]),
        (STRICT.replace(">= 0", ">= -1"), ["the rule scored"]),
        (STRICT.replace("['spec']", "['spec', 'data']").replace("scored", "renamed"), []),
    ],
)
def test_a_weaker_policy_is_announced(later, lost, prov):
    prov("policy", "use", write("p.toml", STRICT), "--group", "g")
    create(prov, "r")
    prov("policy", "use", write("p.toml", later), "--group", "g")
    warning = follow(prov, "r").stderr
    result = verified(prov, "--previous", "v1", bundle="v2")
    assert [name for found in result["changes"]["weaker_policies"] for name in found["lost"]] == lost
    for said in (warning, " ".join(result["warnings"]), Path("v2/index.html").read_text()):
        assert ("WEAKER POLICY: the group g" in said) == bool(lost)
    assert verified(prov, bundle="v2")["warnings"] == result["warnings"]


@pytest.mark.parametrize(("chosen", "is_weaker"), [("name = 'lax'", True), (STRICT + "# The same.", False)])
def test_a_chosen_policy_that_asks_less_than_the_groups_own_is_announced(chosen, is_weaker, prov):
    prov("policy", "use", write("p.toml", STRICT), "--group", "g")
    warning = create(prov, "r", "--policy", write("chosen.toml", chosen)).stderr
    for said in (warning, " ".join(verified(prov)["warnings"]), Path("v1/index.html").read_text()):
        assert ("own policy strict. Not checked: the role spec, the rule scored." in said) == is_weaker


@pytest.mark.parametrize(
    ("more", "lost"),
    [
        ("confirms = ['score']", "the claim score"),
        ("[[score]]\nname = 's'\nvalue = 'claims.score'", "the score s"),
        ("figures = { f = 'claims.score' }", "the figure f"),
    ],
)
def test_a_policy_that_confirms_or_scores_less_is_weaker(more, lost, prov):
    policy = STRICT.replace(">= 0", "<= artifacts.spec.size")
    prov("policy", "use", write("p.toml", policy + more), "--group", "g")
    create(prov, "r")
    prov("policy", "use", write("p.toml", policy), "--group", "g")
    assert f"No longer checked as before: {lost}." in follow(prov, "r").stderr


def test_a_run_that_moves_is_held_to_the_policy_that_its_new_group_had(prov):
    prov("policy", "use", write("p.toml", STRICT), "--group", "g")
    prov("ingest", "--run", "p", "other=spec.txt", "--group", "h")
    create(prov, "r", "p")
    assert "NO POLICY: the group h" in " ".join(verified(prov, "--run", "p")["warnings"])
    prov("exclude", "r", "--reason", "doubted")
    prov("policy", "use", "default", "--group", "g")
    prov("ingest", "--run", "p", "--group", "g", "--amend", "p", "--reason", "moved")
    assert "WEAKER POLICY: the group g (p)" in follow(prov, "p").stderr


def leave_out_the_group(prov, policy=STRICT, *options):
    """`v1` has the group g under that policy, and `v2` and `v3` have none of it."""
    prov("policy", "use", write("p.toml", policy), "--group", "g")
    prov("ingest", "--run", "p", "spec=spec.txt", "--group", "h")
    create(prov, "r", "p", *options)
    prov("exclude", "r", "--reason", "doubted")
    follow(prov, "p", *options)
    create(prov, "p", "--previous", "v2", *options, output="v3")


@pytest.mark.parametrize("is_weaker", [False, True])
@pytest.mark.parametrize("returning", ["r", "new"])
def test_a_group_that_returns_is_held_to_the_policy_that_it_had(returning, is_weaker, prov):
    leave_out_the_group(prov)
    prov("ingest", "--run", "new", "spec=spec.txt", "--group", "g", "--claim", "score=1")
    if returning == "r":
        prov("exclude", "r", "--undo", "--reason", "cleared")
    if is_weaker:
        prov("policy", "use", "default", "--group", "g")
    warning = create(prov, "p", returning, "--previous", "v3", output="v4").stderr
    for said in (warning, " ".join(verified(prov, "--previous", "v3", bundle="v4")["warnings"])):
        assert (f"WEAKER POLICY: the group g ({returning})" in said) == is_weaker
        assert "not compared" not in said
    assert "absent_groups" not in Forger("v4").inventory


def test_a_run_that_returns_in_another_group_is_held_to_the_policy_of_its_last(prov):
    leave_out_the_group(prov)
    prov("exclude", "r", "--undo", "--reason", "cleared")
    prov("ingest", "--run", "r", "--group", "new", "--amend", "r", "--reason", "moved")
    assert (
        "WEAKER POLICY: the group new (r)" in create(prov, "p", "r", "--previous", "v3", output="v4").stderr
    )


def test_a_run_that_moved_before_it_was_withdrawn_is_held_to_its_published_policy(prov):
    prov("policy", "use", write("p.toml", STRICT), "--group", "g")
    prov("ingest", "--run", "p", "spec=spec.txt", "--group", "h")
    create(prov, "r", "p")
    prov("ingest", "--run", "r", "--group", "h", "--amend", "r", "--reason", "moved")
    prov("exclude", "r", "--reason", "doubted"), follow(prov, "p")
    prov("exclude", "r", "--undo", "--reason", "cleared")
    assert "WEAKER POLICY: the group h (r)" in create(prov, "h", "--previous", "v2", output="v3").stderr


def test_what_a_withdrawn_run_withheld_is_not_published_in_silence(prov):
    prov("ingest", "--run", "p", f"answers={write('answers.txt', 'held out')}")
    create(prov, "r", "p", "--withhold", "answers")
    prov("exclude", "p", "--reason", "doubted"), follow(prov, "r")
    create(prov, "r", "--previous", "v2", output="v3")
    prov("exclude", "p", "--undo", "--reason", "cleared")
    assert f"withheld: {sha(b'held out')}" in create(prov, "r", "p", "--previous", "v3", output="v4").stderr


def test_the_policy_of_an_absent_group_cannot_be_quietly_replaced_or_dropped(prov):
    leave_out_the_group(prov)
    forger = Forger("v3")
    forger.inventory["absent_groups"][0]["policies"] = [forger.inventory["runs"][0]["policy"]]
    forger.sign()
    problems = verified(prov, "--previous", "v2", bundle="v3", code=1)["problems"]
    assert problems == ["The policy that the group g last had is misstated."]
    del forger.inventory["absent_groups"]
    forger.sign()
    assert (
        "does not carry the policy of the group g"
        in verified(prov, "--previous", "v2", bundle="v3")["warnings"][0]
    )
    prov("exclude", "r", "--undo", "--reason", "cleared")
    assert (
        "that it had then was not compared" in create(prov, "r", "p", "--previous", "v3", output="v4").stderr
    )


def test_the_policy_of_an_absent_group_is_searched_for_keys(prov):
    key = "hf_" + sha(b"synthetic")[:17] + sha(b"synthetic").upper()[17:34]
    leave_out_the_group(prov, f"{STRICT}# {key}", "--allow-key", key)
    assert "The policy strict" in create(prov, "p", "--previous", "v3", output="v4", code=1).stderr


def test_a_site_whose_index_is_behind_takes_no_release(prov):
    prov("keygen", "k")
    add = "release", "create", "--key", "k.key", "--site", "site"
    prov(*add, "v1", "r")
    kept = {name: Path("site", name).read_bytes() for name in ("site.dsse.json", "index.html")}
    prov(*add, "v2", "r")
    for name, content in kept.items():
        write(f"site/{name}", content)
    assert "its index does not list: v2" in prov.error(*add, "v3", "r", code=1)


def test_one_runs_format_is_no_policy_for_its_group(prov):
    for group in ("g", "h"):
        prov("ingest", write_log(inspect_log(), "eval"), "--id", f"log-{group}", "--group", group)
    assert "NO POLICY: the group g" in create(prov, "g", "h").stderr


def test_a_store_is_told_that_its_exclusion_was_lifted_where_it_is_sent(prov):
    remote = Path("remote").absolute().as_uri()
    prov("exclude", "r", "--reason", "flaky")
    create(prov, "--disclose", "r")
    stale = Prov(shutil.copytree(prov.root, "stale"))
    prov("exclude", "r", "--undo", "--reason", "cleared")
    prov("push", remote)
    assert "of r was lifted on the remote" in stale("push", remote).stderr
    assert "of r was lifted in this store" in prov("release", "import", "v1", "--key", "k.pub").stderr


def exclude_as_0_1_0(prov):
    with open_session(prov.root) as session:
        session.ledger.append([Excluded(subject="run/r", reason="flaky", group="g").entry])


@pytest.mark.parametrize("origin", ["written here", "pulled", "imported"])
def test_a_pull_lifts_an_exclusion_of_0_1_0_only_if_it_is_the_same_one(origin, prov):
    remote = Path("remote").absolute().as_uri()
    create(prov, "r")
    other = Prov(shutil.copytree(prov.root, "other"))
    exclude_as_0_1_0(prov)
    prov("push", remote)
    if origin == "written here":
        exclude_as_0_1_0(other)
    elif origin == "pulled":
        other("pull", remote)
    else:
        follow(prov, "--disclose", "r")
        other("release", "import", "v2", "--key", "k.pub")
    prov("exclude", "r", "--undo", "--reason", "cleared"), prov("push", remote)
    stands = origin == "written here"
    assert ("r stays excluded" in other("pull", remote).stderr) == stands
    other("push", remote), prov("pull", remote)
    assert other.faults("r") == prov.faults("r") == ({"not_excluded": "failed"} if stands else {})
    if stands:
        prov("exclude", "r", "--undo", "--reason", "cleared"), prov("push", remote), other("pull", remote)
        assert other.faults("r") == {}


@pytest.mark.parametrize("command", ["push", "pull"])
def test_an_undo_does_not_lift_the_remotes_twin_of_an_exclusion_of_0_1_0(command, prov):
    remote = Path("remote").absolute().as_uri()
    other = Prov(shutil.copytree(prov.root, "other"))
    exclude_as_0_1_0(prov), prov("exclude", "r", "--undo", "--reason", "cleared")
    exclude_as_0_1_0(other), other("push", remote)
    fix = prov(command, remote).stderr.partition("To lift it: prov ")[2].splitlines()[0].split()
    prov("push", remote), other("pull", remote)
    assert other.faults("r") == prov.faults("r") == {"not_excluded": "failed"}
    prov(*fix), prov("push", remote), other("pull", remote)
    assert other.faults("r") == prov.faults("r") == {}


@pytest.mark.parametrize("reader", ["lifted", "standing", "imported"])
def test_a_remote_is_not_verified_past_the_twin_of_an_exclusion_of_0_1_0(reader, prov):
    remote, other = Path("remote").absolute().as_uri(), Prov(shutil.copytree(prov.root, "other"))
    exclude_as_0_1_0(prov), prov("exclude", "r", "--undo", "--reason", "cleared")
    exclude_as_0_1_0(other)
    store = other if reader == "standing" else prov
    (prov if store is other else other)("push", remote)
    if reader == "imported":
        create(prov, "r")
        (store := Prov("fresh"))("release", "import", "v1", "--key", "k.pub")
    refused = store("verify", "r", "--remote", remote, code=1)
    assert (
        "flaky" in refused.stdout and "To lift it: prov pull URL && prov exclude r --undo" in refused.stderr
    )
    assert "r stays excluded" in store("pull", remote).stderr


def test_a_release_that_lifts_an_exclusion_of_0_1_0_says_that_it_may_be_anothers(prov):
    exclude_as_0_1_0(prov)
    create(prov, "--disclose", "r")
    prov("exclude", "r", "--undo", "--reason", "cleared")
    assert "but it may be another store's" in follow(prov, "r").stderr


def test_an_import_that_lifts_an_exclusion_of_0_1_0_says_how_to_keep_it(prov):
    other = Prov(shutil.copytree(prov.root, "other"))
    exclude_as_0_1_0(prov), exclude_as_0_1_0(other)
    prov("exclude", "r", "--undo", "--reason", "cleared")
    create(prov, "r")
    importing = "release", "import", "v1", "--key", "k.pub", "--run", "r"
    assert "To keep it" not in Prov("fresh")(*importing).stderr
    other(*other(*importing).stderr.partition("To keep it: prov ")[2].splitlines()[0].split())
    other(*importing)
    assert other.faults("r") == {"not_excluded": "failed"}


def test_a_store_is_told_where_it_has_parted_from_the_chain(prov):
    prov("ingest", "--run", "p", "spec=spec.txt")
    create(prov, "r", "p")
    stale = Prov(shutil.copytree(prov.root, "stale"))
    prov("exclude", "p", "--reason", "flaky")
    follow(prov, "r")
    assert "This release withdraws p" in create(stale, "r", "--previous", "v2", output="v3").stderr
    prov("exclude", "p", "--reason", "leaked")
    assert "excluded: leaked" in create(prov, "r", "--previous", "v2", output="v4").stdout
    assert "already follows" in create(prov, "r", "--previous", "v1", output="v5").stderr


def test_further_exclusions_and_reviews_are_listed(prov):
    prov("ingest", "--run", "p", "spec=spec.txt")
    prov("exclude", "p", "--reason", "throttled")
    create(prov, "r", "--disclose", "p")
    prov("exclude", "p", "--reason", "leaked")
    prov("review", "r", "--key", "k.key", "--approve")
    p, r = json.loads(follow(prov, "r", "--disclose", "p", "--json").stdout)["changes"]["noted"]
    assert p["notes"] == ["excluded: leaked"] and r["notes"][0].startswith("a review, ")


def test_an_attempt_that_is_declared_later_keeps_its_group_and_is_listed(prov):
    prov("exclude", "p", "--group", "g", "--reason", "out of memory")
    create(prov, "r", "--disclose", "p")
    declare = "ingest", "--run", "p", "spec=spec.txt", "--claim", "model=big"
    assert 'group: recorded "g", now "h"' in prov.error(*declare, "--group", "h")
    prov(*declare, "--group", "h", "--amend", "p", "--reason", "moved")
    created = json.loads(follow(prov, "r", "--disclose", "p", "--json").stdout)
    (amended,) = created["changes"]["amended"]
    assert [change["place"] for change in amended["changes"]] == ["group", "claims.model", "spec"]
    assert "p had no record in the previous release" in " ".join(created["warnings"])


def test_an_attempt_that_another_store_declared_in_another_group_needs_an_amendment(prov):
    prov("exclude", "p", "--group", "g", "--reason", "out of memory")
    create(prov, "r", "--disclose", "p")
    other, remote = Prov("other"), Path("remote").absolute().as_uri()
    other("ingest", "--run", "p", "spec=spec.txt", "--group", "h")
    other("push", remote)
    prov("pull", remote)
    assert "p has gained group with no amendment" in follow(prov, "r", "--disclose", "p", code=1).stderr
    prov("ingest", "--run", "p", "--amend", "p", "--reason", "moved")
    follow(prov, "r", "--disclose", "p")


def test_an_edited_copy_of_a_built_in_policy_is_the_users_own(prov):
    built_in = prov("policy", "show", "lm-eval").stdout
    stricter = built_in.replace('"$short_tasks == []"', '"claims.samples == claims.dataset_sizes"')
    prov("policy", "use", write("p.toml", stricter), "--group", "g")
    create(prov, "--disclose", "r")
    prov("policy", "use", "lm-eval", "--group", "g")
    (weaker,) = json.loads(follow(prov, "--disclose", "r", "--json").stdout)["changes"]["weaker_policies"]
    assert weaker["lost"] == ["the rule no_document_is_left_out"]


def test_a_group_with_no_policy_beside_one_with_a_policy_is_announced(prov):
    prov("ingest", "--run", "p", "spec=spec.txt", "--group", "h")
    assert "POLICY" not in create(prov, "g", "h", output="even").stderr
    prov("policy", "use", write("p.toml", STRICT), "--group", "g")
    for said in (
        create(prov, "g", "h").stderr,
        verified(prov)["warnings"][0],
        Path("v1/index.html").read_text(),
    ):
        assert "NO POLICY: the group h" in said


def test_a_group_gets_its_policy_before_its_first_run():
    url, first, second = Path("remote").absolute().as_uri(), Prov("first"), Prov("second")
    strict = write("p.toml", "name = 'strict'\nrequire = ['model']")
    assert "has no runs yet" in first("policy", "use", strict, "--group", "h").stderr
    first("push", url), second("pull", url)
    second("ingest", "--run", "p", "spec=spec.txt", "--group", "h")
    assert second.faults("p") == {"required_roles": "failed"}


def test_a_release_in_which_no_run_qualifies_does_not_say_qualified(prov):
    prov("exclude", "r", "--reason", "contaminated")
    assert "No run in this release qualifies" in create(prov, "--disclose", "r").stderr
    result = verified(prov)
    assert (result["ok"], result["qualified"]) == (True, False)
    lines = prov("release", "verify", "v1", "--key", "k.pub").stdout.splitlines()
    assert ["qualified", "no"] in [line.split()[:2] for line in lines]
    assert "No run here qualifies" in Path("v1/index.html").read_text()


def declare_folder(role, name):
    listing = write_listing({"a.bin": sha(write(f"given/{name}/a.bin", "synthetic"))})
    artifacts = {role: {"path": name, "sha256": sha(listing)}}
    return write("given/manifest.json", {"id": "f", "artifacts": artifacts}), write("listing", listing)


@pytest.mark.parametrize("role", ["harness", "dataset", "model"])
def test_a_listing_does_not_stand_for_its_folder(role, prov):
    manifest, listing = declare_folder(role, "code")
    shutil.move("given/code", "elsewhere")
    prov("ingest", manifest), prov("ingest", "--raw", listing)
    assert prov.faults("f") == {role: "missing"}
    prov("ingest", "--raw", "elsewhere")
    assert prov.faults("f") == {}


def test_a_checksum_list_may_be_bound_as_the_file_that_it_is(prov):
    listing = write_listing({"a.bin": sha(b"absent")})
    artifacts = {"index": {"path": "SHA256SUMS.txt", "sha256": sha(write("given/SHA256SUMS.txt", listing))}}
    prov("ingest", write("given/manifest.json", {"id": "f", "artifacts": artifacts}))
    prov("ingest", "--run", "direct", f"index={write('index', listing)}")
    assert prov.faults("f") == prov.faults("direct") == {}


def test_a_published_folder_cannot_become_its_listing(prov):
    manifest, listing = declare_folder("harness", "checksums")
    prov("ingest", manifest)
    create(prov, "f")
    shutil.rmtree("given/checksums")
    other = Prov("other")
    other("ingest", manifest), other("ingest", "--raw", listing)
    assert "f bound a folder as harness" in follow(other, "f", code=1).stderr


def noted_of_r(prov, *options):
    created = json.loads(follow(prov, "r", *options, "--json").stdout)["changes"]
    assert created == verified(prov, "--previous", "v1", "--trust-withheld", bundle="v2")["changes"]
    return [note for run in created["noted"] for note in run["notes"]]


def test_a_null_claim_and_a_mode_are_listed(prov):
    create(prov, "r")
    Path("harness/main.py").chmod(0o755)
    prov("ingest", "--run", "r", "harness=harness", "--claim", "seed=null")
    assert noted_of_r(prov) == ["claims.seed is added, as null", "harness has a new executable mode"]


def test_a_stricter_policy_is_listed(prov):
    create(prov, "r")
    prov("policy", "use", write("strict.toml", STRICT), "--group", "g")
    assert noted_of_r(prov) == ["judged under the policy strict, and was under default"]


@pytest.mark.parametrize(
    ("first", "second", "notes"),
    [
        ((), ("--include-source", "tal"), ["the source of tal_commit is now included"]),
        (("--include-source", "tal"), (), ["the source of tal_commit is no longer included"]),
        ((), ("--withhold", "spec"), ["spec is now withheld, and was included"]),
        (("--withhold", "harness"), (), ["harness is now included, and was withheld"]),
        ((), ("--withhold", sha(b"print()")), ["harness/main.py is now withheld, and was included"]),
        (("--withhold", "spec"), ("--withhold", "spec"), []),
        (
            ("--external", "data=https://a.example/data"),
            ("--external", "data=https://b.example/data"),
            ["data is now at https://b.example/data, and was at https://a.example/data"],
        ),
    ],
)
def test_what_a_release_holds_of_a_run_is_compared(prov, first, second, notes):
    create(prov, "r", *first)
    assert noted_of_r(prov, *second) == notes


def test_a_damaged_predecessor_is_warned_of(prov):
    create(prov, "r")
    write(Forger().object(sha(Path("spec.txt"))), "changed")
    assert "This copy of v1 is not intact" in follow(prov, "r").stderr
    assert "not intact" in verified(prov, "--previous", "v1", bundle="v2", code=1)["problems"][0]


@pytest.mark.parametrize("name", ["big", "Model", "local/mockllm/model"])
def test_a_log_of_another_model_joins_a_published_run_only_by_an_amendment(name, prov):
    prov("ingest", "--run", "p", "spec=spec.txt", "--claim", f"model={name}")
    create(prov, "p")
    log = inspect_log()
    log["eval"]["model"] = "mockllm/model"
    prov("ingest", "--run", "p", f"log={write_log(log, '.json')}")
    if name == "big":
        assert "names its model mockllm/model, with no amendment" in follow(prov, "p", code=1).stderr
        fix = "ingest", "--run", "p", "--claim", "model=big", "--amend", "p", "--reason", "an alias"
        assert [prov.json(*fix)["runs"][0]["change"] for _ in range(2)] == ["amended", "unchanged"]
    (score,) = prov.verdict("p")["scores"]
    assert ('its log calls the model "mockllm/model"' in score["caveats"]) == (name == "big")
    follow(prov, "p")


def test_models_whose_names_only_end_alike_are_two(prov):
    def log_of(model):
        log = inspect_log()
        log["eval"]["model"] = f"hf/{model}/final"
        return write(f"{model}.json", log)

    prov("ingest", "--run", "p", f"log={log_of('sft')}", "--claim", "model=final")
    create(prov, "p")
    prov("ingest", "--run", "p", f"log_2={log_of('dpo')}")
    assert "names its model hf/dpo/final, with no amendment" in follow(prov, "p", code=1).stderr


def test_a_store_that_published_a_run_needs_no_predecessor_to_see_a_gain(prov, tmp_path):
    url, other = (tmp_path / "remote").as_uri(), Prov("other")
    prov("push", url), other("pull", url)
    create(prov, "r")
    other("ingest", "--run", "r", "--claim", "model=big"), other("push", url), prov("pull", url)
    refusal = create(prov, "r", output="v2", code=1).stderr
    assert "r has gained claims.model with no amendment since it was published" in refusal
    prov(*refusal.partition("To give the reason: prov ")[2].split())
    assert "r changed since an earlier release" in create(prov, "r", output="v2").stderr


def test_a_pull_that_renames_a_published_model_says_so(prov, tmp_path):
    url, other, runs = (tmp_path / "remote").as_uri(), Prov("other"), [f"p{n}" for n in range(6)]
    for run in runs:
        prov("ingest", "--run", run, "model=data.bin")
        other("ingest", "--run", run, f"model={shutil.copy('data.bin', 'big.bin')}")
    create(prov, *runs)
    other("push", url)
    said = prov("pull", url).stderr
    renamed = {row["run"] for row in prov.json("table")["rows"] if row["model"] == "big.bin"}
    assert renamed and renamed == {run for run in runs if f"{run} is published, and gained model" in said}
    assert "has gained model with no amendment" in create(prov, *runs, output="v2", code=1).stderr


def test_a_pull_tells_of_an_amendment_that_follows_an_addition(prov, tmp_path):
    url, other = (tmp_path / "remote").as_uri(), Prov("other")
    prov("push", url), other("pull", url)
    other("ingest", "--run", "r", "--claim", "seed=1")
    other("ingest", "--run", "r", "--claim", "score=2", "--amend", "r", "--reason", "rescored")
    other("push", url)
    assert "r was amended elsewhere: rescored" in prov("pull", url).stderr
    assert "amended" not in Prov("fresh")("pull", url).stderr


@pytest.mark.parametrize("folder", [".prov", "elsewhere"])
def test_the_fix_for_a_published_run_with_no_model_works_in_any_store(folder):
    prov = Prov(folder)
    prov("ingest", "--run", "p", "spec=spec.txt", "--group", "h")
    create(prov, "p")
    prov("policy", "use", write("p.toml", "name = 'strict'\nrequire = ['model']"), "--group", "h")
    fix = prov("verify", "p", code=1).stdout.partition("fix: prov ")[2].splitlines()[0]
    assert CliRunner().invoke(command, shlex.split(fix.replace("PATH", "data.bin"))).exit_code == 0
    assert prov.faults("p") == {}


def test_a_run_that_binds_its_model_may_gain_its_first_log(prov):
    prov("ingest", "--run", "p", "model=data.bin")
    create(prov, "p")
    prov("ingest", "--run", "p", f"log={write_log(inspect_log(), '.json')}")
    assert "extended" in follow(prov, "p").stdout


def test_the_changes_do_not_name_a_file_in_a_withheld_folder(prov):
    write("private/hidden_name.txt", "synthetic")
    prov("ingest", "--run", "r", "answers=private")
    prov("ingest", "--run", "other", f"notes={write('notes.txt', 'synthetic')}")
    create(prov, "r", "--withhold", "answers")
    follow(prov, "r", "other", "--withhold", "answers", "--external", "notes=https://a.example/n")
    assert b"hidden_name" not in all_bytes("v2")


def test_a_reader_is_told_of_a_weaker_policy_that_the_publisher_did_not_announce(prov, monkeypatch):
    prov("policy", "use", write("p.toml", STRICT), "--group", "g")
    create(prov, "r", "--policy", "default", output="told")
    (told,) = prov.json("release", "verify", "told", "--key", "k.pub")["warnings"]
    monkeypatch.setattr("provenance.operations.publish.create.overridden", lambda *_: [])
    assert "WEAKER" not in create(prov, "r", "--policy", "default", output="silent").stderr
    assert prov.json("release", "verify", "silent", "--key", "k.pub")["warnings"] == [told]


def test_an_exclusion_of_0_1_0_stands_though_0_1_0_has_pulled_the_lifting_of_its_twin(prov):
    remote, other = Path("remote").absolute().as_uri(), Prov(shutil.copytree(prov.root, "other"))
    exclude_as_0_1_0(other), other("exclude", "r", "--undo", "--reason", "cleared"), other("push", remote)
    exclude_as_0_1_0(prov)
    with open_session(other.root) as theirs, open_session(prov.root) as ours:
        ours.ledger.append(theirs.ledger.entries("run/r"))
    assert "r stays excluded" in prov("pull", remote).stderr
    assert prov.faults("r") == {"not_excluded": "failed"}


def test_a_predecessor_that_lacks_a_record_is_named_as_the_cause(prov):
    create(prov, "r")
    next(Path("v1").rglob(f"*{prov.verdict('r')['record'][-40:]}*")).unlink()
    assert follow(prov, "r", code=1).stderr.startswith("error: This copy of v1 is not intact")


def test_a_group_that_had_a_plain_run_too_may_return_with_one(prov):
    prov("ingest", write_log(inspect_log(), "eval"), "--id", "log", "--group", "h")
    prov("ingest", "--run", "p", "spec=spec.txt", "--group", "h")
    create(prov, "r", "h", output="v0")
    for run in ("log", "p"):
        prov("exclude", run, "--reason", "doubted")
    create(prov, "r", "--previous", "v0")
    JOINING["by hand"](prov)
    assert "WEAKER" not in follow(prov, "r", "new").stderr


def test_a_recorded_run_that_claims_its_groups_headline_has_a_score_of_its_own(prov):
    write("prov.toml", "[group.h]\nheadline = 'mmlu'")
    prov("describe")
    prov("ingest", write_log(inspect_log(), "eval"), "--id", "log", "--group", "h")
    create(prov, "log")
    prov("run", "new", "--group", "h", "--input", "spec=spec.txt", "--claim", "mmlu=0.99", "--", "true")
    assert "WEAKER POLICY: the group h (new)" in follow(prov, "h").stderr


def test_a_side_of_a_conflict_that_contradicts_a_published_run_is_listed(prov):
    other, remote = Prov("other"), Path("remote").absolute().as_uri()
    for store, model in ((prov, "ours"), (other, "theirs")):
        store("ingest", "--run", "p", "spec=spec.txt", "--claim", f"model={model}")
    prov("exclude", "p", "--reason", "doubted")
    create(prov, "r", "--disclose", "p")
    other("push", remote)
    prov("pull", remote)
    assert 'in conflict gives claims.model as "theirs"' in follow(prov, "r", "--disclose", "p").stdout


def test_two_stores_descriptions_of_a_group_are_warned_of(prov):
    other, remote = Prov("other"), Path("remote").absolute().as_uri()
    for store, text in ((prov, "caveat = 'leaked'"), (other, "title = 'Doors'")):
        store("ingest", "--run", "p", "spec=spec.txt", "--group", "h")
        write("prov.toml", f"[group.h]\n{text}")
        store("describe")
    other("push", remote)
    assert "The group h was described in two stores" in prov("pull", remote).stderr


def test_a_run_is_weaker_than_two_policies_that_share_no_rule(prov):
    prov("ingest", Clankdar().write(), "--repo", "source=clankdar")
    prov("ingest", LmEval().write(), "--id", "log", "--group", "arch")
    create(prov, "--disclose", "arch")
    prov("ingest", "--run", "new", "spec=spec.txt", "--group", "arch", "--claim", "score=0.99")
    assert "WEAKER POLICY: the group arch (new)" in follow(prov, "--disclose", "arch").stderr
