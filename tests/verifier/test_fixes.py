"""Every fix that a verdict suggests is run as it is printed, and must mend the fault that it is printed for.

A scenario breaks a run named `r`, and returns what to put for the words in capitals.
"""

import ast
import inspect
import json
import re
import shlex
import sys
from pathlib import Path

import pytest
from artifact_files import gguf_bytes, safetensors_bytes, tar_bytes
from bundles import create
from harness_logs import LmEval, inspect_log, write_log
from llama import llama_server, needs_llama, write_model
from support import PROJECT, commit, faults_of, git, sha, write

from provenance import built_in_policies
from provenance.model.entries import Declared, Excluded, Reinstated
from provenance.model.records import Binding, Run
from provenance.store import open_session
from provenance.verifier import advice

VERIFIER = PROJECT / "provenance" / "verifier"
DATA = b"synthetic\n"
SCENARIOS = []


def scenario(place, fault, judge=("verify", "r"), marks=()):
    """`place` is `module.function: fix`, where the verifier suggests it. `fault` is the role or the check."""

    def register(function):
        SCENARIOS.append(pytest.param(function, place, fault, judge, marks=marks, id=function.__name__))
        return function

    return register


def plain(prov, *options):
    prov("ingest", "--run", "r", f"result={write('result.txt', DATA)}", *options)


def declared(prov, path="m.json", *options, **fields):
    prov("ingest", write(path, fields), "--id", "r", *options)


def recorded(prov, *bindings):
    """A record such as another store might hand over."""
    run = Run("r", bindings={binding.role: binding for binding in bindings})
    prov("ingest", "--raw", write("record.json", run.encode()))
    with open_session(prov.root) as session:
        session.ledger.append([Declared(subject="run/r", group=None, record=sha(run.encode())).entry])


@scenario("bindings._content: store_bytes", "model")
def listing_without_its_folder(prov):
    write("model/weights.bin", DATA)
    listing = f"{sha(DATA)}  weights.bin\n".encode()
    prov("ingest", "--raw", write("SHA256SUMS", listing))
    recorded(prov, Binding("model", "file", sha(listing)))
    return {"FOLDER": "model"}


def under_review(prov, at_least):
    plain(prov, "--group", "g")
    key = prov.json("keygen", "reviewer")
    table = f"[review]\nat_least = {at_least}\nkeys.one = {json.dumps(Path(key['public']).read_text())}"
    prov("policy", "use", write("p.toml", f'name = "p"\n{table}'), "--group", "g")
    return {"REVIEWERS_KEY": key["private"]}


@scenario("reviews._enough: approve", "enough_approvals")
def not_yet_approved(prov):
    return under_review(prov, 1)


@scenario("reviews.judge_statements: approve", "not_rejected")
def rejected(prov):
    values = under_review(prov, 0)
    prov("review", "r", "--key", "reviewer.key", "--reject")
    return values


@scenario("bindings._content: amend", "logs")
def file_declared_as_a_folder(prov):
    prov("ingest", "--raw", write("logs/a.txt", DATA))
    recorded(prov, Binding("logs", "tree", sha(DATA)))
    return {"PATH": "logs"}


@scenario("absences.judge_absence: store_bytes", "result")
def corrupt_file(prov):
    plain(prov)
    prov.damage(sha(DATA))


@scenario("absences.judge_absence: store_bytes", "result")
def missing_file(prov):
    declared(prov, resultSha256=sha(DATA))
    return {"FILE": write("elsewhere/result.txt", DATA)}


@scenario("absences.judge_absent_members: store_bytes", "logs")
def corrupt_member(prov):
    prov("ingest", "--run", "r", f"logs={write('logs/a.txt', DATA).parent}")
    prov.damage(sha(DATA))
    return {"FOLDER": "logs"}


@scenario("absences.judge_absent_members: undo_purge", "logs")
def purged_member(prov):
    prov("ingest", "--run", "r", f"logs={write('logs/a.txt', DATA).parent}")
    prov("purge", sha(DATA), "--reason", "A mistake")
    return {"FOLDER": "logs"}


@scenario("absences.judge_absence: store_file", "result")
def other_bytes_at_the_path(prov):
    write("result.txt", "changed")
    prov(
        "ingest",
        write("m.json", {"result": {"path": "result.txt", "sha256": sha(DATA)}}),
        "--id",
        "r",
        code=None,
    )
    return {"ORIGINAL_FILE": write("original.txt", DATA)}


