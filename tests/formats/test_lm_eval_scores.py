"""Each lm-eval score is counted again, or says why it was not."""

import json
import math

import pytest
from harness_logs import TIME, LmEval, changed, declared, places
from support import SAMPLES, Prov, check, needs_samples, sha, write

from provenance.formats.lm_eval.facts import facts_of
from provenance.formats.lm_eval.scores import scores

OTHERS, GROUPS, ROWS = (
    "other_scores_equal_recount",
    "group_scores_equal_recount",
    "every_document_has_its_rows",
)
KEY = "exact_match,none"


def judged(prov, logs, run="run"):
    """What refuses the run, and its scores by name."""
    prov("ingest", logs.write(run), "--id", run)
    verdict = prov.verdict(run)
    failed = {check["name"] for check in verdict["checks"] if not check["passed"]}
    return failed, {score["name"]: score for score in verdict["scores"]}


def rehash(logs):
    for task, rows in logs.rows.items():
        hashes = "".join(row["doc_hash"] + row["prompt_hash"] + row["target_hash"] for row in rows)
        logs.results["task_hashes"][task] = sha(hashes.encode())
    return logs


def one_task(marks=(1.0, 0.0, 1.0, 1.0)):
    return LmEval(marks=marks, filters=["none"])


def nested(top, inner=0.5):
    """`top` holds `inner` and `c`, and `inner` holds `a` and `b`. Together they get 4 of 7 right."""
    logs = LmEval([])
    for task, marks in {"a": (1.0, 1.0), "b": (1.0, 0.0, 0.0, 0.0), "c": (1.0,)}.items():
        part = LmEval([task], marks, ["none"])
        logs.rows |= part.rows
        for section in ("results", "configs", "n-samples", "task_hashes"):
            logs.results[section] |= part.results[section]
    logs.results["group_subtasks"] = {"top": ["inner", "c"], "inner": ["a", "b"]}
    for section in ("results", "groups"):
        logs.results.setdefault(section, {}).update(inner={KEY: inner}, top={KEY: top})
    return logs


def test_a_tasks_first_score_is_its_headline(prov):
    failed, found = judged(prov, LmEval())
    score = {
        "value": 0.75,
        "n": 4,
        "of": 4,
        "confirmed": True,
        "by": "samples_quiz",
        "caveats": [],
        "whole": True,
    }
    assert not failed
    assert list(found.values()) == [
        score | {"name": "quiz/exact_match,strict", "headline": True},
        score | {"name": "quiz/exact_match,loose", "headline": False},
    ]


@pytest.mark.parametrize("value", ["0.99", math.nan, None, "N/A", True, [0.75]], ids=repr)
def test_a_mean_that_is_no_number_is_refused(prov, value):
    logs = one_task()
    logs.results["results"]["quiz"][KEY] = value
    failed, found = judged(prov, logs)
    assert (failed, found["quiz/exact_match"]["confirmed"]) == ({OTHERS}, False)


def test_floats_of_32_bits_are_written_as_text_and_still_counted(prov):
    logs = one_task()
    logs.results["results"]["quiz"][KEY] = "0.75"
    for row in logs.rows["quiz"]:
        row["exact_match"] = str(row["exact_match"])
    failed, found = judged(prov, logs)
    assert (failed, found["quiz/exact_match"]["value"], found["quiz/exact_match"]["confirmed"]) == (
        set(),
        0.75,
        True,
    )


def test_nan_is_right_where_a_row_is_nan(prov):
    failed, found = judged(prov, one_task((1.0, math.nan)))
    assert (failed, found["quiz/exact_match"]["value"], found["quiz/exact_match"]["confirmed"]) == (
        set(),
        "NaN",
        False,
    )


@pytest.mark.parametrize(
    ("metric", "marks", "value"),
    [
        ("perplexity", (-1.0, -3.0), math.exp(2)),
        ("word_perplexity", ([-1.0, 1], [-5.0, 3]), math.exp(1.5)),
        ("bits_per_byte", ([-1.0, 1], [-5.0, 3]), 1.5 / math.log(2)),
        ("judged", (0.5, math.nan), 0.5),
    ],
)
def test_other_built_in_aggregations_are_recounted(prov, metric, marks, value):
    logs = one_task((1.0, 1.0))
    logs.results["configs"]["quiz"]["metric_list"].append({"metric": "judged", "aggregation": "nanmean"})
    for row, mark in zip(logs.rows["quiz"], marks, strict=True):
        row[metric] = mark
    logs.results["results"]["quiz"][f"{metric},none"] = value
    failed, found = judged(prov, logs, "true")
    assert (failed, found[f"quiz/{metric}"]["confirmed"]) == (set(), True)
    logs.results["results"]["quiz"][f"{metric},none"] = value * 0.9
    assert judged(prov, logs)[0] == {OTHERS}


