"""Harness logs that declared no run, and only lie among a run's outputs and folders."""

import gzip
import json
import lzma
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest
import zstandard
from artifact_files import tar_bytes
from bundles import create, verified
from harness_folders import (
    SWE_PREDICTIONS,
    SWE_REPORT,
    edit,
    harbor_job,
    headline,
    helm_run,
    swe_bench_evaluation,
    task_digest,
)
from harness_logs import TIME, LmEval, changed, inspect_log, write_log
from model_folders import notes
from support import Prov, check, flip, noise, sha, write

from provenance.common import limits

FAILED = inspect_log() | {"status": "error"}


def inspect_eval(is_false):
    log = inspect_log()
    if is_false:
        changed(log, "results.scores.0.metrics.accuracy.value", 0.99)
    write_log(log, "eval", "made/deep/log").rename("made/deep/any.name")


def inspect_json(is_false):
    write_log(FAILED if is_false else inspect_log(), "json", "made/log")


def lm_eval(is_false):
    log = LmEval(filters=("strict",))
    if is_false:
        log.results["results"]["quiz"]["exact_match,strict"] = 0.99
    log.write("made").rename("made/mine.txt")


def harbor(is_false):
    harbor_job("made/first")
    if is_false:
        shutil.rmtree("made/first/fail__a")


def swe_bench(is_false):
    swe_bench_evaluation()
    if is_false:
        edit(SWE_REPORT, "resolved_instances", 2)
    Path("swe").rename("made")


def helm(is_false):
    helm_run("made/runs/quiz")
    if is_false:
        edit("made/runs/quiz/stats.json", "0.mean", 0.99)


LOGS = [
    (inspect_eval, 0.625, "scores_equal_recount"),
    (inspect_json, 0.625, "log_is_finished"),
    (lm_eval, 0.75, "scores_equal_recount"),
    (harbor, 0.5, "no_trial_is_missing"),
    (swe_bench, 0.25, "no_instance_is_altered"),
    (helm, 0.25, "scores_equal_recount"),
]


def failed_helm_run(folder):
    edit(f"{helm_run(folder)}/stats.json", "0.mean", 0.99)


def record(prov, *options):
    prov("run", "r", "--output", "out=out", *options, "--", "cp", "-r", "made", "out")


def release(prov, *options):
    prov("keygen", "k")
    prov("release", "create", "v1", "r", "--key", "k.key", "-o", "v1", *options)


@pytest.mark.parametrize(("make", "score", "rule"), LOGS)
def test_an_honest_output_gives_its_scores_to_every_reader(prov, make, score, rule):
    make(False)
    record(prov)
    verdict = prov.verdict("r")
    assert verdict["qualified"] and check(verdict, "logs_qualify")["passed"]
    assert [headline(verdict)[key] for key in ("value", "confirmed", "by")] == [score, True, "out"]
    assert any("and not checked: the model" in note for note in verdict["notes"])
    release(prov)
    (released,) = prov.json("release", "verify", "v1", "--key", "k.pub")["runs"]
    assert released["scores"] == verdict["scores"]


@pytest.mark.parametrize("make", [inspect_eval, harbor])
def test_a_run_that_holds_a_log_can_be_submitted_and_reviewed(prov, make):
    make(False)
    record(prov)
    for key in ("sender", "reviewer"):
        prov("keygen", key)
    prov("submit", "r", "--key", "sender.key", "-o", "r.tar.zst")
    bench = Prov("bench")
    bench("accept", "r.tar.zst", "--key", "sender.pub")
    bench("review", "r", "--key", "reviewer.key", "--approve")
    verdict = bench.verdict("r")
    assert verdict["qualified"] and verdict["scores"] == prov.verdict("r")["scores"]
    assert len(verdict["submissions"]) == len(verdict["reviews"]) == 1
    bench("review", "r", "--key", "reviewer.key", "--reject", "--note", "Synthetic")
    assert not any("out/" in c["detail"] for c in bench.verdict("r")["checks"] if not c["passed"])


@pytest.mark.parametrize(("make", "score", "rule"), LOGS)
def test_a_false_or_failed_log_refuses_the_run_that_holds_it(prov, make, score, rule):
    make(True)
    prov("ingest", "--run", "r", "out=made")
    refusal = check(prov.verdict("r"), rule)
    assert not refusal["passed"] and refusal["newer"] and refusal["detail"].startswith("out/")


def test_a_remote_judges_it_too(prov):
    harbor(True)
    record(prov)
    remote = Path("remote").absolute().as_uri()
    prov("push", remote)
    assert "no_trial_is_missing" in prov("verify", "r", "--remote", remote, code=1).stdout


def test_a_log_finds_its_neighbours_in_other_roles(prov):
    results = LmEval().write("made")
    prov("ingest", "--run", "lm", f"a={results}", f"b=made/samples_quiz_{TIME}.jsonl")
    swe_bench_evaluation()
    prov("ingest", "--run", "swe", f"a={SWE_REPORT}", "b=swe/logs", f"c={SWE_PREDICTIONS}")
    for run in ("lm", "swe"):
        assert check(prov.verdict(run), "logs_qualify")["passed"]
    verdict = prov.verdict("lm")
    assert {score["by"] for score in verdict["scores"] if score["confirmed"]} == {"b"}
    assert not any("hash alone" in note for note in verdict["notes"])


def test_samples_that_an_output_lacks_can_be_bound_later(prov):
    LmEval().write("made")
    Path(f"made/samples_quiz_{TIME}.jsonl").rename("rows")
    record(prov)
    assert prov.faults("r") == {"samples_are_bound": "failed"}
    assert "fix: prov run" not in prov("verify", "r", code=1).stdout
    prov("ingest", "--run", "r", "samples_quiz=rows")
    assert prov.faults("r") == {}


def test_logs_without_their_final_report_are_named(prov):
    swe_bench(False)
    Path("made/org__tiny.first.json").unlink()
    assert "lacks its final report" in prov("ingest", "made").stderr
    record(prov)
    (note,) = (note for note in prov.verdict("r")["notes"] if "not judged" in note)
    assert "lacks its final report, MODEL.RUN.json, and the reports of 1 of the 3 instances" in note


def test_a_cut_log_is_refused(prov):
    results = LmEval().write("made")
    write(results, results.read_text()[:-40])
    record(prov)
    assert "invalid JSON" in check(prov.verdict("r"), "logs_qualify")["detail"]


def test_files_that_only_resemble_a_log_are_left_alone(prov):
    write("made/search.json", {"results": [{"alias": "a"}], "eval": {"created": 1}})
    write("made/rows.jsonl", '{"results": {"alias": 1}}\n' * 3)
    write("made/summary.json", {"total_instances": 3, "submitted_instances": 2})
    record(prov)
    verdict = prov.verdict("r")
    assert verdict["qualified"] and not verdict["scores"]


@pytest.mark.parametrize(
    ("role", "place", "why"),
    [
        ("harness", "examples", "it came with the source code"),
        ("work", "tests/data", "it is a test fixture"),
        ("model", "eval_results", "it came with the model"),
        ("dataset", "old", "its role names it as material, and not as a result"),
    ],
)
def test_a_log_that_is_plainly_not_evidence_is_named_and_gives_no_score(prov, role, place, why):
    write("made/main.py", "print()")
    write("made/weights.unknown", b"\x93synthetic weights" * 99)
    write_log(FAILED, "eval", f"made/{place}/log")
    prov("ingest", "--run", "r", f"{role}=made", f"result={write('result.txt', 'Synthetic')}")
    verdict = prov.verdict("r")
    assert verdict["qualified"] and not verdict["scores"]
    assert f"harness log not judged, since {why}: {role}/{place}/log.eval" in verdict["notes"]
    # Its place excuses nothing among the outputs.
    prov("run", "again", "--output", f"{role}=out", "--", "cp", "-r", "made", "out")
    assert "log_is_finished" in prov.faults("again")