@scenario("absences.judge_absence: undo_purge", "result")
def purged(prov):
    plain(prov)
    prov("purge", sha(DATA), "--reason", "A mistake")
    return {"FILE": "result.txt"}


@scenario("absences.judge_absence: supply_withheld", "result", ("release", "verify", "v1", "--key", "k.pub"))
def withheld(prov):
    plain(prov)
    create(prov, "r", "--withhold", "result")
    return {"BUNDLE": "v1", "KEY": "k.pub", "FILE": "result.txt"}


@scenario("bindings._content: amend", "result")
def wrong_size(prov):
    prov("ingest", "--raw", write("kept.txt", DATA))
    declared(prov, result={"sha256": sha(DATA), "bytes": 3})
    return {"MANIFEST": write("m.json", {"result": {"sha256": sha(DATA), "bytes": len(DATA)}})}


@scenario("identities.judge_identity: store_file", "suite")
def unwitnessed_identity(prov):
    stated = json.dumps({"suite": sha(b"suite")})
    recorded(
        prov, Binding("suite", "identity", sha(b"suite")), Binding("result", "file", sha(stated.encode()))
    )
    return {"FILE_THAT_STATES_IT": write("result.json", stated)}


@scenario("commit_bindings._locate_commit: give_repository", "harness_commit")
def unresolved_commit(prov):
    declared(prov, harnessCommit=commit("harness"))
    return {"DIR": "harness"}


@scenario("commit_bindings._locate_commit: undo_purge", "harness_commit")
def purged_commit(prov):
    commit("harness")
    plain(prov, "--commit", "harness=harness")
    prov("purge", sha(git("harness", "cat-file", "commit", "HEAD").encode() + b"\n"), "--reason", "A mistake")
    return {"DIR": "harness"}


@scenario("source.check_sources: give_repository", "source_intact")
def damaged_source(prov):
    commit("harness", {"play.py": "synthetic"})
    plain(prov, "--commit", "harness=harness")
    prov.damage(sha(b"synthetic"))
    return {"DIR": "harness"}


@scenario("source.check_sources: bind", "required_source")
def required_source_of_no_commit(prov):
    commit("harness")
    plain(prov, "--group", "g")
    prov("policy", "use", write("p.toml", 'name = "p"\nrequire_source = ["harness"]'), "--group", "g")
    return {"DIR": "harness"}


@scenario("commit_bindings._locate_commit: give_full_commit", "harness_commit")
def pinned_to_two_commits(prov):
    head = commit("harness")
    declared(prov, "m.json", "--repo", "harness=harness", harnessCommit=head[:8])
    prov("verify", "r")
    with open_session(prov.root) as session:
        (pin,) = [entry for entry in session.ledger.entries("run/r") if entry.kind == "pinned"]
        body = pin.body | {"commit": head[:8] + "0" * 32}
        session.ledger.append([pin.new(pin.subject, pin.kind, body, objects=pin.objects)])
    return {"MANIFEST_WITH_THE_FULL_ID": write("m.json", {"harnessCommit": head})}


@scenario("commit_bindings.judge_commit: capture_changes", "harness_commit")
def dirty_commit(prov):
    declared(prov, "m.json", "--repo", "harness=harness", harnessCommit=commit("harness") + "-dirty")
    return {"DIR": "harness", "OPTIONS": [], "COMMAND": "true"}


@scenario("case._obstacles: reinstate", "not_excluded")
def excluded(prov):
    plain(prov)
    prov("exclude", "r", "--reason", "A mistake")


@scenario("case._obstacles: repair_record", "record_intact")
def corrupt_record(prov):
    plain(prov)
    prov.damage(prov.verdict("r")["record"])
    return {"ARGUMENTS": ["--run", "r", "result=result.txt"]}


@scenario("case._obstacles: amend", "no_conflict")
def conflict(prov):
    other, remote = type(prov)("other"), Path("remote").absolute().as_uri()
    other("ingest", "--run", "r", f"result={write('other.txt', 'other')}")
    other("push", remote)
    plain(prov)
    prov("pull", remote, code=None)
    return {"ROLE": "result", "PATH": "result.txt"}


