import json
import math
import shlex
import sys
from contextlib import suppress

import pytest
from harness_logs import KEY, TIME, LmEval, changed, declared, places
from support import SAMPLES, binding, check, commit, git, needs_samples, noise, sha, write

from provenance.artifacts import Request
from provenance.formats.registry import inspect
from provenance.store import InputError, Stream

ROWS, TASK_HASH, SCORES = "every_document_has_its_rows", "task_hashes_equal_recount", "scores_equal_recount"


def faults(prov, logs):
    prov("ingest", logs.write(), "--id", "run")
    return set(prov.faults("run"))


def facts(path):
    return inspect(Stream.of(path.read_bytes()), Request(text=True, keep=True)).facts


def test_a_whole_run_qualifies_and_its_means_are_confirmed(prov):
    head = commit("repo")
    logs = LmEval(["quiz", "Arc-Easy"], template="{{ messages }}")
    logs.results["git_hash"] = head[:7]
    path = logs.write()
    (run,) = prov.json("ingest", "out", "--repo", "source=repo")["runs"]
    verdict = prov.verdict(run["id"])
    assert run["id"].startswith("2-tasks-tiny-")
    assert (verdict["qualified"], verdict["policy"]) == (True, "lm-eval")
    assert verdict["confirmed"] == ["samples", "task_hashes", "scores"]
    assert {b["role"]: b["expected"] for b in verdict["bindings"]} == {
        "result": sha(path),
        "source": head[:7],
        "model": None,
        "template": sha(b"{{ messages }}"),
        "samples_quiz": sha(path.with_name(f"samples_quiz_{TIME}.jsonl")),
        "samples_arc_easy": sha(path.with_name(f"samples_Arc-Easy_{TIME}.jsonl")),
    }


@pytest.mark.parametrize(
    ("path", "value", "expected"),
    [
        ("results.quiz.exact_match,loose", 0.7501, {SCORES}),
        ("results.quiz.acc,loose", 0.5, {SCORES}),
        ("results.quiz.exact_match,third", 0.75, {ROWS, SCORES}),
        ("results.unlisted", {"acc,none": 1.0}, {"samples_were_logged"}),
        ("n-samples.quiz.effective", 5, {ROWS}),
        ("n-samples", {}, {ROWS}),
        ("n-samples.quiz.original", 1319, {"no_document_is_left_out"}),
        ("task_hashes.quiz", sha(b"other"), {TASK_HASH}),
        ("chat_template", "{{ unstated }}", {"prompts_match_their_hashes"}),
        ("chat_template_sha", sha(b"other"), {"prompts_match_their_hashes", "template"}),
        ("system_instruction", "Unstated.", {"prompts_match_their_hashes"}),
    ],
)
def test_one_fault_in_the_results_refuses_the_run(prov, path, value, expected):
    logs = LmEval()
    changed(logs.results, path, value)
    assert faults(prov, logs) == expected


@pytest.mark.parametrize(
    ("path", "value", "expected"),
    [
        ("5.exact_match", 1.0, {SCORES}),
        ("5.exact_match", "none", {SCORES}),
        ("5.exact_match", math.nan, {SCORES}),
        ("5.doc.question", "Easier", {"rows_match_their_hashes"}),
        ("5.target", "other", {"rows_match_their_hashes"}),
        ("5.arguments.gen_args_0.arg_0", "With a hint", {"rows_match_their_hashes"}),
        ("5.doc_hash", sha(b"other"), {"rows_match_their_hashes", TASK_HASH}),
        ("5.doc_id", 0, {ROWS}),
        ("5.doc_id", 9, {ROWS}),
        ("5.doc_id", None, {ROWS, TASK_HASH, SCORES}),
        ("5.filter", "third", {ROWS, SCORES}),
    ],
)
def test_one_fault_in_a_row_refuses_the_run(prov, path, value, expected):
    logs = LmEval()
    changed(logs.rows["quiz"], path, value)
    assert faults(prov, logs) == expected


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda rows: rows[:-1], {ROWS, TASK_HASH}),
        (lambda rows: rows[:2], {ROWS, TASK_HASH, SCORES}),
        (lambda rows: rows + rows, {ROWS, TASK_HASH}),
        (lambda rows: rows[::-1], {TASK_HASH}),
        (lambda rows: [], {ROWS, TASK_HASH, SCORES, "rows_match_their_hashes"}),
    ],
    ids=["one short", "a filter short", "twice", "reordered", "empty"],
)
def test_rows_that_are_lost_or_moved_refuse_the_run(prov, edit, expected):
    logs = LmEval(marks=(1.0, 1.0))
    logs.rows["quiz"] = edit(logs.rows["quiz"])
    assert faults(prov, logs) == expected


@pytest.mark.parametrize(("limit", "whole"), [(4, True), (4.0, True), (0.04, True), (5.0, False)])
def test_a_limit_accounts_for_just_the_documents_that_it_leaves_out(prov, limit, whole):
    logs = LmEval()
    logs.results["n-samples"]["quiz"]["original"], logs.results["config"]["limit"] = 100, limit
    assert faults(prov, logs) == (set() if whole else {"no_document_is_left_out"})