@pytest.mark.parametrize(
    ("role", "place", "is_judged"),
    [
        ("harness", "logs", True),
        ("harness", "logs/test", True),
        ("harness", "examples", False),
        ("baseline", "a", True),
        ("harness", "runs", True),
        ("model", "eval_results", True),
        ("harness", "docs", False),
        ("harness", "tests/logs", False),
    ],
)
def test_a_run_with_no_other_results_rests_on_the_logs_in_its_folders(prov, role, place, is_judged):
    write("made/main.py", "print()")
    write_log(FAILED, "eval", f"made/{place}/log")
    prov("ingest", "--run", "r", f"{role}=made")
    assert ("log_is_finished" in prov.faults("r")) == is_judged


def test_a_compressed_log_may_lie_among_a_models_files(prov):
    write("made/weights.unknown", b"\x93synthetic weights" * 99)
    write("made/log.json.gz", gzip.compress(json.dumps(inspect_log()).encode()))
    prov("ingest", "--run", "r", "model=made")
    assert prov.faults("r") == {}


@pytest.mark.parametrize(("place", "is_judged"), [("eval_results", True), ("baseline_results", False)])
def test_beside_a_transcript_only_the_logs_where_a_harness_writes_are_judged(prov, place, is_judged):
    write("made/main.py", "print()")
    write_log(FAILED, "eval", f"made/{place}/log")
    prov("ingest", "--run", "r", "harness=made", f"transcript={write('t.txt', 'user: hi')}")
    assert ("log_is_finished" in prov.faults("r")) == is_judged


@pytest.mark.parametrize(("role", "why"), [("model", "the model"), ("harness", "the source code")])
def test_a_log_that_may_be_another_runs_gives_no_score_and_may_be_a_summary(prov, role, why):
    write("made/main.py", "print()")
    write("made/weights.unknown", b"\x93synthetic weights" * 99)
    write_log(inspect_log(), "eval", "made/old/log")
    write("made/old/results.json", LmEval().results)
    write("made/old/cut.json", json.dumps(LmEval().results)[:-9] if role == "harness" else "{}")
    prov("ingest", "--run", "r", f"{role}=made")
    verdict = prov.verdict("r")
    assert verdict["qualified"] and not verdict["scores"]
    assert f"no score is taken from {role}/old/log.eval, since it came with {why}" in verdict["notes"]


@pytest.mark.parametrize(("role", "place"), [("harness", "logs"), ("work", "tests")])
def test_a_name_alone_does_not_make_a_folder_source_code(prov, role, place):
    write_log(FAILED, "eval", f"made/{place}/log")
    prov("ingest", "--run", "r", f"{role}=made")
    assert "log_is_finished" in prov.faults("r")


def test_an_input_is_not_judged_and_a_later_binding_is(prov):
    inspect_json(False)
    record(prov, "--input", f"attempt={write_log(FAILED, 'eval')}")
    assert prov.faults("r") == {}
    prov("ingest", "--run", "r", f"more={write_log(FAILED, 'json')}")
    assert prov.faults("r") == {"log_is_finished": "failed", "log_is_an_output": "failed"}


@pytest.mark.parametrize("summary", [lambda: LmEval().write(), lambda: f"{harbor_job()}/result.json"])
def test_a_summary_that_is_bound_alone_is_not_judged(prov, summary):
    prov("ingest", "--run", "r", f"result={summary()}")
    verdict = prov.verdict("r")
    assert verdict["qualified"] and not verdict["scores"]
    assert any("its per-sample records are not bound" in note for note in verdict["notes"])


@pytest.mark.parametrize("make", [inspect_json, harbor])
def test_a_log_that_also_declared_the_run_counts_once(prov, make):
    make(False)
    record(prov)
    before = prov.verdict("r")
    prov("ingest", "out/log.json" if make is inspect_json else "out", "--id", "r")
    after = prov.verdict("r")
    assert after["qualified"]
    assert [score["name"] for score in after["scores"]] == [score["name"] for score in before["scores"]]


@pytest.mark.parametrize("is_declared", [True, False])
@pytest.mark.parametrize("inner", [lambda at: write_log(FAILED, "eval", f"{at}/log"), failed_helm_run])
@pytest.mark.parametrize("place", ["pass__a/artifacts", "beside"])
def test_only_an_agents_work_inside_a_job_is_excused(prov, is_declared, inner, place):
    inner(f"{harbor_job('made')}/{place}")
    prov("ingest", "made") if is_declared else record(prov)
    verification = prov.json("verify", "--all", code=int(place == "beside"))
    if place != "beside":
        assert any("an agent's work" in note for run in verification["runs"] for note in run["notes"])


def test_the_scores_of_two_logs_are_told_apart(prov):
    write_log(inspect_log("CC"), "eval", "made/one")
    write_log(changed(inspect_log("CI"), "eval.run_id", "other"), "eval", "made/two")
    record(prov)
    scores = [score for score in prov.verdict("r")["scores"] if score["headline"]]
    assert sorted(score["value"] for score in scores) == [0.5, 1.0]
    assert scores[0]["name"] != scores[1]["name"]


@pytest.mark.parametrize("is_declared", [True, False])
def test_withheld_records_confirm_nothing(prov, is_declared):
    helm(False)
    prov("ingest", "made", "--id", "r") if is_declared else record(prov)
    release(prov, "--withhold", sha(Path("made/runs/quiz/per_instance_stats.json")))
    prov("release", "verify", "v1", "--key", "k.pub", code=1)
    (released,) = prov.json("release", "verify", "v1", "--key", "k.pub", "--trust-withheld")["runs"]
    assert not any(score["confirmed"] for score in released["scores"])


@pytest.mark.parametrize("make", [harbor, swe_bench, helm])
def test_a_run_that_a_folder_declared_is_released(prov, make):
    make(False)
    prov("ingest", "made", "--id", "r")
    release(prov)
    (released,) = prov.json("release", "verify", "v1", "--key", "k.pub")["runs"]
    assert headline(released)["confirmed"]


def pack(form):
    """Put an archive of `made` in its place."""
    archive = Path(shutil.make_archive("logs", form, "made"))
    shutil.rmtree("made")
    return write(f"made/{archive.name}", archive.read_bytes())


@pytest.mark.parametrize(
    ("make", "form", "rule"),
    [
        (inspect_eval, "zip", "scores_equal_recount"),
        (inspect_json, "tar", "log_is_finished"),
        (lm_eval, "xztar", "scores_equal_recount"),
        (harbor, "gztar", "no_trial_is_missing"),
        (helm, "bztar", "scores_equal_recount"),
    ],
)
def test_a_log_in_an_archive_is_judged(prov, make, form, rule):
    make(True)
    prov("ingest", "--run", "r", f"out={pack(form)}")
    assert prov.faults("r")[rule] == "failed"


def old_tar(data):
    """As `tar --format=v7` writes it, with no magic."""
    header = bytearray(data[:257].ljust(512, b"\0"))
    header[148:156] = b" " * 8
    header[148:155] = b"%06o\0" % sum(header)
    return bytes(header) + data[512:]


def parallel_zstd(data):
    """`pzstd` begins with a frame that is to be skipped."""
    return b"P*M\x18\4\0\0\0" + bytes(4) + zstandard.compress(data)


@pytest.mark.parametrize("repack", [old_tar, parallel_zstd])
def test_a_log_in_a_rarer_form_of_archive_is_judged(prov, repack):
    with tarfile.open("plain", "w", format=tarfile.USTAR_FORMAT) as archive:
        archive.add(write_log(FAILED, "json").name)
    write("made/logs", repack(Path("plain").read_bytes()))
    record(prov)
    assert prov.faults("r") == {"log_is_finished": "failed"}


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_packing_that_cannot_be_opened_is_named(prov, is_nested):
    write("made/logs", lzma.compress(json.dumps(FAILED).encode(), lzma.FORMAT_ALONE))
    if is_nested:
        pack("tar")
    record(prov)
    assert any("packed with LZMA, which prov cannot unpack" in note for note in prov.verdict("r")["notes"])


def test_an_archive_of_a_job_that_finished_no_trial_is_no_summary(prov):
    for result in Path(harbor_job("made")).glob("*/result.json"):
        result.unlink()
    prov("ingest", "--run", "r", f"out={pack('gztar')}")
    assert prov.faults("r")["no_trial_is_missing"] == "failed"