def test_a_score_that_looks_uncountable_says_so_and_so_does_its_group(prov):
    logs = nested(top=1.0, inner=1.0)
    logs.results["configs"]["b"]["metric_list"][0]["aggregation"] = "def own(items): ..."
    logs.results["results"]["b"][KEY] = 1.0
    failed, found = judged(prov, logs)
    assert not failed
    assert [
        (found[name]["confirmed"], found[name]["by"]) for name in ("b/exact_match", "top/exact_match")
    ] == [(False, "result")] * 2
    assert found["b/exact_match"]["caveats"] == [
        "not recounted, because prov does not know its aggregation; its rows average 0.25"
    ]
    assert found["top/exact_match"]["caveats"] == ["the scores of 1 of its 3 tasks are not confirmed"]


@pytest.mark.parametrize(
    ("top", "caveats"),
    [(4 / 7, []), (0.75, ["each task counts the same; weighted by documents it is 0.5714"])],
)
def test_a_nested_group_is_the_headline_and_is_recounted(prov, top, caveats):
    failed, found = judged(prov, nested(top))
    assert not failed
    assert [score for score in found.values() if score["headline"]] == [
        {"name": "top/exact_match", "value": top, "n": 7, "of": 7, "headline": True}
        | {"confirmed": True, "by": "samples_*", "caveats": caveats, "whole": True}
    ]


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (f"results.top.{KEY}", 0.99),
        (f"groups.top.{KEY}", 0.99),
        (f"results.inner.{KEY}", "0.99"),
        (f"results.top.{KEY}", None),
        ("results.top.acc,none", 0.5),
        ("groups.a", {KEY: 0.99}),
        ("group_subtasks.inner", ["top"]),
    ],
)
def test_a_false_group_score_is_refused(prov, path, value):
    logs = nested(4 / 7)
    changed(logs.results, path, value)
    assert judged(prov, logs)[0] == {GROUPS}


@pytest.mark.parametrize(("group", "failed"), [("inner", {GROUPS}), ("top", set())])
def test_a_task_counts_twice_only_if_two_groups_list_it(prov, group, failed):
    logs = nested(6 / 9)
    logs.results["group_subtasks"][group].append("a")
    assert judged(prov, logs)[0] == failed


def test_a_group_without_a_score_gives_way_to_its_members(prov):
    logs = nested(4 / 7)
    logs.results["results"]["top"] = logs.results["groups"]["top"] = {"alias": "top", " ": " "}
    failed, found = judged(prov, logs)
    assert (failed, [n for n in found if found[n]["headline"]]) == (
        set(),
        ["inner/exact_match", "c/exact_match"],
    )


def test_the_oldest_version_may_weight_a_subgroup_by_another_metric(prov):
    logs = nested((0.5 * 2 + 1.0) / 3)
    for row in logs.rows["a"]:
        row["acc"] = logs.results["results"]["a"]["acc,none"] = 1.0
    failed, found = judged(prov, logs)
    assert (failed, found["top/exact_match"]["confirmed"]) == (set(), False)
    assert found["top/exact_match"]["caveats"][0].endswith("by documents its tasks give 0.5714")


def test_a_group_is_not_confirmed_by_a_samples_file_that_is_cut(prov):
    path = nested(4 / 7).write()
    with path.with_name(f"samples_b_{TIME}.jsonl").open("a") as file:
        file.write('{"doc_id": 4, "res')
    prov("ingest", path, "--id", "run")
    assert not prov.verdict("run")["scores"][0]["confirmed"]


@pytest.mark.parametrize(
    ("limit", "size", "whole"), [(0.04, 100, True), (0.031, 100, True), (0.5, 100, False), (0.0, 100, False)]
)
def test_a_fractional_limit_is_rounded_up_and_checked(prov, limit, size, whole):
    logs = one_task()
    logs.results["n-samples"]["quiz"]["original"], logs.results["config"]["limit"] = size, limit
    failed, found = judged(prov, logs)
    assert failed == (set() if whole else {"fractional_limit_is_met"})
    assert found["quiz/exact_match"]["caveats"] == ["limited to 4 of 100"]