def test_a_standard_mean_without_the_wrong_answers_is_refused(prov):
    logs = LmEval(marks=(1.0, 1.0))
    del logs.rows["quiz"][0]["exact_match"]
    assert faults(prov, logs) == {"standard_scores_cover_every_row"}


def test_a_tasks_own_metric_may_skip_rows_and_the_verdict_says_so(prov):
    logs = LmEval()
    logs.rows["quiz"][0]["hard"] = logs.results["results"]["quiz"]["hard,strict"] = 1.0
    logs.results["configs"]["quiz"]["metric_list"].append({"metric": "hard", "aggregation": "mean"})
    assert not faults(prov, logs)
    assert prov.verdict("run")["figures"] == {"partly_scored": "quiz hard,strict over 1 of 4"}


def test_a_run_without_logged_samples_is_told_to_log_them(prov):
    logs = LmEval()
    logs.rows, logs.results["task_hashes"] = {}, {}
    assert faults(prov, logs) == {"samples_were_logged"}
    assert "--log_samples" in check(prov.verdict("run"), "samples_were_logged")["detail"]


def test_results_with_no_task_are_refused(prov):
    assert faults(prov, LmEval([])) == {"claims_agree_with_results"}


def test_samples_can_be_added_later(prov):
    path = LmEval(["Arc-Easy"]).write()
    path.with_name(f"samples_Arc-Easy_{TIME}.jsonl").rename("rows.jsonl")
    assert "not found" in prov("ingest", path, "--id", "run").stderr
    assert prov.faults("run") == {"samples_are_bound": "failed"}
    assert "samples_arc_easy" in check(prov.verdict("run"), "samples_are_bound")["detail"]
    prov("ingest", "--run", "run", "samples_Arc-Easy=rows.jsonl")
    assert not prov.faults("run")
    assert prov.json("ingest", path, "--id", "run")["runs"][0]["change"] == "unchanged"


def test_tasks_whose_names_give_one_role_get_one_each(prov):
    assert not faults(prov, LmEval(["a-b", "a_b", "日本", "next_token"]))
    assert sum(b["role"].startswith("samples_") for b in prov.verdict("run")["bindings"]) == 4


def test_groups_and_other_aggregations_are_claimed_as_other_scores(prov):
    logs = LmEval(["one", "two"], filters=["none"])
    logs.results["group_subtasks"] = {"both": ["one", "two"]}
    logs.results["results"]["both"] = {"alias": "both", "exact_match,none": 0.875}
    logs.results["configs"]["two"]["metric_list"][0]["aggregation"] = "median"
    logs.results["results"]["two"]["exact_match,none"] = 1.0
    assert not faults(prov, logs)
    (run,) = declared(logs.write()).runs
    assert run.id.startswith("both-tiny-")
    assert run.claims["scores"] == {"one": {"exact_match,none": 0.75}, "two": {}}
    assert [run.claims["other_scores"][name]["exact_match,none"] for name in ("both", "two")] == [0.875, 1.0]


def test_rows_of_older_versions_and_chat_apis_are_read(prov):
    logs = LmEval(filters=["none"], marks=(True, False))
    for row in logs.rows["quiz"]:
        del row["filter"]
        row["doc_hash"] = row["doc_hash"].upper()
        row["arguments"]["gen_args_0"]["arg_0"] = [row["arguments"]["gen_args_0"]["arg_0"]]
    assert not faults(prov, logs)


def test_hundreds_of_tasks_fit_in_the_loops_of_a_rule(prov):
    assert not faults(prov, LmEval([f"t{number}" for number in range(300)], marks=(1.0,)))


@pytest.mark.parametrize(
    ("described", "prefix", "dirty", "unbound"),
    [
        ("abc1234", "abc1234", None, []),
        ("v0.4-rc-1-12-gABC1234", "abc1234", None, []),
        ("a" * 40, "a" * 40, None, []),
        ("abc1234-dirty", "abc1234", True, []),
        ("v0.4.8", None, None, ["git_hash"]),
        (None, None, None, []),
    ],
)
def test_every_shape_of_git_hash(described, prefix, dirty, unbound):
    logs = LmEval()
    logs.results["git_hash"] = described
    (run,) = declared(logs.write()).runs
    assert (run.bindings["source"].expected, run.bindings["source"].dirty, run.unbound) == (
        prefix,
        dirty,
        unbound,
    )


def test_a_second_run_gets_its_own_id_and_an_edit_does_not(prov):
    logs = LmEval()
    prov("ingest", logs.write("first"))
    changed(logs.results, "results.quiz.exact_match,loose", 1.0)
    assert "already recorded differently" in prov.error("ingest", logs.write("edited"))
    logs.results["date"] += 60
    assert prov.json("ingest", logs.write("second"))["runs"][0]["change"] == "declared"