@pytest.mark.parametrize(
    ("trial", "reward", "fault"),
    [
        ("pass__a", "1", None),
        ("pass__a", "0", "its verifier wrote"),
        ("crash__a", None, "ended with Reward"),
    ],
)
def test_a_trial_that_ran_alone_must_have_earned_its_reward(prov, trial, reward, fault):
    shutil.copytree(f"{harbor_job()}/{trial}", "made/trial")
    edit("made/trial/result.json", "config.job_id", None)
    if reward:
        write("made/trial/verifier/reward.txt", reward)
    record(prov)
    verdict = prov.verdict("r")
    assert fault in check(verdict, "logs_qualify")["detail"] if fault else verdict["qualified"]


@pytest.mark.parametrize("was_started", [True, False])
def test_a_lone_trial_that_was_killed_is_refused(prov, was_started):
    write("made/config.json", {"trial_name": "pass__a", "trials_dir": "trials"})
    write(f"made/{'trial.log' if was_started else 'notes.txt'}", "Synthetic")
    record(prov)
    assert prov.faults("r") == ({"logs_qualify": "failed"} if was_started else {})


@pytest.mark.parametrize("is_report", [True, False])
def test_a_long_report_with_sorted_keys_is_judged(prov, is_report):
    swe_bench_evaluation()
    report = json.loads(Path(SWE_REPORT).read_text()) if is_report else {}
    report["completed_ids"] = [f"synthetic__{number}" for number in range(5000)]
    write(SWE_REPORT, json.dumps(report, sort_keys=True))
    Path("swe").rename("made")
    record(prov)
    assert prov.verdict("r")["qualified"] != is_report


@pytest.mark.parametrize(
    ("name", "has_log", "is_named"),
    [("mine.txt", False, True), ("mine.json", True, True), ("err.txt", True, False), (".done", False, False)],
)
def test_an_empty_output_that_may_have_been_a_log_is_named(prov, name, has_log, is_named):
    write(f"made/{name}", b"")
    write_log(inspect_log(), "json", "made/log") if has_log else write("made/notes.txt", "words")
    record(prov)
    verdict = prov.verdict("r")
    assert verdict["qualified"]
    assert any(f"is empty: out/{name}" in note for note in verdict["notes"]) == is_named


def test_compressed_logs_give_their_scores_to_every_reader(prov):
    lm_eval(False)
    for file in list(Path("made").iterdir()):
        write(f"{file}.gz", gzip.compress(file.read_bytes()))
        file.unlink()
    record(prov)
    verdict = prov.verdict("r")
    assert verdict["qualified"] and headline(verdict)["confirmed"]
    release(prov)
    (released,) = prov.json("release", "verify", "v1", "--key", "k.pub")["runs"]
    assert released["scores"] == verdict["scores"]


def test_an_archive_that_is_not_read_to_its_end_refuses_if_it_holds_a_log(prov, monkeypatch):
    harbor(False)
    pack("tar")
    write("made/text.gz", gzip.compress(b"words " * 20_000))
    record(prov)
    monkeypatch.setattr(limits, "UNPACKED_FILES", 5)
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 100_000)
    verdict = prov.verdict("r")
    assert "logs.tar holds a harness log, and is too large" in check(verdict, "logs_qualify")["detail"]
    assert any("too large to unpack: out/text.gz" in note for note in verdict["notes"])


@pytest.mark.parametrize("first", ["samples", "error"])
def test_a_log_whose_header_comes_late_is_refused(prov, first):
    log = FAILED | {"error": {"message": "x", "traceback": "line\n" * 3000}}
    write("made/log.jsonl", json.dumps({first: log[first], "padding": "x " * 5000} | log))
    record(prov)
    assert not prov.verdict("r")["qualified"]


def test_the_listing_of_a_viewers_bundle_tells_of_a_failed_log_that_is_gone(prov):
    write("made/listing.json", {"a.eval": {"eval_id": "e", "task_id": "gone", "status": "error"}})
    record(prov)
    assert "lists a.eval as failed" in check(prov.verdict("r"), "logs_qualify")["detail"]


@pytest.mark.parametrize("status", [None, "success", "error"])
def test_the_index_of_an_eval_set_tells_of_the_logs_that_are_gone(prov, status):
    logs = {"a_syntheticTask.eval": inspect_log()}
    write_log(inspect_log(), "eval", "made/a_syntheticTask")
    if status:
        logs["b_other.eval"] = changed(inspect_log(), "eval.task_id", "other") | {"status": status}
    write("made/logs.json", {name: log | {"samples": None} for name, log in logs.items()})
    record(prov)
    verdict = prov.verdict("r")
    refusals = [found["detail"] for found in verdict["checks"] if not found["passed"]]
    assert refusals == ["out/logs.json lists b_other.eval as failed or unfinished"] * (status == "error")
    said = "".join(note for note in verdict["notes"] if note.endswith("out/logs.json"))
    assert ("no file is so named" in said, "were not compared" in said) == (status == "success", not status)


def test_the_summary_of_a_helm_suite_is_named_as_not_compared(prov):
    helm(False)
    write("made/runs/runs.json", [{"run_path": "runs/quiz", "stats": [{"mean": 0.99}]}])
    record(prov)
    assert any(note.endswith("compared with them: out/runs/runs.json") for note in prov.verdict("r")["notes"])


def test_a_helm_suite_whose_only_run_failed_is_told_of(prov):
    write("made/helm.log", "synthetic")
    Path("made/runs/suite/quiz:model=tiny").mkdir(parents=True)
    assert not prov("ingest", "made").stderr
    Path("made/runs/suite/eval_cache").mkdir()
    prov("ingest", "--run", "r", "logs=made")
    assert (
        "logs: skipping the empty folders of failed runs left out quiz:model=tiny"
        in prov.verdict("r")["notes"]
    )


@pytest.mark.parametrize("given", [("made",), ("--run", "r", "logs=made")])
def test_the_empty_folder_of_a_failed_helm_run_is_told_of(prov, given):
    helm(False)
    Path("made/runs/eval_cache").mkdir()
    assert "empty folders" not in prov("ingest", *given).stderr
    Path("made/runs/other:model=tiny").mkdir()
    said = "skipping the empty folders of failed runs left out other:model=tiny"
    assert said in prov("ingest", *given).stderr
    if "--run" in given:
        assert any(said in note for note in prov.verdict("r")["notes"])


@pytest.mark.parametrize("name", ["result.json", "summary.json"])
def test_the_summary_of_a_job_that_never_ended_refuses_under_any_name(prov, name):
    edit(result := f"{harbor_job()}/result.json", "finished_at", None)
    prov("ingest", "--run", "r", f"result={write(name, Path(result).read_bytes())}")
    assert "is of a Harbor job that never ended" in check(prov.verdict("r"), "logs_qualify")["detail"]


def test_a_failed_log_leads_the_outputs_that_it_left_absent(prov):
    inspect_json(True)
    record(prov, "--output", "result=r.json")
    assert prov.verdict("r")["unmet"][:2] == ["log_is_finished: failed", "command_succeeded: failed"]


def test_a_harbor_file_outside_a_job_is_named(prov):
    write("made/summary.json", Path(f"{harbor_job()}/result.json").read_bytes())
    record(prov)
    assert any("Harbor's own file names: out/summary.json" in note for note in prov.verdict("r")["notes"])


def test_a_log_from_changes_that_nobody_captured_is_refused(prov):
    revision = {"type": "git", "origin": "", "commit": "abc1234", "dirty": True}
    write_log(changed(inspect_log(), "eval.revision", revision), "eval", "made/log")
    record(prov)
    assert "uncommitted changes" in check(prov.verdict("r"), "logs_qualify")["detail"]


def test_runs_are_found_by_the_model_that_their_log_names(prov):
    harbor(False)
    record(prov)
    assert [run["id"] for run in prov.json("runs", "--model", "tiny")["runs"]] == ["r"]
    assert prov.json("runs", "--model", "huge")["runs"] == []