@scenario("case._obstacles: pull_history", "history_whole")
def lost_entry(prov):
    other, remote = type(prov)("other"), Path("remote").absolute().as_uri()
    lost = Excluded(subject="run/r", reason="A mistake").entry
    lifted = Reinstated(subject="run/r", parents=(lost.id,), reason="It counts").entry
    for store, entries in ((prov, [lifted]), (other, [lost, lifted])):
        plain(store)
        with open_session(store.root) as session:
            session.ledger.append(entries)
    other("push", remote)
    return {"URL": remote}


@scenario("group_policy.policy_of_group: set_policy", "policy_intact")
def corrupt_policy(prov):
    plain(prov, "--group", "g")
    prov("policy", "use", write("p.toml", 'name = "p"'), "--group", "g")
    prov.damage(sha(json.dumps(['name = "p"']).encode()))
    return {"NAME": "p.toml"}


@scenario("decide._coverage: bind", "required_roles")
def absent_roles(prov):
    plain(prov, "--group", "g")
    prov("policy", "use", write("p.toml", 'name = "p"\nrequire = ["spec", "harness_commit"]'), "--group", "g")
    commit("harness")
    return {"PATH": write("spec.txt", "spec"), "DIR": "harness"}


@scenario("decide._coverage: bind", "binds_something")
def binds_nothing(prov):
    declared(prov, resultSha256=None, harnessCommit=None)
    return {"ROLE": "result", "PATH": write("result.txt", DATA)}


@scenario("execution._execution: run_again", "command_succeeded")
def crashed(prov):
    prov("run", "r", "--output", "result=out.txt", "--", "false", code=None)
    return {"OPTIONS": ["--output", "result=out.txt"], "COMMAND": ["touch", "out.txt"]}


@scenario("server.check_server: run_again", "server_holds_what_is_bound", marks=needs_llama)
def another_model_was_served(prov):
    options = ["--input", f"model={write_model('bound.gguf')}"]
    with llama_server(write_model("served.gguf", 1)) as url:
        prov("run", "r", *options, "--server", url, "--", "true")
    return {"OPTIONS": options, "COMMAND": ["true"]}


@scenario("claim_sources.check_claims: read_claim", "claims_match_their_files")
def claim_from_a_file_that_was_replaced(prov):
    prov("ingest", "--run", "r", f"result={write('a.json', {'n': 1})}", "--claim-from", "n=result:/n")
    prov("ingest", "--run", "r", f"result={write('b.json', {'n': 2})}", "--amend", "r", "--reason", "Typo")


@scenario("claim_checks.claim_checks: restate", "claims_equal_recount")
def claim_that_the_samples_contradict(prov):
    prov("ingest", "--run", "r", f"logs={write_log(inspect_log(), 'eval', 'logs/log').parent}")
    (score,) = prov.verdict("r")["scores"]
    prov("ingest", "--run", "r", "--claim", f"{score['name']}=0.01")
    return {"VALUE": str(score["value"])}


@scenario("claim_checks.claim_checks: restate", "claims_equal_recount")
def nested_claim_that_shares_its_name_with_a_true_one(prov):
    prov("ingest", "--run", "r", f"logs={write_log(inspect_log(), 'eval', 'logs/log').parent}")
    prov("ingest", "--run", "r", "--claim", 'metrics={"accuracy": 0.9}', "--claim", "metrics/accuracy=0.625")
    return {"JSON_OBJECT": '{"accuracy": 0.625}'}


@scenario("claim_checks.claim_checks: amend", "claims_equal_recount")
def manifest_that_the_samples_contradict(prov):
    log = {"path": "log.eval", "sha256": sha(write_log(inspect_log(), "eval").read_bytes())}
    declared(prov, transcript=log, accuracy=0.9)
    return {"MANIFEST": write("m.json", {"transcript": log, "accuracy": 0.625})}


@scenario("log_verdicts.judge_logs: amend", "model_is_whole")
def log_in_place_of_the_model(prov):
    prov("ingest", "--run", "r", f"model={write_log(inspect_log(), 'json')}")
    return {"PATH": write("m.gguf", gguf_bytes())}


