import pytest
from artifact_files import jsonl_bytes
from lookalikes import Clankdar
from support import faults_of, write

RUN = "lab/b"


@pytest.fixture
def archive():
    return Clankdar()


def verify(prov, archive):
    prov("ingest", archive.write(), "--repo", "source=clankdar")
    return {run["id"].removeprefix("arch/"): run for run in prov.json("verify", "arch", code=1)["runs"]}


def test_four_runs_qualify_and_the_dirty_one_does_not(prov, archive):
    runs = verify(prov, archive)
    assert {model: faults_of(run) for model, run in runs.items() if not run["qualified"]} == {
        "other/dirty": {"source": "dirty"}
    }
    assert len(runs) == 5
    assert runs[RUN]["figures"] == {
        "passed": 2,
        "passed_before_rescoring": 2,
        "answered": 3,
        "errors": 1,
        "strict": 2 / 3,
    }
    assert any('the model is only a name, "lab/b"' in note for note in runs[RUN]["notes"])


def test_rescoring_and_a_missing_git_are_allowed(prov, archive):
    archive.entries[RUN]["rescored"]["gainedPasses"] = 1
    archive.entries[RUN]["all"] |= {"passed": 3, "strict": 1}
    archive.transcripts[RUN][0]["source"] = archive.manifest["protocol"][1]["source"] = {
        "revision": None,
        "dirty": None,
    }
    assert verify(prov, archive)[RUN]["qualified"]


def set_in(part, **values):
    return lambda archive: part(archive).update(values)


def header(archive):
    return archive.transcripts[RUN][0]


def row(archive):
    return archive.transcripts[RUN][2]


def summary(archive):
    return archive.transcripts[RUN][-1]


def reported(archive):
    return archive.entries[RUN]["all"]


def drop_a_failure(archive):
    del archive.transcripts[RUN][2]
    header(archive)["instances"] = 3
    summary(archive).update(total=3, attempted=2)
    reported(archive).update(total=3, n=2, strict=1)


def gain_more_than_was_failed(archive):
    archive.entries[RUN]["rescored"]["gainedPasses"] = 2
    reported(archive).update(passed=4, strict=4 / 3)


def let_off_a_seed(archive):
    archive.manifest["protocol"][1]["seeds"] = [1]
    header(archive).update(seeds=[1], instances=2)
    archive.transcripts[RUN][:] = [record for record in archive.transcripts[RUN] if record.get("seed") != 2]
    summary(archive).update(total=2, attempted=2, errors=0)
    reported(archive).update(total=2, n=2, errors=0, strict=1)


def gain_half_a_pass(archive):
    archive.entries[RUN]["rescored"]["gainedPasses"] = 0.5
    reported(archive).update(passed=2.5, strict=2.5 / 3)


def everywhere(**values):
    return lambda archive: [record.update(values) for record in archive.transcripts[RUN]]


HEADER, ROWS = "header_agrees_with_manifest", "one_result_per_cell_and_seed"


@pytest.mark.parametrize(
    ("spoil", "rule"),
    [
        (everywhere(adapter="lab/a"), HEADER),
        (everywhere(suiteHash="0" * 64), HEADER),
        (set_in(header, suiteVersion="s2"), HEADER),
        (set_in(header, scorerVersion="c2"), HEADER),
        (set_in(header, seeds=[2, 1]), HEADER),
        (set_in(header, cells=["sort:t2", "sum:t1"]), HEADER),
        (set_in(header, config={"temperature": 1}), HEADER),
        (set_in(header, source={"revision": "a" * 40, "dirty": False}), "source_agrees_with_manifest"),
        (
            lambda a: header(a).update(source={"revision": a.revision, "dirty": True}),
            "source_agrees_with_manifest",
        ),
        (let_off_a_seed, HEADER),
        (drop_a_failure, ROWS),
        (set_in(row, seed=1), ROWS),
        (set_in(row, seed=9), ROWS),
        (set_in(row, runId="another"), "rows_belong_to_this_run"),
        (set_in(summary, passed=3), "summary_equals_recount"),
        (set_in(summary, errors=0), "summary_equals_recount"),
        (lambda archive: archive.transcripts[RUN].pop(), "summary_equals_recount"),
        (lambda archive: setattr(archive, "unnamed_by_report", RUN), "report_names_this_transcript"),
        (set_in(reported, passed=3), "report_equals_recount"),
        (set_in(reported, n=4), "report_equals_recount"),
        (gain_more_than_was_failed, "report_equals_recount"),
        (gain_half_a_pass, "report_equals_recount"),
        (set_in(reported, strict=0.67), "score_equals_recount"),
    ],
)
def test_one_fault_refuses_its_own_model_only(prov, archive, spoil, rule):
    spoil(archive)
    runs = verify(prov, archive)
    assert {name for name, status in faults_of(runs[RUN]).items() if status == "failed"} == {rule}
    assert [model for model, run in runs.items() if not run["qualified"]] == [RUN, "other/dirty"]