@pytest.mark.parametrize("claim", ["scores", "samples", "task_hashes"])
def test_a_task_added_to_the_record_is_refused_and_not_confirmed(prov, claim):
    assert not faults(prov, LmEval())
    prov.api.ingest_run("run", {}, claims={claim: {"other": 1}})
    assert "claims_agree_with_results" in prov.faults("run")
    assert claim not in prov.verdict("run")["confirmed"]


def test_a_recorded_command_is_extended_and_released_without_its_model(prov):
    commit("repo")
    logs = LmEval(template="{{ messages }}")
    logs.results["git_hash"] = git("repo", "describe", "--always")
    logs.write("made")
    model = write("weights.bin", noise(100))
    bindings = ["--input", f"model={model}", "--output", "logs=out", "--commit", "harness=repo"]
    prov("run", "run", *bindings, "--", sys.executable, "-c", "import shutil; shutil.copytree('made', 'out')")
    (run,) = prov.json("ingest", f"out/results_{TIME}.json", "--id", "run", "--repo", "source=repo")["runs"]
    assert run["change"] == "extended"
    prov("keygen", "bench")
    external = "model=https://example.invalid/weights"
    prov("release", "create", "v1", "run", "--key", "bench.key", "-o", "v1", "--external", external)
    (verdict,) = prov.json("release", "verify", "v1", "--key", "bench.pub", "--trust-withheld")["runs"]
    assert binding(verdict, "model")["status"] == "withheld"
    assert verdict["confirmed"] == ["samples", "task_hashes", "scores"]
    assert prov.json("release", "verify", "v1", "--key", "bench.pub", "--with", model)["runs"][0]["qualified"]


@pytest.mark.parametrize(
    ("path", "value", "place"),
    [
        ("config.model_args", "model=tiny,api_key=hunter2,max_tokens=5", "config.model_args"),
        ("config.model_args", {"model": "tiny", "auth_token": "hunter2"}, "config.model_args.auth_token"),
        (
            "configs.quiz.metadata",
            {"base_url": "http://me:hunter2@localhost"},
            "configs.quiz.metadata.base_url",
        ),
        ("configs.quiz.process_results", f"def judge(): return ask('{KEY}')", "configs.quiz.process_results"),
        ("model_name", "http://me:hunter2@localhost", "model_name"),
    ],
)
def test_a_secret_is_found_never_shown_and_stops_a_release(prov, path, value, place):
    logs = LmEval()
    changed(logs.results, path, value)
    file = logs.write()
    assert declared(file).secrets[0] == place
    shown = declared(file).runs[0].id + prov("ingest", file, "--id", "run").output
    assert not prov.faults("run")
    prov("keygen", "bench")
    stopped = prov.error("release", "create", "v1", "run", "--key", "bench.key", "-o", "v1", code=1)
    assert place in stopped
    prov.api.ingest_run("run", {}, claims={"config": {"added": 1}})
    shown += stopped + prov("verify", "run", code=1).output + prov("show", "run", "--json").output
    assert "hunter2" not in shown
    assert KEY not in shown


def test_a_tasks_own_text_is_no_secret():
    logs = LmEval(template="{% set eos_token='</s>' %}")
    logs.results["configs"]["quiz"] |= {
        "description": "Log in with password=hunter2.",
        "fewshot_config": {"samples": [{"secret": "stairs"}]},
    }
    assert declared(logs.write()).secrets == []


@pytest.mark.parametrize("value", [None, "\ud800", -(10**400), math.nan, [[]], {"a": {}}], ids=ascii)
def test_no_value_of_a_wrong_type_gives_a_traceback(value):
    for place in places(LmEval().results):
        path = write(f"results_{TIME}.json", changed(LmEval().results, place, value))
        json.dumps(facts(path).get("lm_eval_results"), allow_nan=False)
        with suppress(InputError):
            found = declared(path)
            assert not found or all(run.encode() for run in found.runs)
    for place in places(LmEval().rows["quiz"][0]):
        row = changed(LmEval().rows["quiz"][0], place, value)
        assert facts(write("rows.jsonl", json.dumps(row)))["lm_eval"]["rows"] == 1


@needs_samples
def test_the_real_samples_file_is_cut_short_and_its_rows_match(prov):
    folder = SAMPLES / "public" / "lm-eval-gsm8k"
    (run,) = prov.json("ingest", folder)["runs"]
    verdict = prov.verdict(run["id"])
    assert set(prov.faults(run["id"])) == {"source", ROWS, TASK_HASH, SCORES}
    assert check(verdict, "rows_match_their_hashes")["passed"]
    assert '"rows": 3, "stated": 1319' in check(verdict, ROWS)["detail"]
    assert binding(verdict, "source")["expected"] == "e4a7b69"
    assert declared(next(folder.glob("results_*"))).secrets == []


def test_the_fix_for_damaged_samples_works_from_another_folder(prov):
    results = LmEval().write("far/away")
    prov("ingest", results, "--id", "r")
    prov.damage(sha(next(results.parent.glob("samples_*"))))
    (damaged,) = (binding for binding in prov.verdict("r")["bindings"] if binding["status"] == "corrupt")
    words = shlex.split(damaged["mend"])
    prov(*words[words.index("ingest") :])
    assert prov.faults("r") == {}