@pytest.mark.parametrize(("version", "whole"), [({}, True), ({"lm_eval_version": "0.4.9"}, False)])
def test_only_older_versions_give_every_task_the_share_of_the_first(prov, version, whole):
    logs = LmEval(["first", "second"])
    logs.results |= version
    logs.results["config"]["limit"] = 0.1
    logs.results["n-samples"]["first"]["original"], logs.results["n-samples"]["second"]["original"] = 40, 90
    assert judged(prov, logs)[0] == (set() if whole else {"fractional_limit_is_met"})


def picked(effective):
    """Task `b` has four of its ten documents. Version 0.4.9 still counts all ten as effective."""
    logs = nested(4 / 7)
    logs.results["lm_eval_version"] = "0.4.9"
    logs.results["n-samples"]["b"] = {"original": 10, "effective": effective}
    logs.rows["b"][-1]["doc_id"] = 8
    return logs


@pytest.mark.parametrize("effective", [4, 10])
def test_picked_documents_qualify_and_the_group_carries_the_caveat(prov, effective):
    failed, found = judged(prov, picked(effective))
    assert not failed
    assert ("samples" in prov.verdict("run")["confirmed"]) == (effective == 4)
    assert [
        (found[name]["confirmed"], found[name]["caveats"]) for name in ("b/exact_match", "top/exact_match")
    ] == [
        (True, ["covers 4 of 10 documents, picked by whoever ran it"]),
        (True, ["covers 7 of 13 documents, picked by whoever ran it"]),
    ]


def test_rows_that_were_lost_do_not_pass_for_picked_ones(prov):
    logs = one_task((1.0, 1.0))
    logs.results["lm_eval_version"] = "0.4.9"
    del logs.rows["quiz"][1]
    assert ROWS in judged(prov, logs, "cut")[0]
    logs.results["results"]["quiz"]["sample_len"] = 2
    assert judged(prov, rehash(logs))[0] == {ROWS}


def test_picked_documents_excuse_no_other_task(prov):
    logs = picked(10)
    del logs.rows["a"][1]
    assert "every_picked_document_has_its_rows" in judged(prov, logs)[0]


def test_a_limit_does_not_cover_for_picked_documents(prov):
    logs = picked(4)
    logs.results["config"]["limit"] = 4
    assert "picked by whoever ran it" in judged(prov, logs)[1]["b/exact_match"]["caveats"][0]


def unnamed_rows():
    """As 0.4.3 writes them: no filter is named, and a target is logged as a number."""
    logs = LmEval()
    for row in logs.rows["quiz"]:
        row["exact_match"] = 0.0 if row.pop("filter") == "strict" else row["exact_match"]
        row["target"] = int(row["target"])
    logs.results["results"]["quiz"]["exact_match,strict"] = 0.0
    return logs


def test_rows_that_name_no_filter_take_them_in_order(prov):
    logs = unnamed_rows()
    failed, found = judged(prov, logs, "true")
    assert (failed, [(s["value"], s["confirmed"]) for s in found.values()]) == (
        set(),
        [(0.0, True), (0.75, True)],
    )
    logs.results["results"]["quiz"] |= {"exact_match,strict": 0.75, "exact_match,loose": 0.0}
    assert judged(prov, logs)[0] == {"scores_equal_recount"}


def test_results_under_any_name_are_found_in_a_folder(prov):
    path = LmEval().write()
    path.rename(path.with_name(f"mine_{TIME}.json"))
    (run,) = prov.json("ingest", "out")["runs"]
    assert not prov.faults(run["id"])


def test_without_its_files_a_score_is_read_or_as_stated_and_keeps_its_limit():
    logs = nested(4 / 7)
    logs.results["n-samples"]["b"]["original"], logs.results["config"]["limit"] = 9, 4
    claims = declared(logs.write()).runs[0].claims
    for artifacts, by in (({"result": facts_of(logs.results)}, "result"), ({}, None)):
        first = scores(claims, artifacts)[0]
        assert (first.name, first.headline, first.confirmed, first.by) == ("top/exact_match", True, False, by)
        assert first.caveats[-1] == "limited to 7 of 12"