@pytest.mark.parametrize("is_declared", [True, False])
@pytest.mark.parametrize(("settings", "faults"), [(b"locked", {}), (b"edited", {"logs_qualify": "failed"})])
def test_bound_tasks_must_be_those_that_the_job_locked(prov, is_declared, settings, faults):
    harbor_job("made")
    digest = sha(f"task.toml\0{sha(b'locked')}\n".encode())
    for lock in Path("made").rglob("lock.json"):
        write(lock, lock.read_text().replace(task_digest("pass"), digest))
    write("tasks/pass/task.toml", settings)
    write("tasks/pass/tests/__pycache__/test.pyc", b"not covered")
    prov("ingest", "made", "--id", "r") if is_declared else record(prov)
    prov("ingest", "--run", "r", "tasks=tasks")
    assert prov.faults("r") == faults


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_damaged_zip_is_named_as_not_searched(prov, method):
    with zipfile.ZipFile("notes.zip", "w", method) as archive:
        archive.writestr("notes", "".join(map(str, range(999))))
    data = Path("notes.zip").read_bytes()
    write("made/notes.zip", data[:50] + bytes(20) + data[70:])
    record(prov)
    assert any("cannot be unpacked to its end" in note for note in prov.verdict("r")["notes"])


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "xztar", "bztar"])
def test_a_cut_archive_among_the_results_is_refused_but_not_one_inside_another(prov, form):
    write("made/noise", noise(50_000))
    write(archive := pack(form), archive.read_bytes()[:20_000])
    record(prov)
    assert "cannot be unpacked to its end" in check(prov.verdict("r"), "logs_qualify")["detail"]
    pack("tar")
    prov("ingest", "--run", "nested", "results=made")
    assert prov.faults("nested") == {}


def test_an_archive_that_is_damaged_within_is_refused_among_the_results(prov):
    write("made/noise", noise(50_000))
    flip(pack("xztar"))
    record(prov)
    assert "cannot be unpacked to its end" in check(prov.verdict("r"), "logs_qualify")["detail"]


def test_results_under_a_name_of_their_own_are_known_by_their_samples(prov):
    write(f"made/own_{TIME}.json", b"")
    prov("ingest", "--run", "alone", "results=made")
    write(f"made/samples_quiz_{TIME}.jsonl", b"")
    prov("ingest", "--run", "beside", "results=made")
    assert (prov.faults("alone"), prov.faults("beside")) == ({}, {"logs_qualify": "failed"})


@pytest.mark.parametrize("role", ["backup", "spare"])
def test_a_sound_copy_of_a_log_does_not_speak_for_other_samples(prov, role):
    (logs := LmEval()).write("good")
    logs.rows["quiz"].pop()
    logs.write("bad")
    prov("ingest", "--run", "r", "results=bad", f"{role}=good")
    assert "every_document_has_its_rows" in prov.faults("r")


def test_a_log_before_the_cut_of_an_archive_is_seen(prov):
    inspect_json(True)
    write(archive := pack("gztar"), archive.read_bytes()[:-30])
    prov("ingest", "--run", "r", "extras=made")
    assert "holds a harness log, and cannot be unpacked" in check(prov.verdict("r"), "logs_qualify")["detail"]


@pytest.mark.parametrize("is_false", [True, False])
def test_a_packed_log_is_judged_though_another_run_lacks_its_bytes(prov, is_false):
    inspect_json(is_false)
    prov("ingest", write("manifest.json", {"id": "other", "logSha256": sha(Path("made/log.json"))}))
    prov("ingest", "--run", "r", f"logs={pack('gztar')}")
    (together,) = (run for run in prov.json("verify", "--all", code=1)["runs"] if run["id"] == "r")
    assert together == prov.verdict("r") and together["qualified"] != is_false


@pytest.mark.parametrize("before", [0, 9])
def test_a_list_that_holds_a_failed_log_is_refused(prov, before):
    write("made/logs.json", [*[inspect_log()] * before, FAILED])
    record(prov)
    assert "holds a failed" in check(prov.verdict("r"), "logs_qualify")["detail"]


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_no_other_member_of_a_zip_hides_a_log(prov):
    with zipfile.ZipFile(write("made/logs.zip", b""), "w") as archive:
        archive.writestr("logs/header.json", "{}")
        for log in (FAILED, inspect_log()):
            archive.writestr("logs/log.json", json.dumps(log))
    record(prov)
    assert prov.faults("r") == {"log_is_finished": "failed"}


def test_a_helm_run_without_its_spec_is_refused(prov):
    helm(False)
    Path("made/runs/quiz/run_spec.json").unlink()
    record(prov)
    assert "run_spec.json is absent" in check(prov.verdict("r"), "no_instance_is_missing")["detail"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.eval", b""),
        ("log.eval", f"version https://git-lfs.github.com/spec/v1\noid sha256:{sha(b'')}\nsize 9\n"),
        (f"results_{TIME}.json", b""),
        (f"results_{TIME}.json", b'{"error": "Invalid username or password."}'),
        ("log.eval", b"<html><title>Sign in</title></html>"),
        pytest.param(f"results_{TIME}.json", bytes(20_000), id="zeros"),
        pytest.param(f"results_{TIME}.json", b"<html>" + b"<p>Sign in</p>" * 999, id="page"),
        (f"results_{TIME}.json", b'{\n  "results": {\n    "qu'),
        ("log.json", b'{\n  "version": 2,\n  "status": "succ'),
    ],
)
@pytest.mark.parametrize("is_packed", [False, True])
def test_a_log_that_ends_before_it_has_begun_is_refused(prov, name, content, is_packed):
    write(f"made/{name}", content)
    write("made/notes.txt", "words")
    if is_packed:
        pack("tar")
    record(prov)
    assert "empty, cut short or damaged" in check(prov.verdict("r"), "logs_qualify")["detail"]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps([inspect_log()]),
        json.dumps({"log": inspect_log()}),
        " " * 9000 + json.dumps(FAILED),
        '{"doc_id": 0, "doc": {}}\n',
    ],
    ids=["list", "object", "padded", "samples"],
)
def test_what_resembles_a_log_is_named_as_not_judged(prov, content):
    write("made/a.json", content)
    record(prov)
    assert any("not judged" in note and "out/a.json" in note for note in prov.verdict("r")["notes"])


def test_samples_that_were_judged_and_plain_files_get_no_note(prov):
    results = LmEval().write("made")
    write("made/__init__.py", b"")
    write("made/package.json", {"version": "1.0"})
    record(prov)
    prov("ingest", results, "--id", "declared")
    for run in ("r", "declared"):
        assert not any("not judged" in note for note in prov.verdict(run)["notes"])
    (output,) = (path for path in Path().rglob(results.name) if path.parts[0] != "made")
    prov("ingest", output, "--id", "r")
    verdict = prov.verdict("r")
    assert verdict["policy"] == "lm-eval" and not any("not judged" in note for note in verdict["notes"])


def test_no_folder_within_a_crashed_commands_export_declares_a_run(prov):
    inspect_eval(False)
    Path("made/deep/any.name").rename("made/deep/log.eval")
    prov("run", "r", "--output", "out=out", "--", "sh", "-c", "cp -r made out; exit 1", code=1)
    prov("export", "r", "copy")
    (log,) = Path("copy").rglob("log.eval")
    for path in (log, log.parent):
        assert "whose command failed" in prov("ingest", path, code=2).stderr


def test_only_helms_own_dangling_link_is_left_out(prov):
    helm(False)
    Path("made/runs/latest").symlink_to("/absent/runs/quiz")
    prov("ingest", "made", "--id", "r")
    assert prov.faults("r") == {}
    prov("ingest", "--run", "bound", "out=made")
    assert "out: skipping stray links left out runs/latest" in prov.verdict("bound")["notes"]
    Path("made/latest").symlink_to("absent")
    prov("ingest", "made", code=2)


@pytest.mark.parametrize("role", ["results_all_tasks", "logs_baseline", "results"])
def test_a_folder_of_results_excuses_no_log(prov, role):
    write("made/tests/task.py", "print()")
    write_log(FAILED, "eval", "made/tests/logs/log")
    prov("ingest", "--run", "r", f"{role}=made")
    assert prov.faults("r")["log_is_finished"] == "failed"


