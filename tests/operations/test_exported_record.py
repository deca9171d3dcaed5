"""The record that `prov export` writes must never declare a run with a better verdict."""

import json
import shutil
from pathlib import Path

import pytest
from harness_folders import harbor_job
from support import Prov, check, sha, write


@pytest.mark.parametrize("name", ["prov-run.json", "manifest.json"])
def test_the_record_of_a_crashed_run_declares_nothing(prov, tmp_path, name):
    command = ("sh", "-c", "echo '{}' > out.jsonl; exit 1")
    prov("run", "r", "--output", "transcript=out.jsonl", "--", *command, code=1)
    prov("export", "r", "export")
    record = write(f"export/{name}", (tmp_path / "export/prov-run.json").read_bytes())
    other = Prov("other")
    assert "prov's own record of a run" in other.error("ingest", record)
    other("ingest", "--raw", record)
    assert other.marks() == {}


def test_a_crash_that_an_older_prov_kept_as_a_claim_refuses_the_run(prov):
    for run, faults in (("clean", "[]"), ("crashed", '["it was interrupted"]'), ("killed", "null")):
        claim = f'execution={{"watched": [], "faults": {faults}}}'
        prov("ingest", "--run", run, f"notes={write('notes.txt', 'Synthetic')}", "--claim", claim)
        assert prov.faults(run) == ({} if run == "clean" else {"command_succeeded": "failed"})


@pytest.mark.parametrize("code", [0, 1])
def test_the_logs_in_an_export_declare_a_run_only_if_its_command_succeeded(prov, code):
    command = ("sh", "-c", f"cp -r {harbor_job()} out; exit {code}")
    prov("run", "r", "--output", "jobs=out", "--", *command, code=code)
    prov("export", "r", "export")
    other = Prov("other")
    if code:
        assert "the export of a run whose command failed" in other.error("ingest", "export")
    else:
        ingested = other.json("ingest", "export")
        assert len(ingested["runs"]) == 1 and "export is an export." in ingested["warnings"][0]
    for run, path in (("part", "export/jobs"), ("file", "export/jobs/job.log")):
        write("export/jobs/job.log", "Synthetic")
        said = other("ingest", "--run", run, f"out={path}", code=2 * code).stderr
        assert ("is from the export of r, a run whose command failed" in said) == bool(code)
        assert ("export is an export." in said) != bool(code)
    listed = write("SHA256SUMS", f"{sha(b'Synthetic')}  export/jobs/job.log\n")
    assert ("is from the export of r" in other("ingest", listed, code=2 * code).stderr) == bool(code)


@pytest.fixture
def crashed_export(prov):
    write("code/play.py", "print()")
    command = ("sh", "-c", "echo weights > model.dat; echo 0.9 > score.txt; exit 1")
    outputs = "--output", "model=model.dat", "--output", "result=score.txt"
    prov("run", "r", "--input", "harness=code", *outputs, "--", *command, code=1)
    return prov.json("export", "r", "around/export")["files"]


def test_only_the_model_and_the_inputs_of_a_crashed_command_are_bound_again(prov, crashed_export):
    model, harness, result = (
        Path("around/export", crashed_export[r]) for r in ("model", "harness", "result")
    )
    prov("ingest", "--run", "next", f"model={model}", f"harness={harness}", f"script={harness}/play.py")
    assert (
        "model: it was taken from the export of r, a run whose command failed"
        in prov("verify", "next").stdout
    )
    for path in (result, "around/export", "around/export/prov-run.json"):
        assert "a run whose command failed" in prov.error("ingest", "--run", "z", f"result={path}")


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_crashed_commands_export_refuses_the_run_that_holds_it(prov, crashed_export, is_packed):
    prov(
        "ingest",
        "--run",
        "z",
        f"results={shutil.make_archive('a', 'gztar', 'around') if is_packed else 'around'}",
    )
    assert "the command which wrote these files failed" in check(prov.verdict("z"), "logs_qualify")["detail"]


@pytest.mark.parametrize("name", ["prov-run.json", "run.json"])
@pytest.mark.parametrize("dropped", ["nothing", "id", "claims", "manifests", "execution"])
def test_a_record_that_was_renamed_or_edited_still_stops_its_run(prov, name, dropped):
    prov("run", "r", "--output", "jobs=out", "--", "sh", "-c", f"cp -r {harbor_job()} out; exit 1", code=1)
    prov("export", "r", "around/export")
    record = json.loads((written := Path("around/export/prov-run.json")).read_text())
    written.unlink()
    record.pop(dropped, None)
    write(written.with_name(name), json.dumps(record | {"note": "mine"}, sort_keys=True))
    other = Prov("other")
    assert "prov's own record of a run" in other.error("ingest", written.with_name(name))
    why = "record was altered" if dropped == "execution" else "command failed"
    assert f"the export of a run whose {why}" in other.error("ingest", "around/export/jobs")
    other("ingest", "--run", "z", "results=around")
    assert other.faults("z") == {"logs_qualify": "failed"}


def test_a_renamed_record_that_lies_apart_from_its_files_counts_only_if_it_is_bound(prov, crashed_export):
    harbor_job("later/job")
    shutil.copy("around/export/prov-run.json", "later/last-time.json")
    prov("ingest", "later/job", "--id", "declared")
    prov("ingest", "--run", "bound", "results=later")
    assert (prov.faults("declared"), prov.faults("bound")) == ({}, {"logs_qualify": "failed"})


def test_a_link_into_a_crashed_export_leads_to_no_better_verdict(prov, crashed_export):
    harbor_job("around/export/job")
    Path("link").symlink_to("around/export/job")
    for arguments in (["link"], ["--run", "again", "logs=link"]):
        assert "a run whose command failed" in prov.error("ingest", *arguments)


def test_what_show_prints_of_a_crashed_run_makes_no_folder_its_export(prov):
    prov("run", "t", "--output", "transcript=out.txt", "--", "sh", "-c", "echo a > out.txt; false", code=1)
    write("t.json", prov("show", "t", "--json").stdout)
    prov("ingest", "--run", "r", f"transcript={write('other/t.txt', 'synthetic')}")
    assert prov.faults("r") == {}


def test_a_list_may_name_the_model_that_a_failed_command_left(prov):
    command = "sh", "-c", "mkdir m; echo weights > m/w.dat; echo '{}' > m/notes.json; exit 1"
    prov("run", "r", "--output", "model=m", "--", *command, code=1)
    prov("export", "r", "export")
    listed = "".join(f"{sha(path)}  {path}\n" for path in Path("export/model").iterdir())
    assert "taken from the export of r" in Prov("other")("ingest", write("SHA256SUMS", listed)).stderr
    by_hand = "ingest", "--run", "b", "model_result=export/model/notes.json"
    assert "not bound as model_result" in Prov("other").error(*by_hand)