@pytest.mark.parametrize("value", [None, "x", 10**400, -1e308, [[]], {"a": {}}], ids=lambda v: str(v)[:9])
def test_no_value_of_a_wrong_type_breaks_the_scores(value):
    text = json.dumps(changed(nested(4 / 7).results, "config.limit", 0.5))
    for place in places(json.loads(text)):
        if facts := facts_of(changed(json.loads(text), place, value)):
            claims = facts["lm_eval_results"]["claims"]
            found = scores(claims, {"result": facts}) + scores(claims, {})
            json.dumps([facts, [score.to_json() for score in found]], allow_nan=False)


@needs_samples
@pytest.mark.parametrize(
    ("folder", "refused_by", "expected"),
    [
        (
            "0.4.5-two-filters",
            [],
            [("gen2/exact_match,strict", 0.0, 10), ("gen2/exact_match,maj@2", 0.6, 10)],
        ),
        ("chosen-samples", [], [("mc/acc", 0.667, 3)]),
        ("groups", [], [("top/acc", 0.533, 30)]),
        ("false-group-score", [GROUPS], [("top/acc", 0.99, 30)]),
    ],
)
def test_real_results(prov, folder, refused_by, expected):
    prov("ingest", SAMPLES / "harness" / "lm-eval" / folder, "--id", "run")
    found = prov.verdict("run")["scores"]
    assert list(prov.faults("run")) == refused_by
    assert [score["headline"] for score in found] == [True] + [False] * (len(found) - 1)
    for score, row in zip(found, expected, strict=False):
        assert (score["name"], round(score["value"], 3), score["n"], score["confirmed"]) == (
            *row,
            not refused_by,
        )
    is_picked = "covers 3 of 10 documents, picked by whoever ran it" in found[0]["caveats"]
    assert is_picked == (folder == "chosen-samples")


PAIRS = ([1, 1], [1, 1], [1, 0], [0, 0])
FUNCTION = "def pass_at_k(references, predictions):\n    ..."


def with_metric(listed, name, value, marks):
    logs = one_task()
    logs.results["configs"]["quiz"]["metric_list"] = listed
    logs.results["results"]["quiz"][f"{name},none"] = value
    for row, mark in zip(logs.rows["quiz"], marks, strict=True):
        row[name] = mark
    return logs


@pytest.mark.parametrize(
    ("listed", "name", "value", "marks"),
    [
        ({"metric": FUNCTION, "aggregation": "mean"}, "pass@1", 0.25, (1.0, 0.0, 0.0, 0.0)),
        ({"metric": "exact_match"}, "unlisted", 1.5, (0, 1, 2, 3)),
        ({"metric": "f1"}, "f1", 0.8, PAIRS),
        ({"metric": "mcc"}, "mcc", 3**-0.5, PAIRS),
    ],
)
def test_unlisted_means_and_scores_of_labels_are_recounted(prov, listed, name, value, marks):
    failed, found = judged(prov, with_metric([listed], name, value, marks))
    assert (failed, found[f"quiz/{name}"]["confirmed"]) == (set(), True)
    assert judged(prov, with_metric([listed], name, 0.99, marks), "false")[0] == {OTHERS}


@pytest.mark.parametrize("listed", [[], [{"metric": FUNCTION, "aggregation": "bleu"}]])
def test_a_metric_of_a_python_class_or_of_a_function_need_not_be_a_mean(prov, listed):
    failed, found = judged(prov, with_metric(listed, "f1", 0.99, PAIRS))
    assert (failed, found["quiz/f1"]["confirmed"]) == (set(), False)


@pytest.mark.parametrize("marks", [("True", "False", "True", "True"), ("1.0", "0.0", "1.0", "1.0")])
def test_marks_that_numpy_left_as_text_are_counted(prov, marks):
    listed = [{"metric": "own", "aggregation": "mean"}]
    failed, found = judged(prov, with_metric(listed, "own", 0.75, marks))
    assert (failed, found["quiz/own"]["confirmed"]) == (set(), True)
    assert judged(prov, with_metric(listed, "own", 1.0, marks), "false")[0] == {"scores_equal_recount"}


def test_a_run_that_only_predicts_has_no_score(prov):
    logs = with_metric([{"metric": "bypass"}], "bypass", 999, [None] * 4)
    logs.results["results"]["quiz"] = {"bypass,none": 999, "bypass_stderr,none": "N/A"}
    assert judged(prov, logs) == (set(), {})