@pytest.mark.parametrize("is_found", [True, False])
def test_a_claim_with_a_counted_scores_name_must_be_that_number(prov, is_found):
    log = write_log(inspect_log(), "eval", "made/log")

    def verdict(run, *options):
        prov("ingest", *(("--run", run, "logs=made") if is_found else (log, "--id", run)))
        if options:
            prov("ingest", "--run", run, *options)
        return prov.verdict(run)

    (score,) = verdict("plain")["scores"]
    name, value = score["name"], score["value"]
    for number, honest in enumerate((value, round(value, 2), round(100 * value), value * (1 + 3e-8))):
        assert verdict(f"honest{number}", "--claim", f"{name}={honest}")["qualified"]
    refusal = check(verdict("false", "--claim", f"{name}=0.01"), "claims_equal_recount")
    assert refusal["detail"].startswith(f"it claims {name} 0.01, and the samples give") and refusal["newer"]


@pytest.mark.parametrize(
    ("marks", "claim", "qualifies"),
    [
        (["CI"], "accuracy=0.5", True),
        (["CI"], "accuracy=0.9", False),
        (["CI"], "acc=90%", False),
        (["CI"], "acc=0.5%", False),
        (["CI"], "acc=0.9 ± 0.1", False),
        (["CI"], "acc=50 % (n=2)", True),
        (["CI"], "acc=9/10", False),
        (["CI"], "acc=1/2", True),
        (["CI"], "acc=0,9", False),
        (["CCI"], "acc=0,67", True),
        (["CCI"], "acc=0.7", True),
        (["C" * 24 + "I"], "acc=1.000", False),
        (["CI"], 'results={"accuracy": 0.9}', False),
        (["CI"], "score=0.9", True),
        (["CI", "CCCI"], "accuracy=0.625", True),
        (["CI", "CCCI"], "accuracy=0.9", False),
    ],
)
def test_a_claim_named_after_a_counted_metric_must_fit_the_count(prov, marks, claim, qualifies):
    for number, given in enumerate(marks):
        write_log(changed(inspect_log(given), "eval.run_id", str(number)), "eval", f"made/{number}")
    record(prov, "--claim", claim)
    assert prov.faults("r") == ({} if qualifies else {"claims_equal_recount": "failed"})


def test_a_claim_that_is_read_from_a_file_must_fit_the_count_too(prov):
    prov("ingest", write_log(inspect_log(), "eval"), "--id", "r")
    prov(
        "ingest",
        "--run",
        "r",
        f"report={write('s.json', {'acc': 0.99})}",
        "--claim-from",
        "accuracy=report:/acc",
    )
    assert prov.faults("r") == {"claims_equal_recount": "failed"}


def test_a_harness_folder_does_not_speak_for_the_runs_other_files(prov):
    prov("ingest", "--run", "r", f"results={harbor_job()}", f"model={write('m.dat', noise(999))}")
    assert "passes on its hash alone: model" in prov.verdict("r")["notes"]


@pytest.mark.parametrize("has_another", [False, True])
def test_a_log_where_a_harness_writes_it_is_the_runs_unless_it_binds_another(prov, has_another):
    write("made/main.py", "print()")
    write_log(FAILED, "eval", "made/logs/log")
    other = write_log(inspect_log(), "eval") if has_another else write("t.jsonl", '{"turn": 1}\n')
    prov("ingest", "--run", "r", "harness=made", f"transcript={other}")
    assert prov.faults("r") == ({} if has_another else {"log_is_finished": "failed"})


@pytest.mark.parametrize("is_false", [False, True])
def test_the_one_file_of_samples_is_counted_under_any_name(prov, is_false):
    lm_eval(is_false)
    Path(f"made/samples_quiz_{TIME}.jsonl").rename("rows.jsonl")
    prov("ingest", "--run", "r", "result=made/mine.txt", "transcript=rows.jsonl")
    assert prov.faults("r") == ({"scores_equal_recount": "failed"} if is_false else {})
    assert headline(prov.verdict("r"))["confirmed"] != is_false


@pytest.mark.parametrize("lost", ["the final report's bytes", "every report"])
def test_swe_bench_logs_that_show_a_failure_are_refused(prov, lost):
    swe_bench(False)
    write("made/org__tiny.first.json", b"")
    for report in list(Path("made").rglob("*.json")) if lost == "every report" else ():
        report.unlink()
    record(prov)
    assert prov.faults("r") == {"logs_qualify": "failed"}


@pytest.mark.parametrize("resolved", [1, 60])
def test_the_report_of_an_old_swe_bench_is_judged(prov, resolved):
    swe_bench_evaluation()
    report = {
        k: v
        for k, v in json.loads(Path(SWE_REPORT).read_text()).items()
        if not k.startswith(("sub", "emp", "inc"))
    }
    write(SWE_REPORT, report | {"resolved_instances": resolved, "unstopped_instances": 0})
    write(SWE_PREDICTIONS, "".join(Path(SWE_PREDICTIONS).read_text().splitlines(keepends=True)[:3]))
    prov("ingest", "--run", "r", "results=swe")
    assert prov.faults("r") == ({} if resolved == 1 else {"no_instance_is_altered": "failed"})


def test_a_job_whose_files_are_empty_is_refused_and_helms_rows_alone_are_named(prov):
    for name in ("result.json", "lock.json", "job.log"):
        write(f"made/{name}", b"")
    record(prov)
    assert prov.faults("r") == {"logs_qualify": "failed"}
    prov("ingest", "--run", "rows", f"rows={helm_run()}/per_instance_stats.json")
    assert any("harness log not judged" in note for note in prov.verdict("rows")["notes"])


@pytest.mark.parametrize("is_false", [False, True])
def test_swe_benchs_report_is_judged_with_its_logs_in_a_folder_of_code(prov, is_false):
    swe_bench(is_false)
    write("made/main.py", "print()")
    prov("ingest", "--run", "r", "harness=made")
    assert set(prov.faults("r")) == (
        {"no_instance_is_altered", "scores_equal_recount"} if is_false else set()
    )


def test_an_archive_of_code_does_not_excuse_a_runs_only_log(prov):
    write_log(FAILED, "eval", "old/log")
    write("made/main.py", "print()")
    prov("ingest", "--run", "r", "inputs=old", f"source={pack('gztar')}")
    assert prov.faults("r") == {"log_is_finished": "failed"}


def test_what_is_whole_and_no_log_is_not_refused_as_a_damaged_one(prov):
    dictionary = zstandard.train_dictionary(1024, [b'{"row": %d, "text": "abc"}' % n for n in range(500)])
    write("made/rows.jsonl.zst", zstandard.ZstdCompressor(dict_data=dictionary).compress(b'{"row": 1}'))
    write("made/dry_run_spec.json", b"")
    record(prov)
    assert prov.faults("r") == {}


def attempt(name, second, status, **changes):
    log = changed(inspect_log(), "eval.created", f"2026-01-02T03:04:0{second}+00:00") | {"status": status}
    log["eval"] |= changes
    write_log(log, "eval", f"made/{name}")


@pytest.mark.parametrize(
    ("second", "status", "changes"),
    [
        (6, "success", {}),
        (6, "error", {}),
        (4, "success", {}),
        (5, "success", {}),
        (6, "success", {"task_id": "another"}),
        (6, "success", {"model": "mockllm/other"}),
        (6, "success", {"config": {"epochs": 1, "limit": 4}}),
        (6, "success", {"model_roles": {"grader": {"model": "mockllm/other"}}}),
    ],
)
def test_only_a_later_success_at_the_same_task_supersedes_a_failed_attempt(prov, second, status, changes):
    attempt("first", 5, "error")
    attempt("retry", second, status, **changes)
    record(prov)
    if (second, status, changes) == (6, "success", {}):
        assert prov.faults("r") == {}
        assert [score["caveats"] for score in prov.verdict("r")["scores"]] == [
            ["retried after 1 failed attempt"]
        ]
    else:
        assert prov.faults("r") == {"log_is_finished": "failed"}


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_retry_that_may_have_drawn_other_samples_supersedes_nothing(prov, shuffle):
    config = {"epochs": 1, "limit": 4, "sample_shuffle": shuffle}
    attempt("first", 5, "error", config=config)
    attempt("retry", 6, "success", config=config)
    record(prov)
    assert prov.faults("r") == ({"log_is_finished": "failed"} if shuffle else {})