@scenario("harness_policy.left_to_logs: declare_by_log", "required_roles")
def recorded_under_its_harnesss_policy(prov):
    log = write_log(inspect_log(), "eval", "made/log")
    policy = 'name = "p"\nextends = "inspect"\n[[rule]]\nname = "once"\nexpect = "has(bindings.logs)"'
    prov("policy", "use", write("p.toml", policy), "--group", "g")
    prov("run", "r", "--group", "g", "--output", "logs=out", "--", "cp", "-r", log.parent, "out")
    return {"LOG": "out"}


@scenario("execution._copied_execution: run_again", "command_succeeded")
def crash_kept_as_a_claim(prov):
    plain(prov, "--claim", 'execution={"watched": [], "faults": ["it was interrupted"]}')
    return {"OPTIONS": ["--output", "result=out.txt"], "COMMAND": ["touch", "out.txt"]}


@scenario("execution._logs: run_again_with_logs", "log_is_an_output")
def log_of_another_attempt(prov):
    log = write_log(inspect_log(), "eval")
    prov("run", "r", "--output", "result=out.txt", "--", "touch", "out.txt")
    prov("ingest", log, "--id", "r")
    return {"FOLDER": "logs", "OPTIONS": [], "COMMAND": ["install", "-D", log, "logs/a.eval"]}


@scenario("recorded_logs.earlier_attempt: run_again_with_logs", "log_is_an_output")
def log_of_an_earlier_attempt(prov):
    log = write_log(inspect_log(), "eval")
    prov("run", "r", "--output", "result=out.txt", "--", "touch", "out.txt")
    prov("ingest", "--run", "r", f"transcript={log}")
    return {"FOLDER": "logs", "OPTIONS": [], "COMMAND": ["install", "-D", log, "logs/a.eval"]}


@scenario("log_verdicts._as_the_runs: amend", "log_is_finished")
def failed_log_among_the_outputs(prov):
    bad, good = (
        write_log(inspect_log() | {"status": "error"}, "eval", "bad"),
        write_log(inspect_log(), "eval"),
    )
    prov("run", "r", "--output", "logs=first", "--", "install", "-D", bad, "first/a.eval", code=None)
    return {"OPTIONS": ["--output", "logs=second"], "COMMAND": ["install", "-D", good, "second/a.eval"]}


@scenario("log_verdicts._as_the_runs: amend", "log_is_finished")
def failed_log_in_a_folder(prov):
    write_log(inspect_log() | {"status": "error"}, "eval", "bad/a")
    prov("ingest", "--run", "r", "logs=bad")
    return {"PATH": write_log(inspect_log(), "eval", "good/a").parent}


@scenario("contents._refusal: amend", "model_is_whole")
def cut_model(prov):
    prov("ingest", "--run", "r", f"model={write('cut.gguf', gguf_bytes()[:-9])}")
    return {"PATH": write("whole.gguf", gguf_bytes())}


@scenario("archived.check_archives: amend", "model_is_whole")
def archive_without_weights(prov):
    prov("ingest", "--run", "r", f"model={write('papers.tar', tar_bytes({'config.json': b'{}'}))}")
    return {"PATH": write("whole.tar", tar_bytes({"model.gguf": gguf_bytes()}))}


@scenario("contents._note_unbound_model: bind", "model")
def model_that_is_only_a_name(prov):
    plain(prov, "--claim", "model=tiny")
    return {"PATH": write("model.gguf", gguf_bytes())}


@scenario("shards.check_shards: bind_shard", "every_shard_bound")
def shard_not_bound(prov):
    shards = [write(f"m-0000{n}-of-00003.safetensors", safetensors_bytes(f"part{n}")) for n in (1, 2, 3)]
    prov("ingest", "--run", "r", f"model={shards[0]}", f"model_2={shards[1]}")
    return {"SHARD": shards[2]}


@scenario("shards.check_shards: amend", "every_shard_bound")
def gguf_shard_not_in_the_folder(prov):
    write("model/m-00001-of-00002.gguf", gguf_bytes(shard=(1, 2)))
    prov("ingest", "--run", "r", "model=model")
    write("model/m-00002-of-00002.gguf", gguf_bytes(shard=(2, 2)))
    return {"PATH": "model"}


@scenario("shards.check_shards: amend", "every_shard_bound")
def shard_not_in_the_folder(prov):
    write("model/m-00001-of-00002.safetensors", safetensors_bytes("first"))
    prov("ingest", "--run", "r", "model=model")
    write("model/m-00002-of-00002.safetensors", safetensors_bytes("second"))
    return {"PATH": "model"}