def with_a_function(logs, task, value, source="def exact_match(references, predictions):\n    ..."):
    logs.results["configs"][task]["metric_list"] = [{"metric": source, "aggregation": "def own(items): ..."}]
    logs.results["results"][task][KEY] = value
    return logs


@pytest.mark.parametrize("source", ["@cache\ndef exact_match(a, b): ...", "<function exact_match at 0x7f>"])
def test_a_function_that_is_named_like_a_mean_keeps_its_own_aggregation(prov, source):
    logs = with_a_function(LmEval(["own", "quiz"], filters=["none"]), "own", 75.0, source)
    failed, found = judged(prov, logs)
    assert (failed, [score["confirmed"] for score in found.values()]) == (set(), [False, True])
    assert found["own/exact_match"]["caveats"][0].endswith("its rows average 0.75")
    assert "scores" not in prov.verdict("run")["confirmed"]
    logs.results["results"]["quiz"][KEY] = 0.99
    assert judged(prov, logs, "false")[0] == {"true_means_equal_recount"}


@pytest.mark.parametrize(("stated", "failed"), [(0.4, set()), (0.5, {GROUPS}), (None, {GROUPS})])
def test_lingolys_group_is_a_difference(prov, stated, failed):
    tasks = {"lingoly_context": 0.5, "lingoly_nocontext": 0.1}
    logs = LmEval(tasks, filters=["none"])
    for task, value in tasks.items():
        with_a_function(logs, task, value)
    logs.results["group_subtasks"] = {"delta_nc": list(tasks)}
    logs.results["results"]["delta_nc"] = {KEY: stated}
    refused_by, found = judged(prov, logs)
    assert (refused_by, found["delta_nc/exact_match"]["confirmed"]) == (failed, False)
    assert found["delta_nc/exact_match"]["caveats"][0].startswith("contradicted" if failed else "no mean")


@pytest.mark.parametrize(("inner", "failed"), [(0.75, set()), (0.76, {GROUPS})])
def test_an_older_group_may_weight_a_task_by_the_marks_of_its_last_metric(prov, inner, failed):
    logs = nested(4 / 7, inner)
    logs.rows["b"][0]["rare"] = logs.results["results"]["b"]["rare,none"] = 1.0
    refused_by, found = judged(prov, logs)
    assert (refused_by, found["inner/exact_match"]["confirmed"]) == (failed, not failed)
    assert found["inner/exact_match"]["caveats"][0].endswith(" 0.5")


@pytest.mark.parametrize(
    "marks", [[[0, "[0.75 0.25]"], [1, "[5.e-01\n 5.e-01]"]], [[0, [0.75, 0.25]], [1, [0.5, 0.5]]]]
)
@pytest.mark.parametrize(("value", "failed"), [(0.3125, set()), (0.01, {OTHERS})])
def test_a_brier_score_is_recounted(prov, marks, value, failed):
    refusals, found = judged(prov, with_metric([{"metric": "brier_score"}], "brier_score", value, 2 * marks))
    assert (refusals, found["quiz/brier_score"]["confirmed"]) == (failed, not failed)


@pytest.mark.parametrize(("marked", "failed"), [(2, set()), (3, {ROWS})])
def test_later_versions_count_only_the_documents_that_have_a_mark(prov, marked, failed):
    logs = with_metric([{"metric": "own", "aggregation": "mean"}], "own", 0.5, [1.0, 0.0, 0.0, 0.0])
    for row in logs.rows["quiz"][2:]:
        del row["own"]
    logs.results["lm_eval_version"] = "0.4.13"
    logs.results["results"]["quiz"]["sample_len"] = logs.results["n-samples"]["quiz"]["effective"] = marked
    refusals, found = judged(prov, logs)
    assert (refusals, found["quiz/own"]["whole"]) == (failed, False)


@pytest.mark.parametrize(("value", "refusals"), [(6 / 9, set()), (3.25 / 4, set()), (0.7, {GROUPS})])
def test_a_task_that_two_subgroups_share_may_count_twice(prov, value, refusals):
    logs = nested(value)
    logs.results["group_subtasks"] |= {"top": ["inner", "other"], "other": ["a", "c"]}
    logs.results["results"]["other"] = {KEY: 1.0}
    failed, found = judged(prov, logs)
    assert (failed, found["top/exact_match"]["confirmed"]) == (refusals, not refusals)
    assert (found["top/exact_match"]["n"], found["top/exact_match"]["of"]) == (7, 7)
    assert "its subgroups share tasks, so 1 of its 4 parts are repeats" in found["top/exact_match"]["caveats"]