@pytest.mark.parametrize("left", ["{}.sha256", "{}.part", "._{}"])
@pytest.mark.parametrize("hour", [2, 4])
def test_only_a_later_log_excuses_a_failed_one_that_is_gone(prov, hour, left):
    held, gone = (f"2026-01-02T0{h}-00-00+00-00_task_syntheticTask" for h in (3, hour))
    write_log(inspect_log(), "eval", f"made/{held}")
    write(f"made/{left.format(f'{gone}.eval')}", "synthetic")
    index = {f"{gone}.eval": {"eval": {"task_id": "syntheticTask"}, "status": "error"}}
    write("made/logs.json", b"\xef\xbb\xbf" + json.dumps(index).encode())
    record(prov)
    assert prov.faults("r") == ({"logs_qualify": "failed"} if hour > 3 else {})
    if not left.startswith("._"):
        assert ("no such log is there" in prov("ingest", "made").stderr) == (hour > 3)


@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.parametrize("planned", [["syntheticTask"], ["syntheticTask", "lost"]])
def test_every_task_of_an_eval_set_has_a_log(prov, planned, is_packed):
    attempt("log", 5, "success")
    write("made/eval-set.json", {"eval_set_id": "set", "tasks": [{"name": t, "task_id": t} for t in planned]})
    prov("ingest", "--run", "r", f"logs={shutil.make_archive('a', 'gztar', 'made') if is_packed else 'made'}")
    refusals = [c["detail"].rpartition("/")[2] for c in prov.verdict("r")["checks"] if not c["passed"]]
    assert refusals == ["eval-set.json names lost, and the run holds no log of that"] * ("lost" in planned)


def test_a_log_of_an_eval_set_may_be_withheld(prov):
    attempt("log", 5, "success")
    write("made/eval-set.json", {"eval_set_id": "set", "tasks": [{"name": "a", "task_id": "syntheticTask"}]})
    prov("ingest", "--run", "r", "logs=made")
    create(prov, "r", "--withhold", sha(Path("made/log.eval")))
    assert verified(prov, "--trust-withheld")["qualified"]


@pytest.mark.parametrize("rows", ["of the other results", "of another metric", "of no results"])
def test_renamed_samples_are_not_paired_with_another_tasks_results(prov, rows):
    mine, other = LmEval(), LmEval(["other"], marks=(1.0, 0.0))
    files = [f"first={write('a.json', mine.results)}"]
    if rows == "of the other results":
        files.append(f"second={write('b.json', other.results)}")
    text = "".join(json.dumps(row) + "\n" for row in other.rows["other"])
    write("rows.jsonl", text.replace("exact_match", "bleu") if rows == "of another metric" else text)
    prov("ingest", "--run", "r", *files, "transcript=rows.jsonl")
    verdict = prov.verdict("r")
    assert verdict["qualified"] == (rows != "of no results")
    assert verdict["qualified"] or "task_hashes_equal_recount" in prov.faults("r")
    assert any(score["confirmed"] for score in verdict["scores"]) == (rows == "of the other results")


@pytest.mark.parametrize(
    ("emptied", "faults"), [(2, set()), (0, {"no_instance_is_altered", "scores_equal_recount"})]
)
def test_an_old_swe_bench_tries_an_empty_patch_and_cannot_resolve_with_it(prov, emptied, faults):
    swe_bench_evaluation()
    report = json.loads(Path(SWE_REPORT).read_text())
    kept = {key: value for key, value in report.items() if not key.startswith(("sub", "emp", "inc"))}
    write(SWE_REPORT, kept | {"unstopped_instances": 0})
    rows = [json.loads(line) for line in Path(SWE_PREDICTIONS).read_text().splitlines()[:3]]
    rows[emptied]["model_patch"] = ""
    for patch in Path("swe").rglob(f"{rows[emptied]['instance_id']}/patch.diff"):
        patch.write_text("")
    write(SWE_PREDICTIONS, "".join(json.dumps(row) + "\n" for row in rows))
    prov("ingest", "--run", "r", "results=swe")
    assert prov.faults("r").keys() == faults


@pytest.mark.parametrize("has_its_own_results", [False, True])
def test_renamed_results_find_their_samples_in_another_folder(prov, has_its_own_results):
    evaluation = LmEval()
    dated = evaluation.write("samples")
    for scores in evaluation.results["results"].values():
        scores.update({key: 0.99 for key in scores if key.startswith("exact_match,")})
    if not has_its_own_results:
        dated.unlink()
    prov("ingest", "--run", "r", f"result={write('results.json', evaluation.results)}", "samples=samples")
    assert prov.faults("r") == ({} if has_its_own_results else {"scores_equal_recount": "failed"})


@pytest.mark.parametrize(
    "bound", ["logs/run_evaluation", "logs/run_evaluation/r1", "logs/run_evaluation/r1/m"]
)
def test_an_evaluation_that_tested_nothing_is_refused_from_any_of_its_folders(prov, bound):
    write("logs/run_evaluation/r1/m/a__b-1/run_instance.log", 'File "swebench/harness/docker_build.py"')
    write("other/m/pr-1/run_instance.log", "Another harness's")
    prov("ingest", "--run", "other", "logs=other")
    assert prov.faults("other") == {}
    prov("ingest", "--run", "r", f"logs={bound}")
    assert "no instance's tests were run" in check(prov.verdict("r"), "logs_qualify")["detail"]


@pytest.mark.parametrize("other", ["none", "transcript", "manifest"])
@pytest.mark.parametrize("role", ["model", "weights"])
def test_a_log_is_no_model_whatever_else_it_is_bound_as(prov, role, other):
    log = write_log(inspect_log(), "json", "log")
    if other == "manifest":
        prov("ingest", log, "--id", "r")
    prov("ingest", "--run", "r", f"{role}={log}", *[f"transcript={log}"] * (other == "transcript"))
    failed = [check["detail"] for check in prov.verdict("r")["checks"] if not check["passed"]]
    assert failed == [f"{role} is a harness's log, not a model"]


@pytest.mark.parametrize(("make", "score", "rule"), LOGS)
@pytest.mark.parametrize("is_false", [False, True])
def test_a_recorded_log_meets_its_harnesss_policy_with_no_second_command(prov, make, score, rule, is_false):
    make(is_false)
    record(prov)
    name = {inspect_eval: "inspect", inspect_json: "inspect"}.get(make, make.__name__.replace("_", "-"))
    policy = write("p.toml", f'name = "p"\nextends = "{name}"\nrequire = ["spec"]')
    assert (faults := prov.faults("r", "--policy", name)) == prov.faults("r")
    assert rule in faults if is_false else not faults
    assert "required_roles" in prov.faults("r", "--policy", policy)
    assert "required_roles" in prov.faults("r", "--policy", "helm" if name != "helm" else "inspect")


def test_a_later_log_that_is_no_output_says_so(prov):
    prov("run", "r", "--output", "result=out.txt", "--", "touch", "out.txt")
    log = changed(inspect_log(), "eval.created", "2999-01-01T00:00:00+00:00")
    prov("ingest", "--run", "r", f"logs={write_log(log, 'eval')}")
    verdict = prov.verdict("r")
    assert verdict["qualified"]
    assert "its log is not among the outputs of the recorded command" in headline(verdict)["caveats"]


def test_the_results_of_lmms_eval_are_named_and_not_judged(prov):
    logs = LmEval()
    logs.results["configs"]["quiz"]["doc_to_visual"] = "image"
    write("made/1_results.json", logs.results)
    record(prov)
    verdict = prov.verdict("r")
    assert verdict["qualified"] and not verdict["scores"]
    assert any("not judged, since it is of lmms-eval" in note for note in verdict["notes"])


def test_a_log_of_lm_eval_is_judged_though_it_has_a_key_of_lmms_eval(prov):
    log = LmEval(filters=("strict",))
    log.results["configs"]["quiz"]["doc_to_visual"] = "image"
    log.results["results"]["quiz"]["exact_match,strict"] = 0.99
    log.write("made")
    record(prov)
    assert prov.verdict("r")["unmet"] == ["scores_equal_recount: failed"]


@pytest.mark.parametrize("sort_keys", [False, True])
def test_a_list_of_logs_is_refused_if_one_failed(prov, sort_keys):
    for run, log in (("honest", inspect_log()), ("failed", FAILED)):
        listed = write(f"{run}.json", json.dumps([inspect_log(), log], sort_keys=sort_keys))
        prov("ingest", "--run", run, f"results={listed}")
    assert prov.verdict("honest")["qualified"]
    assert "holds a failed or unfinished log" in check(prov.verdict("failed"), "logs_qualify")["detail"]