@scenario(
    "manifests.manifest_checks: ingest_manifest",
    "record_holds_its_manifest",
    ("release", "create", "v1", "r", "--key", "k.key", "-o", "v1"),
)
def corrupt_manifest(prov):
    prov("keygen", "k")
    declared(prov, result={"path": write("result.txt", DATA).name, "sha256": sha(DATA)})
    prov.damage(sha(Path("m.json")))
    return {"MANIFEST": "m.json"}


def fixes_for(fault, result):
    (verdict,) = json.loads(result.stdout)["runs"]
    found = {
        part.get("role") or part["name"]: part["mend"] for part in verdict["bindings"] + verdict["checks"]
    }
    fixes = [found[name] for name in faults_of(verdict) if name == fault]
    return fixes + [hint.partition(": ")[2] for hint in verdict["advice"] if f" {fault}=" in hint]


def filled_in(printed, values):
    for word in shlex.split(printed, comments=True):
        if isinstance(values.get(word), list):
            yield from values[word]
        else:
            yield "=".join(str(values.get(part, part)) for part in word.split("="))


@pytest.fixture
def suggested(monkeypatch):
    """Each place that gave advice, with the command."""
    seen = set()

    def watched(name, function):
        def call(*arguments):
            caller, command = sys._getframe(1).f_code, function(*arguments)
            seen.add((f"{Path(caller.co_filename).stem}.{caller.co_name}: {name}", command))
            return command

        return call

    for name in fix_names():
        monkeypatch.setattr(advice, name, watched(name, getattr(advice, name)))
    return seen


@pytest.mark.parametrize(("break_it", "place", "fault", "judge"), SCENARIOS)
def test_a_fix_run_as_printed_mends_its_fault(prov, suggested, break_it, place, fault, judge):
    values = {"TEXT": "A synthetic reason"} | (break_it(prov) or {})
    printed = fixes_for(fault, prov(*judge, "--json", code=None))[0]
    assert (place, printed) in suggested
    assert printed in prov(*judge, code=None).stdout

    for command in printed.split(" && "):
        program, *arguments = filled_in(command, values)
        assert program == "prov" and not [
            word for word in arguments if re.search(r"(^|=)[A-Z_]{3,}$", str(word))
        ]
        prov(*arguments)
    # What a reader supplies holds for that one command.
    judge = arguments if "--with" in arguments else judge
    assert fixes_for(fault, prov(*judge, "--json")) == []


def test_the_one_fix_in_a_built_in_rules_message_works(prov):
    (message,) = [
        rule.message for policy in built_in_policies() for rule in policy.rules if "`prov " in rule.message
    ]
    results = LmEval().write()
    next(results.parent.glob("samples_*")).rename("rows.jsonl")
    prov("ingest", results, "--id", "r")
    assert message in prov("verify", "r", code=1).stdout
    _, *arguments = filled_in(
        message.split("`")[1].replace("TASK", "quiz"), {"ID": "r", "PATH": "rows.jsonl"}
    )
    prov(*arguments)
    assert prov.faults("r") == {}


def fix_names():
    functions = inspect.getmembers(advice, inspect.isfunction)
    return [name for name, function in functions if function.__module__ == advice.__name__ and name[0] != "_"]


def test_every_place_that_suggests_a_fix_has_a_scenario():
    names, places = fix_names(), set()
    for path in VERIFIER.rglob("*.py"):
        for function in ast.walk(ast.parse(path.read_text())):
            for node in ast.walk(function) if isinstance(function, ast.FunctionDef) else ():
                if (
                    isinstance(node, ast.Attribute)
                    and ast.unparse(node.value) == "advice"
                    and node.attr in names
                ):
                    places.add(f"{path.stem}.{function.name}: {node.attr}")
    assert places == {case.values[1] for case in SCENARIOS}
    assert {place.partition(": ")[2] for place in places} == set(names)


def test_no_fix_is_spelled_outside_the_advice():
    for path in set(VERIFIER.rglob("*.py")) - {VERIFIER / "advice.py"}:
        source = path.read_text()
        texts = [node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant)]
        assert not [
            text for text in texts if str(text).startswith("prov ") and "\n" not in text and text[-1] != "."
        ]
        assert "advice import" not in source
