import json
from pathlib import Path

import pytest
from harness_folders import edit, headline, helm_run, scores_of
from support import SAMPLES, needs_samples, write

ROWS = "helm/per_instance_stats.json"


def rows():
    return json.loads(Path(ROWS).read_text())


def test_stats_with_rows_are_confirmed_and_others_only_read(prov):
    prov("ingest", helm_run(trials=((1, 0, 0, 0), (1, 1, 0, 0))), "--id", "r")
    verdict = prov.verdict("r")
    assert verdict["qualified"]
    assert scores_of(verdict) == {
        "quiz/exact_match/test": (0.375, 4, 4, True),
        "quiz/perplexity/test": (1.5, None, 4, False),
    }
    assert headline(verdict)["caveats"] == ["limited to 4 instances over all splits", "the mean of 2 trials"]
    assert not headline(verdict)["whole"]


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        (lambda: edit("helm/stats.json", "0.mean", 0.99), "scores_equal_recount"),
        (lambda: edit("helm/stats.json", "0.mean", float("nan")), "scores_equal_recount"),
        (lambda: edit("helm/stats.json", "2.mean", 400), "no_instance_is_altered"),
        (lambda: edit(ROWS, "1.stats.0.mean", 1), "no_instance_is_altered"),
        (lambda: edit("helm/run_spec.json", "adapter_spec.model", "big"), "no_instance_is_altered"),
        (lambda: write(ROWS, rows()[:3]), "no_instance_is_missing"),
        (
            lambda: write(ROWS, [row | {"stats": row["stats"][1:]} for row in rows()]),
            "no_instance_is_missing",
        ),
        (lambda: Path(ROWS).unlink(), "no_instance_is_missing"),
        (lambda: write(ROWS, rows() * 2), "no_instance_is_extra"),
        (lambda: write(ROWS, [*rows(), rows()[0] | {"instance_id": "id9"}]), "no_instance_is_extra"),
        (lambda: edit("helm/scenario_state.json", "request_states.0.result", None), "run_is_finished"),
        (lambda: write(ROWS, Path(ROWS).read_text()[:99]), "files_are_readable"),
    ],
)
def test_a_missing_extra_or_altered_instance_is_refused(prov, change, rule):
    helm_run()
    change()
    prov("ingest", "helm", "--id", "r")
    assert rule in prov.faults("r")
    assert not headline(prov.verdict("r"))["confirmed"]


@needs_samples
def test_a_real_run(prov):
    prov("ingest", SAMPLES / "public/helm", "--id", "r")
    verdict = prov.verdict("r")
    assert verdict["qualified"]
    assert scores_of(verdict)["mmlu/exact_match/test"] == (pytest.approx(1 / 9), 9, 9, True)
    assert scores_of(verdict)["mmlu/exact_match/valid"] == (0, 1, 1, True)


@pytest.mark.parametrize("name", ["typos", "robustness"])
@pytest.mark.parametrize(("worst", "faults"), [(0.25, {}), (0.5, {"scores_equal_recount": "failed"})])
def test_a_worst_case_is_recounted(prov, name, worst, faults):
    folder = Path(helm_run(trials=((1, 1, 0, 0),)))
    state, rows, stats = (
        json.loads((folder / f"{file}.json").read_text())
        for file in ("scenario_state", "per_instance_stats", "stats")
    )
    typos = {"name": "typos", "robustness": True, "fairness": False, "computed_on": "perturbed"}
    plain = stats[0]["name"]
    for request, row, mark in zip(state["request_states"][:], rows[:], (1, 0, 1, 0), strict=True):
        state["request_states"].append(request | {"instance": request["instance"] | {"perturbation": typos}})
        stat = {"name": plain | {"perturbation": typos}, "count": 1, "sum": mark, "mean": mark}
        rows.append(row | {"perturbation": typos, "stats": [stat]})
    derived = plain | {"perturbation": typos | {"name": name, "computed_on": "worst"}}
    write(folder / "stats.json", [*stats, {"name": derived, "count": 1, "mean": worst}])
    write(folder / "scenario_state.json", state)
    write(folder / "per_instance_stats.json", rows)
    prov("ingest", folder, "--id", "r")
    assert prov.faults("r") == faults
    assert scores_of(prov.verdict("r"))[f"quiz/exact_match/test/{name}/worst"] == (worst, 4, None, not faults)


@pytest.mark.parametrize(("worst", "faults"), [(0.25, {}), (0.5, {"no_instance_is_altered": "failed"})])
def test_a_worst_case_is_checked_and_not_shown_where_nothing_was_perturbed(prov, worst, faults):
    path = Path(helm_run(), "stats.json")
    stats = json.loads(path.read_text())
    case = {"name": "robustness", "robustness": True, "fairness": False, "computed_on": "worst"}
    write(path, [*stats, {"name": stats[0]["name"] | {"perturbation": case}, "count": 1, "mean": worst}])
    prov("ingest", path.parent, "--id", "r")
    assert prov.faults("r") == faults
    assert not [name for name in scores_of(prov.verdict("r")) if "worst" in name]