@pytest.mark.parametrize("before", ["Loading model...\n", "done      "])
def test_a_log_after_other_text_is_named_or_refuses_the_run_if_it_failed(prov, before):
    for run, log in (("honest", inspect_log()), ("failed", FAILED)):
        prov("ingest", "--run", run, f"results={write(f'{run}.json', before + json.dumps(log, indent=2))}")
    assert any("cannot be read as one" in note for note in notes(prov.verdict("honest")))
    assert check(prov.verdict("failed"), "logs_qualify")["detail"].endswith("log, after other text")


def test_a_retry_that_declares_the_run_supersedes_its_failed_attempt(prov):
    attempt("first", 5, "error")
    attempt("retry", 6, "success")
    record(prov)
    prov("ingest", *Path("out").glob("retry*"), "--id", "r")
    verdict = prov.verdict("r")
    assert verdict["qualified"] and headline(verdict)["caveats"] == ["retried after 1 failed attempt"]


def test_what_a_manifest_calls_its_results_is_no_fixture(prov):
    files = {"results": write_log(FAILED, "json", "tests/log"), "harness": write("src/a.py", "pass")}
    listed = [
        {"role": role, "path": str(path.resolve().relative_to(Path.cwd())), "sha256": sha(path)}
        for role, path in files.items()
    ]
    prov("ingest", write("manifest.json", {"run_id": "r", "files": listed}))
    assert "log_is_finished" in prov.faults("r")


@pytest.mark.parametrize("holder", ["archive", "folder"])
def test_a_password_in_any_log_that_is_judged_stops_a_release(prov, holder):
    login = "http://user:Xq7rT2vLm9@127.0.0.1:9/v1"
    if holder == "archive":
        log = json.dumps(changed(inspect_log(), "eval.model_base_url", login))
        write("made/log.json.gz", gzip.compress(log.encode()))
    else:
        edit(f"{harbor_job('made/job')}/config.json", "api_base", login)
    record(prov)
    prov("keygen", "k")
    command = "release", "create", "v1", "r", "--key", "k.key", "-o", "v1"
    assert "with --withhold out" in prov(*command, code=1).stderr
    prov(*command, "--withhold", "out")


def test_an_output_that_an_amendment_replaced_is_named_wherever_the_score_goes(prov):
    write("made/result.txt", "0.5")
    record(prov, "--claim", "score=0.5")
    assert not prov.json("table")["rows"][0]["caveats"]
    prov("ingest", "--run", "r", f"out={write('better.txt', '1')}", "--amend", "r", "--reason", "better")
    said = "amended after the recorded command, so not what it read or wrote: out"
    assert said in prov.verdict("r")["notes"] and said in prov.json("table")["rows"][0]["caveats"]
    release(prov)
    assert said in prov.json("release", "verify", "v1", "--key", "k.pub")["runs"][0]["notes"]


def test_an_older_log_may_be_bound_as_a_baseline_and_gives_no_score(prov):
    prov("run", "r", "--output", "result=out.txt", "--", "touch", "out.txt")
    prov("ingest", "--run", "r", f"baseline={write_log(inspect_log(), 'eval')}")
    prov("ingest", "--run", "r", f"transcript={write('t.txt', 'Synthetic talk')}")
    verdict = prov.verdict("r")
    assert verdict["qualified"] and not verdict["scores"]


def test_a_recorded_log_may_be_withheld_or_damaged_under_its_harnesss_policy(prov):
    inspect_eval(False)
    prov("policy", "use", "inspect", "--group", "g")
    record(prov, "--group", "g")
    create(prov, "r", "--withhold", "out")
    assert verified(prov, "--trust-withheld")["runs"][0]["rests_on_word"] == ["out", "logs_qualify"]
    prov.damage(sha(Path("out/deep/any.name")))
    assert prov.faults("r") == {"out": "corrupt"}


@pytest.mark.parametrize(
    ("expect", "faults"),
    [
        ("claims.epochs > 0", {}),
        ("claims.epochs > 9", {"added": "failed"}),
        ("!has(claims.seed)", {"required_roles": "failed"}),
        ("bindings.all(role, role != 'out')", {"required_roles": "failed"}),
    ],
)
def test_a_recorded_log_meets_added_rules_that_read_nothing_of_the_run_itself(prov, expect, faults):
    inspect_eval(False)
    record(prov, "--claim", "seed=1")
    added = f'[[rule]]\nname = "added"\nexpect = "{expect}"\n'
    added += '[[score]]\nname = "rounds"\nvalue = "claims.epochs"'
    prov("policy", "use", write("p.toml", f'name = "p"\nextends = "inspect"\n{added}'), "--group", "g")
    prov("ingest", "--run", "r", "--group", "g")
    assert prov.faults("r") == faults
    assert faults or "rounds" in [score["name"] for score in prov.verdict("r")["scores"]]


def test_a_run_with_no_log_is_only_told_to_declare_one(prov):
    prov("ingest", "--run", "r", f"spec={write('spec.txt', 'synthetic')}")
    (failure,) = (c for c in prov.verdict("r", "--policy", "inspect")["checks"] if not c["blocked"])
    assert (failure["name"], failure["mend"].endswith("ingest LOG --id r")) == ("required_roles", True)


@pytest.mark.parametrize("limit", [None, 4])
def test_a_policys_own_rules_hold_for_every_log_of_its_harness(prov, limit):
    first, second = LmEval(), LmEval(["other"])
    second.results["config"]["limit"] = limit
    prov("ingest", first.write(), "--id", "r")
    second.write("more")
    prov("ingest", "--run", "r", "logs=more", f"model={write('m.dat', noise(99))}", "--claim", "seed=1")
    rules = {
        "no_limit": "claims.config.?limit.orValue(null) == null && size(bindings) > 0",
        "has_weights": "bindings.model.size > 0",
        "is_seeded": "claims.seed == 1",
    }
    text = "".join(f'[[rule]]\nname = "{name}"\nexpect = "{expect}"\n' for name, expect in rules.items())
    text += '[[rule]]\nname = "rows"\neach = "samples_*"\nexpect = "record.doc_id >= 0"'
    policy = write("p.toml", f'name = "p"\nextends = "lm-eval"\n{text}')
    assert prov.faults("r", "--policy", policy) == ({"no_limit": "failed"} if limit else {})
    (note,) = (
        note for note in prov.verdict("r", "--policy", policy)["notes"] if "applied to the run" in note
    )
    assert note.endswith(".json: has_weights, is_seeded")


def test_a_sound_log_does_not_stand_in_for_the_role_that_a_policy_reads_or_itself_requires(prov):
    inspect_eval(False)
    record(prov)
    policy = write("p.toml", 'name = "p"\nextends = "inspect"\nrequire = ["transcript"]')
    assert prov.faults("r", "--policy", policy) == {"required_roles": "failed"}
    prov("ingest", "--run", "r", f"transcript={write('t.json', {'hello': 1, 'to': 'you'})}")
    assert "is_inspect_log" in prov.faults("r", "--policy", "inspect")


def test_a_signers_word_does_not_make_withheld_outputs_the_log_that_a_reader_asks_for(prov):
    prov("run", "r", "--output", "out=out.txt", "--", "sh", "-c", "echo synthetic > out.txt")
    create(prov, "r", "--withhold", "out")
    assert not verified(prov, "--trust-withheld", "--policy", "harbor", code=1)["qualified"]


def test_a_further_log_needs_what_a_rule_asks_of_the_first(prov):
    prov("ingest", LmEval(filters=["none"], template="{{ messages }}").write(), "--id", "r")
    LmEval(filters=["none"], marks=(0.0, 0.0)).write("more")
    prov("ingest", "--run", "r", "logs=more")
    assert prov.faults("r") == {}
    rule = '[[rule]]\nname = "chat"\nexpect = "bindings.template.expected != null"'
    policy = write("p.toml", f'name = "p"\nextends = "lm-eval"\n{rule}')
    assert prov.faults("r", "--policy", policy) == {"chat": "failed"}


