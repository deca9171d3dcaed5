"""Leaving a log out of a release does not make its scores look better."""

import json
from pathlib import Path

import pytest
from bundles import create, verified
from harness_folders import swe_bench_evaluation
from harness_logs import LmEval
from support import write

PARTIAL = "its publisher found it partial, from files that are left out"


def published(name):
    (row,) = (
        row for row in json.loads(Path("v1/data/scores.json").read_text())["rows"] if row["score"] == name
    )
    return row["whole"], PARTIAL in row["caveats"]


@pytest.mark.parametrize(
    "option", [("--withhold", "evaluation"), ("--external", "evaluation=https://example.org/e")]
)
def test_a_partial_score_stays_partial(prov, option):
    swe_bench_evaluation()
    prov("ingest", "swe", "--id", "r")
    create(prov, "r", *option)
    result = verified(prov, "--trust-withheld")
    (score,) = (score for score in result["runs"][0]["scores"] if score["name"] == "resolved")
    assert published("resolved") == (score["whole"], PARTIAL in score["caveats"]) == (False, True)
    assert not any("scores.json" in warning for warning in result["warnings"])


@pytest.mark.parametrize("size", [4, 100])
def test_a_claim_keeps_the_doubt_of_a_withheld_log(prov, size):
    logs = LmEval(filters=["none"])
    logs.results["n-samples"]["quiz"]["original"], logs.results["config"]["limit"] = size, 4
    logs.write()
    prov(
        "ingest", "--run", "r", "logs=out", f"spec={write('spec.txt', 'synthetic')}", "--claim", "accuracy=75"
    )
    create(prov, "r", "--withhold", "logs")
    assert published("accuracy") == (size == 4, size > 4)
    assert not any("scores.json" in warning for warning in verified(prov, "--trust-withheld")["warnings"])


def test_so_does_a_score_that_a_policy_confirms(prov):
    logs = LmEval(filters=["none"])
    logs.results["n-samples"]["quiz"]["original"], logs.results["config"]["limit"] = 100, 4
    logs.write()
    rows = write("rows.jsonl", '{"mark": 1}\n' * 3 + '{"mark": 0}\n')
    prov("ingest", "--run", "r", "logs=out", f"transcript={rows}")
    value = "double(artifacts.transcript.fields.mark.sum) / double(artifacts.transcript.records)"
    policy = write("p.toml", f'name = "p"\n[[score]]\nname = "mine"\nvalue = "{value}"')
    create(prov, "r", "--withhold", "logs", "--policy", policy)
    assert published("mine") == (False, True)