@pytest.mark.parametrize(
    ("value", "caveat"),
    [
        (0.5, None),
        (0.125, "no median, but the middle row; the median is 0.5"),
        (0.75, "contradicted by the samples, which give 0.5"),
        (None, "contradicted by the samples, which give 0.5"),
    ],
)
def test_a_median_is_recounted(prov, value, caveat):
    listed = [{"metric": "own", "aggregation": "median"}]
    failed, found = judged(prov, with_metric(listed, "own", value, [0.75, 0.25, 0.125, 0.5]))
    is_true = value in (0.5, 0.125)
    assert (failed, found["quiz/own"]["confirmed"]) == (set() if is_true else {OTHERS}, not caveat)
    assert found["quiz/own"]["caveats"] == [caveat] * bool(caveat)


MEDIAN = [{"metric": "own", "aggregation": "median"}]


@pytest.mark.parametrize(
    ("marks", "median", "middle"),
    [
        ([3, 2, 0, 1], 2, 0),
        ([True, True, False, True], True, False),
        (["True"] * 2 + ["False"] * 2, "True", "False"),
    ],
)
def test_only_older_versions_may_state_the_middle_row_of_integers_or_booleans(prov, marks, median, middle):
    def judged_as(value, run, **stated):
        logs = with_metric(MEDIAN, "own", value, marks)
        logs.results["results"]["quiz"] |= stated
        failed, found = judged(prov, logs, run)
        return failed, found["quiz/own"]["confirmed"]

    assert judged_as(median, "sorted", sample_len=4) == (set(), True)
    assert judged_as(middle, "older") == (set(), False)
    assert judged_as(middle, "false", sample_len=4) == ({OTHERS}, False)


def test_a_median_of_marks_that_cannot_be_sorted_is_only_read(prov):
    failed, found = judged(prov, with_metric(MEDIAN, "own", 0.5, [math.nan, 0.25, 0.5, 0.75]))
    assert (failed, found["quiz/own"]["confirmed"]) == (set(), False)


def test_a_group_keeps_the_caveat_of_a_middle_row(prov):
    logs = with_metric(MEDIAN, "own", 0.125, [0.75, 0.25, 0.125, 0.5])
    logs.results["group_subtasks"], logs.results["results"]["top"] = {"top": ["quiz"]}, {"own,none": 0.125}
    failed, found = judged(prov, logs)
    assert (failed, found["top/own"]["confirmed"]) == (set(), False)
    assert "1 of its 1 tasks state no median, but the middle row" in found["top/own"]["caveats"]


def test_a_group_score_over_some_of_its_tasks_is_not_whole(prov):
    logs = nested(4 / 7)
    logs.results["results"]["c"]["own,none"] = logs.results["results"]["top"]["own,none"] = 1.0
    logs.rows["c"][0]["own"] = 1.0
    failed, found = judged(prov, logs)
    assert (failed, found["top/exact_match"]["whole"], found["top/own"]["whole"]) == (set(), True, False)


def test_a_group_that_lists_a_task_with_no_results_is_not_whole(prov):
    logs = nested(4 / 7)
    assert judged(prov, logs)[1]["top/exact_match"]["whole"]
    logs.results["group_subtasks"]["inner"].append("dropped")
    score = judged(Prov("other"), logs)[1]["top/exact_match"]
    assert not score["whole"] and "only 3 of its 4 tasks have this metric" in score["caveats"]