def test_a_model_whose_entry_in_the_report_is_unusable_is_refused_alone(prov, archive):
    archive.entries[RUN] = None
    runs = verify(prov, archive)
    assert faults_of(runs[RUN]) == {"report_equals_recount": "failed", "score_equals_recount": "failed"}
    assert runs["lab/a"]["qualified"]


def test_a_later_command_cannot_capture_an_earlier_runs_changes(prov, archive):
    verify(prov, archive)
    prov("run", "arch/other/dirty", "--commit", "source=clankdar", "--", "true")
    assert prov.faults("arch/other/dirty") == {"source": "dirty"}


def test_a_sibling_archive_is_a_generic_manifest(prov, archive):
    archive.manifest["protocol"] = archive.manifest["protocol"][0]
    prov("ingest", archive.write(), "--repo", "source=clankdar", "--as-claim", "suiteHash")
    verdict = prov.verdict("arch")
    assert (verdict["qualified"], verdict["policy"], len(verdict["bindings"])) == (True, "default", 7)
    assert "not bound, and kept as a claim: suiteHash" in verdict["notes"]


@pytest.mark.parametrize(
    ("damage", "faults"),
    [
        (lambda archive: None, {}),
        (lambda archive: archive.transcripts[RUN].pop(), {"log_is_finished": "failed"}),
        (lambda archive: archive.transcripts[RUN][-1].update(passed=3), {"scores_equal_recount": "failed"}),
        (lambda archive: archive.entries[RUN]["all"].update(strict=0.99), {"scores_equal_recount": "failed"}),
        (
            lambda archive: archive.transcripts[RUN][1].update(runId="other"),
            {"scores_equal_recount": "failed"},
        ),
    ],
    ids=["honest", "cut", "false summary", "false report", "foreign row"],
)
def test_an_archive_among_a_runs_files_is_judged(prov, archive, damage, faults):
    damage(archive)
    prov("ingest", "--run", "r", f"results={archive.write().parent}")
    assert prov.faults("r") == faults
    if not faults:
        assert [(s["value"], s["confirmed"]) for s in prov.verdict("r")["scores"]] == [(2 / 3, True)] * 5


@pytest.mark.parametrize(("strict", "faults"), [(1 / 3, {}), (0.99, {"scores_equal_recount": "failed"})])
def test_rescoring_explains_only_the_passes_that_it_names(prov, archive, strict, faults):
    archive.entries[RUN]["rescored"]["lostPasses"] = 1
    archive.entries[RUN]["all"] |= {"passed": 1, "strict": strict}
    prov("ingest", "--run", "r", f"results={archive.write().parent}")
    assert prov.faults("r") == faults


def test_answers_that_were_cut_are_a_caveat(prov, archive):
    archive.transcripts[RUN][2]["truncated"] = True
    prov("ingest", "--run", "r", f"transcript={write('t.jsonl', jsonl_bytes(archive.transcripts[RUN]))}")
    assert "1 of 4 answers were cut at the token limit" in prov.verdict("r")["scores"][0]["caveats"]


def test_a_transcript_alone_is_recounted(prov, archive):
    prov("ingest", "--run", "r", f"transcript={write('t.jsonl', jsonl_bytes(archive.transcripts[RUN]))}")
    (score,) = prov.verdict("r")["scores"]
    assert (score["value"], score["confirmed"], score["by"]) == (2 / 3, True, "transcript")


def test_a_renamed_transcript_is_held_to_the_report_that_has_its_digest(prov, archive):
    archive.entries[RUN]["all"].update(strict=0.99)
    folder = archive.write().parent
    for number, transcript in enumerate(sorted(folder.glob("*.jsonl*"))):
        transcript.rename(folder / f"{number}{''.join(transcript.suffixes)}")
    prov("ingest", "--run", "r", f"results={folder}")
    assert prov.faults("r") == {"scores_equal_recount": "failed"}


def test_a_further_transcript_of_an_archives_run_is_judged(prov, archive):
    assert verify(prov, archive)[RUN]["qualified"]
    write("more/crashed.jsonl", jsonl_bytes(archive.transcripts[RUN][:-1]))
    run_id = next(run["id"] for run in prov.json("runs")["runs"] if run["id"].endswith(RUN))
    prov("ingest", "--run", run_id, "results=more")
    assert "log_is_finished" in prov.faults(run_id)