def test_a_bare_score_is_shown_beside_the_count_and_a_mean_must_fit_it(prov):
    inspect_eval(False)
    record(prov, "--claim", "score=0.9")
    assert prov.verdict("r")["scores"][0]["caveats"] == ["the samples give match/accuracy 0.625"]
    prov("ingest", "--run", "r", "--claim", "mean_accuracy=0.9")
    assert prov.faults("r") == {"claims_equal_recount": "failed"}


def test_a_metric_may_itself_be_named_as_a_mean(prov):
    logs = LmEval(filters=["none"])
    for file in logs.write().parent.iterdir():
        file.write_text(file.read_text().replace("exact_match", "mean_acc"))
    prov("ingest", "--run", "r", "logs=out", "--claim", "mean_acc=0.99")
    assert prov.faults("r") == {"claims_equal_recount": "failed"}


def test_a_list_with_a_version_and_a_status_of_its_own_is_no_log(prov):
    episodes = json.dumps({"episodes": [{"version": 1, "status": "error", "score": 0}]}, indent=2)
    prov("ingest", "--run", "r", f"results={write('episodes.json', episodes)}")
    assert prov.faults("r") == {}


def test_a_summary_that_only_resembles_a_log_does_not_excuse_the_log_in_the_harness(prov):
    write("harness/task.py", "pass")
    write_log(FAILED, "eval", "harness/logs/log")
    summary = write("summary.json", {"results": LmEval().results["results"]})
    prov("ingest", "--run", "r", "harness=harness", f"result={summary}")
    assert "log_is_finished" in prov.faults("r")


@pytest.mark.parametrize("role", ["job", "jobs"])
def test_the_result_of_a_harbor_job_may_be_bound_a_second_time(prov, role):
    harbor_job("jobs/first")
    folder = "jobs" if role == "jobs" else "jobs/first"
    prov("ingest", "--run", "r", f"{role}={folder}", "result=jobs/first/result.json")
    verdict = prov.verdict("r")
    assert verdict["qualified"] and headline(verdict)["confirmed"]


def test_a_claim_is_held_to_a_metric_that_is_followed_by_its_split(prov):
    helm(False)
    record(prov, "--claim", "exact_match=0.9")
    assert prov.faults("r") == {"claims_equal_recount": "failed"}


def test_the_fix_for_a_lost_output_names_its_whole_path(prov):
    write("made/out.txt", "synthetic")
    Path("runs").mkdir()
    prov("run", "r", "--output", "out=runs/out.txt", "--", "cp", "made/out.txt", "runs")
    prov.damage(sha(b"synthetic"))
    assert prov.verdict("r")["bindings"][0]["mend"].endswith(" --raw runs/out.txt")


def test_a_rule_that_reads_both_a_log_and_the_run_cannot_pass_over_a_further_log(prov):
    prov("ingest", LmEval().write(), "--id", "r")
    prov("ingest", "--run", "r", "--claim", "seed=1")
    rule = '[[rule]]\nname = "one"\nexpect = "claims.task == \'quiz\' && claims.seed == 1"'
    policy = write("p.toml", f'name = "p"\nextends = "lm-eval"\n{rule}')
    assert prov.faults("r", "--policy", policy) == {}
    prov("ingest", "--run", "r", f"logs={LmEval(['other']).write('more').parent}")
    assert prov.faults("r", "--policy", policy) == {"one": "failed"}
    write(policy, policy.read_text().replace("== 'quiz'", "in ['quiz', 'other']"))
    assert prov.faults("r", "--policy", policy) == {}


def test_an_output_with_the_role_that_the_policy_reads_may_be_a_part_of_the_log(prov):
    swe_bench(False)
    report = Path(SWE_REPORT).name
    outputs = "--output", "evaluation=logs", "--output", f"report={report}"
    given = "--input", f"predictions=made/{SWE_PREDICTIONS.removeprefix('swe/')}"
    prov("run", "r", *given, *outputs, "--", "cp", "-r", "made/logs", f"made/{report}", ".")
    assert prov.faults("r", "--policy", "swe-bench") == prov.faults("r") == {}


def test_a_lone_report_of_nothing_but_errors_refuses_the_run(prov):
    swe_bench_evaluation()
    report = json.loads(Path(SWE_REPORT).read_text())
    for run, changes in (("some", {}), ("all", {"completed_ids": [], "error_ids": report["submitted_ids"]})):
        prov("ingest", "--run", run, f"report={write(f'{run}.json', report | changes)}")
    assert (prov.faults("some"), prov.faults("all")) == ({}, {"logs_qualify": "failed"})


@pytest.mark.parametrize(
    ("stated", "written", "qualifies"),
    [((0, 1), (0, 1), True), ((2, 0), (2, 0), True), ((0, 0), (0, 0), False), ((1, 1), (1, 0), False)],
)
def test_a_harbor_trial_in_steps_has_the_last_or_the_mean_of_their_rewards(prov, stated, written, qualifies):
    harbor_job("made")
    trial = next(path for path in Path("made").glob("*/verifier/reward.txt") if path.read_text() == "1\n")
    trial.unlink()
    steps = [
        {"step_name": f"s{n}", "verifier_result": {"rewards": {"reward": r}}} for n, r in enumerate(stated)
    ]
    edit(trial.parents[1] / "result.json", "step_results", steps)
    for number, reward in enumerate(written):
        write(trial.parents[1] / f"steps/s{number}/verifier/reward.txt", str(reward))
    record(prov)
    verdict = prov.verdict("r")
    assert verdict["qualified"] == qualifies
    assert not any("own file" in caveat for caveat in headline(verdict)["caveats"])


def test_a_baseline_gives_no_score_beside_a_harnesss_own_summary(prov):
    summary = write("results.json", LmEval().results)
    prov("ingest", "--run", "r", f"summary={summary}", f"baseline={write_log(inspect_log(), 'eval')}")
    assert prov.verdict("r")["scores"] == []


def test_a_harbor_job_inside_another_is_judged_as_a_job(prov):
    harbor_job("made")
    harbor_job("made/second", leaves_out=False)
    shutil.rmtree("made/second/fail__a")
    record(prov)
    assert check(prov.verdict("r"), "no_trial_is_missing")["detail"].startswith("out/second: ")


def test_a_log_in_the_second_of_two_joined_tars_is_judged(prov):
    tars = (
        tar_bytes({f"{n}.json": json.dumps(log).encode()}) for n, log in enumerate((inspect_log(), FAILED))
    )
    write("made/all.tgz", b"".join(map(gzip.compress, tars)))
    record(prov)
    assert "log_is_finished" in prov.faults("r")


def test_a_failed_log_inside_other_json_refuses_the_run(prov):
    prov("ingest", "--run", "r", f"results={write('set.json', json.dumps([False, [FAILED]]))}")
    assert prov.faults("r") == {"logs_qualify": "failed"}


def test_samples_that_are_named_after_another_attempt_confirm_nothing(prov):
    samples = next(LmEval().write("made").parent.glob("samples_*"))
    other = samples.rename(samples.name.replace(TIME[:4], "1999"))
    record(prov)
    prov("ingest", "--run", "r", f"samples_quiz={other}")
    verdict = prov.verdict("r")
    assert not verdict["qualified"] and not any(score["confirmed"] for score in verdict["scores"])


def test_one_file_of_samples_does_not_serve_two_results(prov):
    for model in ("a", "b"):
        log = LmEval()
        log.results["model_name"] = model
        samples = next(log.write(f"made/{model}").parent.glob("samples_*")).replace("rows.jsonl")
    record(prov)
    prov("ingest", "--run", "r", f"samples_quiz={samples}")
    assert prov.faults("r") == {"samples_are_bound": "failed"}


def test_results_are_held_to_the_samples_that_were_bound_with_them_under_any_name(prov):
    log = LmEval(filters=("strict",))
    log.results["results"]["quiz"]["exact_match,strict"] = 0.99
    results = log.write("made")
    samples = next(results.parent.glob("samples_*"))
    other = samples.rename(samples.name.replace(TIME[:4], "1999"))
    prov("ingest", "--run", "r", f"results={results}", f"samples_quiz={other}")
    assert prov.faults("r") == {"scores_equal_recount": "failed"}