def test_later_versions_weight_a_task_by_its_fullest_metric(prov):
    logs = nested(4 / 6, 3 / 5)
    for task, marks in {"a": (1, 1), "b": (1, 0, 0), "c": (1,)}.items():
        logs.results["configs"][task]["metric_list"] = [{"metric": m, "aggregation": "mean"} for m in "xy"]
        logs.results["results"][task] = {
            "sample_len": len(marks),
            "x,none": sum(marks) / len(marks),
            "y,none": 1,
        }
        logs.results["n-samples"][task]["effective"] = len(marks)
        logs.rows[task][0]["y"] = 1
        for row, mark in zip(logs.rows[task], marks, strict=False):
            row["x"] = mark
    for section in ("results", "groups"):
        logs.results[section] |= {"top": {"x,none": 4 / 6}, "inner": {"x,none": 3 / 5}}
    logs.results["lm_eval_version"] = "0.4.13"
    failed, found = judged(prov, logs)
    assert (failed, found["top/x"]["confirmed"]) == (set(), True)
    assert found["top/x"]["caveats"][0] == "each task counts by its fullest metric; by documents it is 0.619"


@pytest.mark.parametrize(("limit", "failed"), [(4, set()), (0.4, set()), (5, {ROWS}), (0.3, {ROWS})])
def test_a_limit_is_held_to_the_rows_where_only_marks_are_counted(prov, limit, failed):
    logs = with_metric([{"metric": "own", "aggregation": "mean"}], "own", 0.5, [1.0, 0.0, 0.0, 0.0])
    for row in logs.rows["quiz"][2:]:
        del row["own"]
    logs.results["config"]["limit"], logs.results["results"]["quiz"]["sample_len"] = limit, 2
    logs.results["n-samples"]["quiz"] = {"original": 10, "effective": 2}
    refusals, found = judged(prov, logs)
    assert refusals == {name.replace("every_", "every_picked_") for name in failed}
    assert found["quiz/own"]["caveats"] == [
        "limited to 4 of 10",
        "2 of 4 documents have no mark and are left out",
    ]


@pytest.mark.parametrize(
    ("marks", "true", "false", "refusal"),
    [
        ((2e-9, 0.0, 1e-9, 1e-9), 1e-9, 9e-7, "small_scores_equal_recount"),
        ((0.0,) * 4, 0.0, 9e-7, "small_scores_equal_recount"),
        (("2e-09", "0.0", "1e-09", "1e-09"), "1.0000001e-09", "9e-07", OTHERS),
        # What 32 bits leave of marks that cancel.
        ((0.1, 0.2, -0.3, 0.0), 7.5e-9, 9e-7, "small_scores_equal_recount"),
        ((100.1, 200.2, -300.3, 0.0), 7.6e-6, 0.001, "scores_equal_recount"),
        ((5000.0, -5000.0, 0.04, 0.0), 0.01, 0.012, "scores_equal_recount"),
        ((1e6, -1e6, 0.04, 0.0), 0.01, 0.2, "scores_equal_recount"),
        ((1e6, -1e6, 0.04, 0.0), 0.01, 0.0101, "scores_equal_recount"),
    ],
)
def test_the_tolerance_of_a_mean_goes_by_the_size_of_its_marks(prov, marks, true, false, refusal):
    listed = [{"metric": "own", "aggregation": "mean"}]
    failed, found = judged(prov, with_metric(listed, "own", true, marks), "true")
    assert (failed, found["quiz/own"]["confirmed"]) == (set(), True)
    failed, found = judged(prov, with_metric(listed, "own", false, marks))
    also = {"scores_equal_recount"} if refusal != OTHERS else set()
    assert (failed, found["quiz/own"]["confirmed"]) == ({refusal, *also}, False)
    assert refusal == OTHERS or "scores" not in prov.verdict("run")["confirmed"]


@pytest.mark.parametrize(("stated", "failed"), [(1e-9, set()), (9e-7, {GROUPS})])
def test_a_small_group_score_is_held_to_its_own_size(prov, stated, failed):
    logs = LmEval(["a", "b"], (2e-9, 0.0), ["none"])
    logs.results["group_subtasks"] = {"both": ["a", "b"]}
    logs.results["results"]["both"] = {KEY: stated}
    refusals, found = judged(prov, logs)
    assert (refusals, found["both/exact_match"]["confirmed"]) == (failed, not failed)


@pytest.mark.parametrize(
    ("is_class", "stated", "failed", "confirmed"),
    [(False, 0.25, set(), True), (False, 0.99, {OTHERS}, False), (True, 25.0, set(), False)],
)
def test_a_task_that_lists_no_metrics_takes_means_unless_it_is_a_class(
    prov, is_class, stated, failed, confirmed
):
    logs = with_metric(None, "own", stated, (1.0, 0.0, 0.0, 0.0))
    logs.results["configs"]["quiz"] = {} if is_class else {"process_results": "def marks(doc, results): ..."}
    refusals, found = judged(prov, logs)
    assert (refusals, found["quiz/own"]["confirmed"]) == (failed, confirmed)


def without_scores(counts_marks):
    logs = LmEval()
    logs.results["configs"]["quiz"]["filter_list"] = [{"name": "strict"}, {"name": "loose"}]
    logs.results["results"]["quiz"] = {"alias": "quiz"}
    if counts_marks:
        logs.results["results"]["quiz"]["sample_len"] = logs.results["n-samples"]["quiz"]["effective"] = 0
        logs.results["lm_eval_version"] = "0.4.13"
    return logs


@pytest.mark.parametrize("counts_marks", [False, True])
def test_a_task_may_have_no_score_only_if_it_has_no_marks(prov, counts_marks):
    logs = without_scores(counts_marks)
    assert judged(prov, logs, "hidden")[0] == {"marks_have_a_score"}
    for row in logs.rows["quiz"]:
        del row["exact_match"]
    assert judged(prov, logs) == (set(), {})
    assert prov.verdict("run")["figures"] == {"unmarked": "quiz"}
    logs.rows["quiz"].pop()
    assert judged(prov, logs, "cut")[0] == {ROWS, "task_hashes_equal_recount"}


def returned_in_python():
    """As `simple_evaluate` gives them: with the samples, and no task hashes."""
    logs = LmEval()
    del logs.results["task_hashes"]
    return logs.results | {"samples": logs.rows}


@pytest.mark.parametrize("how", [("{}", "--id", "r"), ("--run", "r", "result={}")])
@pytest.mark.parametrize(
    ("place", "value", "fault"),
    [
        ("date", 1.5, None),
        ("results.quiz.exact_match,loose", 0.99, "is contradicted by the samples, which give 0.75"),
        ("results.quiz.exact_match,loose", None, "is contradicted by the samples, which give 0.75"),
        ("samples.quiz.0.doc_id", 1, "quiz does not have one sample for each of its 4 documents"),
        ("n-samples.quiz.effective", 5, "quiz does not have one sample for each of its 5 documents"),
        ("n-samples.quiz", {"original": 3, "effective": 3}, "one sample for each of its 3 documents"),
        ("samples.quiz.1", {"doc_id": 1, "filter": "strict"}, "have no mark for exact_match,strict"),
    ],
)
def test_results_that_hold_their_samples_are_recounted(prov, how, place, value, fault):
    path = write("results.json", changed(returned_in_python(), place, value))
    prov("ingest", *(argument.format(path) for argument in how))
    verdict = prov.verdict("r")
    assert verdict["qualified"] == (not fault)
    if fault:
        assert fault in check(verdict, "own_samples_give_the_scores")["detail"]
    else:
        assert {(s["value"], s["n"], s["confirmed"], s["by"]) for s in verdict["scores"]} == {
            (0.75, 4, True, "result")
        }


@pytest.mark.parametrize("first", ["configs", "samples"])
def test_results_that_hold_their_samples_are_found_in_any_order(prov, first):
    results = changed(returned_in_python(), "results.quiz.exact_match,loose", 0.99)
    results["configs"]["quiz"] |= {"doc_to_text": "?" * 9000}
    results["samples"]["quiz"][0]["resps"] = ["?" * 9000]
    prov("ingest", "--run", "r", f"out={write('r.json', {first: None} | results)}")
    assert prov.faults("r") == {"own_samples_give_the_scores": "failed"}


def test_a_claim_under_the_harnesss_own_key_must_fit_the_count(prov):
    LmEval(filters=["none"]).write()
    prov("ingest", "--run", "r", "logs=out", "--claim", 'scores={"quiz": {"exact_match,none": 0.9}}')
    assert prov.faults("r") == {"claims_equal_recount": "failed"}


def test_a_label_that_numpy_left_as_text_is_the_number():
    results = returned_in_python()
    results["results"]["quiz"] = {"alias": "quiz", "f1,strict": 0.8, "f1,loose": 0.8}
    results["configs"]["quiz"]["metric_list"] = [{"metric": "f1", "aggregation": "f1"}]
    for row in results["samples"]["quiz"]:
        row["f1"] = [int(row.pop("exact_match")), str(1 - row["doc_id"] % 2)]
    assert facts_of(results)["lm_eval_results"]["own_faults"] == []
