"""Each Inspect score is counted again, or says why it was not."""

import json
import math

import pytest
from harness_logs import changed, declared, inspect_log, places, write_log
from support import SAMPLES, needs_samples

from provenance.artifacts import Request
from provenance.common import limits
from provenance.formats.inspect_ai import reader
from provenance.formats.inspect_ai.marks import Marks
from provenance.formats.inspect_ai.scores import scores
from provenance.formats.registry import inspect
from provenance.store import Stream

MEANS, OTHERS = "scores_equal_recount", "other_scores_equal_recount"
VALUE = "results.scores.0.metrics.accuracy.value"
# By sample, its grade in each of three epochs.
GRADES = ("CCI", "IIC", "PIC", "CCC", "IIN")


def log_of(reducer, value, grades=GRADES, reduced=None):
    log = inspect_log("C" * len(grades), epochs=len(grades[0]))
    for sample in log["samples"]:
        sample["scores"]["match"]["value"] = grades[sample["id"] - 1][sample["epoch"] - 1]
        sample["metadata"] = {"topic": "odd" if sample["id"] % 2 else "even"}
    log["eval"]["config"]["epochs_reducer"] = [reducer] if reducer else []
    log["results"]["scores"][0]["reducer"] = reducer
    if reduced:
        samples = [{"sample_id": number, "value": each} for number, each in enumerate(reduced, 1)]
        log["reductions"] = [{"scorer": "match", "reducer": reducer, "samples": samples}]
    return changed(log, VALUE, value)


def judged(prov, log, run="run", suffix="json"):
    """What refuses the run, and its scores."""
    prov("ingest", write_log(log, suffix, run), "--id", run)
    verdict = prov.verdict(run)
    return {check["name"] for check in verdict["checks"] if not check["passed"]}, verdict["scores"]


def facts_of(log):
    return inspect(Stream.of(json.dumps(log).encode()), Request(text=True)).facts


def scored(log):
    return scores({}, {"transcript": facts_of(log)})


@pytest.mark.parametrize("suffix", ["eval", "json"])
def test_a_whole_log_has_one_confirmed_headline(prov, suffix):
    score = {"name": "match/accuracy", "value": 0.625, "n": 4, "of": 4, "headline": True}
    assert judged(prov, inspect_log(), suffix=suffix) == (
        set(),
        [score | {"confirmed": True, "by": "transcript", "caveats": [], "whole": True}],
    )


@pytest.mark.parametrize(
    ("reducer", "value", "n"),
    [
        ("mean", 0.5, 5),
        ("median", 0.5, 5),
        ("max", 0.8, 5),
        ("min", 0.2, 5),
        ("mode", 0.5, 5),
        ("majority", 0.5, 4),
        ("at_least_2", 0.4, 5),
        ("pass_at_2", 2 / 3, 5),
        ("pass_k_2", 4 / 15, 5),
        (None, 0.5, 15),
    ],
)
def test_every_built_in_reducer_is_recounted(reducer, value, n):
    (honest,), (false,) = scored(log_of(reducer, value)), scored(log_of(reducer, 0.99))
    assert (honest.confirmed, honest.n) == (True, n)
    assert honest.caveats == (("its reducer leaves 1 of 5 samples unscored",) if n == 4 else ())
    assert not false.confirmed
    assert false.caveats[0] == f"contradicted by the samples, which give {value:.4g}"


def test_a_false_score_under_another_reducer_is_refused_by_a_newer_check(prov):
    assert judged(prov, log_of("max", 0.8), "true")[0] == set()
    assert judged(prov, log_of("max", 0.99))[0] == {OTHERS}
    assert [c["newer"] for c in prov.verdict("run")["checks"] if not c["passed"]] == [True]


def test_older_versions_name_a_lone_reducer_only_in_the_settings():
    (score,) = scored(changed(log_of("max", 0.8), "results.scores.0.reducer", None))
    assert (score.name, score.confirmed) == ("match (max)/accuracy", True)


def test_a_tie_for_the_mode_goes_as_the_log_says():
    assert scored(log_of("mode", 0.6, reduced=["C", "I", "C", "C", "I"]))[0].confirmed
    assert facts_of(log_of("mode", 0.8, reduced=["C", "C", "C", "C", "I"]))["contradicted_scores"]


@pytest.mark.parametrize("value", ["0.99", math.nan, math.inf, None, "high", True, [0.625]], ids=repr)
def test_a_mean_that_is_no_number_is_refused(prov, value):
    failed, (score,) = judged(prov, changed(inspect_log(), VALUE, value))
    assert (failed, score["confirmed"]) == ({OTHERS}, False)


def test_where_no_sample_has_a_mark_only_nan_will_do(prov):
    log = log_of("max", math.nan, [[math.nan]] * 2)
    failed, (score,) = judged(prov, log, "honest")
    assert (failed, score["value"], score["n"], score["confirmed"]) == (set(), "NaN", 0, False)
    assert judged(prov, changed(log, VALUE, 1.0))[0] == {OTHERS}


def grouped_log(total="samples", **values):
    log = log_of("max", None)
    inner = {"type": "metric", "name": "accuracy", "params": {}}
    params = {"metric": inner, "group_key": "topic", "all": total, "name_template": "by_{group_name}"}
    log["results"]["scores"][0]["metrics"] = {
        name: {"name": name, "group": "grouped", "value": value, "params": params}
        for name, value in values.items()
    }
    return log


@pytest.mark.parametrize(("total", "value"), [("samples", 0.8), ("groups", 5 / 6)])
def test_grouped_metrics_are_recounted_and_their_total_is_the_headline(total, value):
    found = scored(grouped_log(total, by_odd=2 / 3, by_even=1.0, all=value))
    assert [(s.name, s.n, s.of, s.headline, s.confirmed) for s in found] == [
        ("match (max)/by_odd", 3, 3, False, True),
        ("match (max)/by_even", 2, 2, False, True),
        ("match (max)/all", 5, 5, True, True),
    ]


@pytest.mark.parametrize(
    "values",
    [{"by_odd": 1.0}, {"all": 5 / 6}, {"by_nobody": 0.9}, {"by_even": 1.0, "by_nobody": 1.0}],
    ids=str,
)
def test_a_false_grouped_metric_is_refused(prov, values):
    assert judged(prov, grouped_log(**values))[0] == {OTHERS}


def test_a_group_that_the_samples_spell_otherwise_is_read():
    _, even = scored(grouped_log(**{"by_odd": 2 / 3, "by_Topic.EVEN": 1.0}))
    assert (even.confirmed, even.n) == (False, 2) and "another name for its group" in even.caveats[0]


def test_older_versions_name_a_group_only_by_its_key():
    log = grouped_log(by_odd=2 / 3, all=0.8)
    metrics = log["results"]["scores"][0]["metrics"]
    metrics |= grouped_log("groups", by_odd2=2 / 3, all2=5 / 6)["results"]["scores"][0]["metrics"]
    for metric in metrics.values():
        del metric["group"]
    assert [score.confirmed for score in scored(log)] == [True] * 4
    for sample in log["samples"]:
        sample["scores"]["match"]["value"] = {"style": sample["scores"]["match"]["value"]}
    of_a_key = {"grouped_by_odd": metrics["by_odd"] | {"name": "grouped_by_odd"}}
    log["results"]["scores"][0] |= {"name": "style", "metrics": of_a_key}
    assert [(s.name, s.confirmed) for s in scored(log)] == [("match/style (max)/grouped_by_odd", True)]


def test_the_declared_headline_is_followed():
    log = inspect_log()
    log["results"]["scores"][0]["metrics"]["mean"] = {"name": "mean", "value": 0.625}
    assert [score.headline for score in scored(log)] == [True, False]
    log["results"]["headline"] = {"scorer": "match", "metric": "mean"}
    assert [score.headline for score in scored(log)] == [False, True]


@pytest.mark.parametrize("suffix", ["eval", "json"])
def test_a_reducers_own_mapping_qualifies_and_nothing_confirms_it(prov, suffix):
    log = log_of("mean", 0.375, ["CC", "CI", "IC", "CC"], reduced=[0.5, 0.25, 0.25, 0.5])
    failed, (score,) = judged(prov, log, suffix=suffix)
    assert (failed, score["confirmed"], score["by"]) == (set(), False, "transcript")
    assert score["caveats"][0].endswith("does not show; Inspect's defaults give a mean of 0.75")
    assert not [name for name in prov.verdict("run")["confirmed"] if name.startswith("scores")]


@pytest.mark.parametrize(
    ("reducer", "value", "reduced"),
    [
        ("mean", 0.99, [0.5, 0.25, 0.25, 0.5]),
        ("mean", 0.875, [1.0, 1.0, 0.5, 1.0]),
        ("mean", 1.0, [1.0]),
        ("min", 0.99, [0.99] * 4),
        ("suite/best", 0.99, ["C", "C", "I", "C"]),
    ],
    ids=["not their mean", "equal marks differ", "samples dropped", "not one of the marks", "own reducer"],
)
def test_reductions_that_no_mapping_explains_excuse_nothing(prov, reducer, value, reduced):
    failed, _ = judged(prov, log_of(reducer, value, ["CC", "CI", "IC", "CC"], reduced))
    assert failed == {MEANS if reducer == "mean" else OTHERS}


def test_the_default_reducer_has_no_mapping_of_its_own(prov):
    log = log_of(None, 1.0, ["C", "I"], reduced=[1.0, 1.0])
    assert judged(prov, changed(log, "eval.config.epochs_reducer", None))[0] == {MEANS}


@pytest.mark.parametrize(
    ("path", "value", "why"),
    [
        ("results.scores.0.reducer", "best", "its reducer, best, is not one that prov knows"),
        ("results.scores.0.metrics.accuracy.params", {"to_float": "f"}, "the metric has settings of its own"),
        ("results.scores.0.metrics.accuracy.name", "stderr", "the metric is not Inspect's accuracy or mean"),
        ("results.scores.0.metrics.accuracy.group", "own", "the metric is not Inspect's accuracy or mean"),
        ("eval.metrics", [{"name": "own"}], "the metric is not Inspect's accuracy or mean"),
    ],
)
def test_a_score_that_looks_uncountable_says_so_beside_the_mean(path, value, why):
    (score,) = scored(changed(changed(inspect_log(), VALUE, 0.99), path, value))
    assert (score.value, score.confirmed) == (0.99, False)
    assert score.caveats == (f"not recounted, because {why}; Inspect's defaults give a mean of 0.625",)


def test_a_scorer_of_inspects_that_the_log_does_not_declare_is_recounted(prov):
    log = changed(inspect_log(), "eval.scorers", [{"name": "own", "metrics": [{"name": "count"}]}])
    assert [score.confirmed for score in scored(log)] == [True]
    assert judged(prov, changed(log, VALUE, 0.99))[0] == {MEANS}


def history(first, last, reason=None):
    return {"value": last, "reason": reason, "history": [{"value": first}, {"value": last}]}


BEFORE = "0.625 before marks were changed"


@pytest.mark.parametrize(
    ("score", "value", "caveats"),
    [
        (history("I", math.nan, "excluded"), 2.5 / 3, ("1 of 4 marks excluded", BEFORE)),
        (history("I", "C"), 0.875, ("1 of 4 marks edited", BEFORE)),
        (
            history("I", "N", "zeroed"),
            0.625,
            ("1 of 4 marks replaced by the mark of an empty attempt", BEFORE),
        ),
        ({"value": "C", "history": [{"value": "C"}]}, 0.875, ("1 of 4 marks edited",)),
        (history("I", "I"), 0.625, ()),
        ({"value": math.nan}, 2.5 / 3, ("1 of 4 answers have no mark and are left out",)),
    ],
    ids=["excluded", "edited", "zeroed", "added", "only its explanation", "unscored"],
)
def test_a_changed_mark_is_a_caveat(score, value, caveats):
    (found,) = scored(changed(changed(inspect_log(), "samples.1.scores.match", score), VALUE, value))
    assert (found.confirmed, found.caveats) == (True, caveats)


def test_a_mark_that_was_changed_without_a_history_shows_in_the_transcript():
    log = inspect_log("CCCP")
    for sample, given in zip(log["samples"], "CICP", strict=True):
        sample["events"].append({"event": "score", "score": {"value": given}})
    assert scored(log)[0].caveats == ("1 of 4 marks edited", BEFORE)


def test_a_mark_that_was_assigned_where_the_scorer_gave_none_is_a_caveat():
    log = inspect_log()
    for sample in log["samples"][1:]:
        sample["events"].append({"event": "score", "score": sample["scores"]["match"]})
    assert scored(log)[0].caveats == ("1 of 4 marks were not logged by their scorer",)


PICKED = "covers 4 of 9 samples, picked by whoever ran it"


@pytest.mark.parametrize(
    ("path", "value", "caveat"),
    [
        ("eval.config.limit", 4, "limited to 4 of 9"),
        ("eval.config.limit", [2, 6], PICKED),
        ("eval.config.sample_id", [1, 2, 3, 4], PICKED),
        ("eval.shards", {"selection": "ids"}, PICKED),
        ("eval.shards", {"selection": "count", "sample_count": 4}, PICKED),
    ],
)
def test_part_of_a_dataset_qualifies_with_a_caveat(prov, path, value, caveat):
    failed, (score,) = judged(prov, changed(changed(inspect_log(), "eval.dataset.samples", 9), path, value))
    assert (failed, score["n"], score["of"], score["caveats"]) == (set(), 4, 9, [caveat])


@pytest.mark.parametrize(
    "shards", [{"selection": "none"}, {"selection": "count", "sample_count": 5}], ids=str
)
def test_a_merged_log_that_lacks_a_shard_is_refused(prov, shards):
    log = changed(changed(inspect_log(), "eval.dataset.samples", 9), "eval.shards", shards)
    assert "every_sample_is_complete" in judged(prov, log)[0]


@pytest.mark.parametrize(
    ("field", "what"),
    [
        ("error_retries", "retried after an error"),
        ("limit", "stopped at a limit"),
        ("error", "ended in an error"),
    ],
)
def test_what_befell_a_sample_is_a_caveat(field, what):
    assert scored(changed(inspect_log(), f"samples.0.{field}", [{}]))[0].caveats == (
        f"1 of 4 answers {what}",
    )


def test_without_its_log_a_score_is_as_stated_and_keeps_its_limit():
    log = changed(changed(inspect_log(), "eval.dataset.samples", 9), "eval.config.limit", 4)
    (score,) = scores(facts_of(log)["claims"], {})
    assert (score.name, score.value, score.headline, score.by) == ("match/accuracy", 0.625, True, None)
    assert score.caveats[1:] == ("limited to 4 of 9",)


def test_a_header_cannot_ask_for_endless_recounts(monkeypatch):
    log = inspect_log()
    log["results"]["scores"] *= 30
    monkeypatch.setattr(limits, "INSPECT_RECOUNT_STEPS", 100)
    assert "steps to recount" in inspect(Stream.of(json.dumps(log).encode()), Request(text=True)).problem


@pytest.mark.parametrize("value", [None, "x", 10**400, math.inf, [[]], {"a": {}}], ids=lambda v: str(v)[:9])
def test_no_value_of_a_wrong_type_breaks_the_recount(value):
    def build():
        log = log_of("pass_at_1", 1.0, ["C"], reduced=["C"])
        log["results"]["scores"][0]["metrics"] |= grouped_log(all=1.0)["results"]["scores"][0]["metrics"]
        return changed(log, "samples.0.scores.match", history("I", "C"))

    for place in places(build()):
        facts = facts_of(changed(build(), place, value))
        if "metrics" in facts:
            found = scores(facts["claims"], {"transcript": facts}) + scores(facts["claims"], {})
            json.dumps([score.to_json() for score in found], allow_nan=False)


# The eval_id is the one that Inspect 0.3.298 makes up for this run_id, task_id and time.
@pytest.mark.parametrize("saved", [{}, {"eval_id": "g6igza9X7mes2ZbaGUMef7"}], ids=str)
def test_a_log_that_inspect_saves_again_is_the_same_run(prov, saved):
    first = write_log(changed(inspect_log(), "eval.created", "2026-01-01T22:04:05-05:00"), "eval", "first")
    log = inspect_log()
    log["eval"] |= saved
    again = write_log(log, "eval", "again")
    assert declared(first).runs[0].id == declared(again).runs[0].id
    prov("ingest", first)
    assert "already recorded differently" in prov.error("ingest", again)
    other = write_log(changed(log, "eval.eval_id", "another"), "eval", "other")
    assert prov.json("ingest", other)["runs"][0]["change"] == "declared"


def test_an_edited_log_contradicts_the_run_that_the_first_reader_named(prov, monkeypatch):
    def local(grades):
        return write_log(
            changed(inspect_log(grades), "eval.created", "2026-01-01T22:04:05-05:00"), "eval", grades
        )

    with monkeypatch.context() as older:
        older.setattr(reader, "_as_first_saved", lambda *identity: list(identity))
        (run,) = prov.json("ingest", local("CICP"))["runs"]
    assert run["id"] != declared(local("CICP")).runs[0].id
    assert prov.json("ingest", local("CICP"))["runs"][0]["change"] == "unchanged"
    assert f"{run['id']} is already recorded differently" in prov.error("ingest", local("CCCC"))
    (amended,) = prov.json("ingest", local("CCCC"), "--amend", run["id"], "--reason", "regraded")["runs"]
    assert (amended["id"], amended["change"]) == (run["id"], "amended")


@needs_samples
@pytest.mark.parametrize(
    ("name", "refused_by", "value", "n", "confirmed", "caveats"),
    [
        ("wrong-answers-excluded", [], 1.0, 6, True, ["6 of 18 marks excluded", "0.6667 before"]),
        ("marks-edited", [], 1.0, 6, True, ["2 of 6 marks edited", "0.6667 before"]),
        ("false-score-under-max", [OTHERS], 0.99, 6, False, ["which give 0.6667"]),
        ("merged-shards", [], 1 / 3, 3, True, ["covers 3 of 6 samples"]),
        ("own-value-mapping", [], 1 / 3, 6, False, ["that the log does not show"]),
    ],
)
def test_real_logs(prov, name, refused_by, value, n, confirmed, caveats):
    prov("ingest", SAMPLES / "harness" / "inspect" / f"{name}.eval", "--id", "run")
    (score,) = prov.verdict("run")["scores"]
    assert list(prov.faults("run")) == refused_by
    assert (score["value"], score["n"], score["of"], score["confirmed"]) == (value, n, 6, confirmed)
    assert all(part in caveat for part, caveat in zip(caveats, score["caveats"], strict=True))
    assert score["whole"] == (name not in ("wrong-answers-excluded", "merged-shards"))


@pytest.mark.parametrize(
    ("time", "caveats"),
    [
        ("2026-01-01T11:59:59.9+00:00", ("1 of 4 answers kept from an earlier attempt",)),
        ("2026-01-01T12:00:00+00:00", ()),
        ("2026-01-01T14:05:00.9+02:00", ()),
        ("2026-01-01T12:05:02+00:00", ("1 of 4 marks given after the evaluation had ended",)),
        ("soon", ()),
    ],
)
def test_a_retry_and_a_later_scoring_show_in_the_times(time, caveats):
    log = inspect_log()
    log["stats"] = {"started_at": "2026-01-01T12:00:00+00:00", "completed_at": "2026-01-01T12:05:00+00:00"}
    for sample in log["samples"]:
        sample["events"] = [{"event": "score", "score": sample["scores"]["match"]}]
    log["samples"][0]["events"][0]["timestamp"] = time
    assert scored(log)[0].caveats == caveats


@pytest.mark.parametrize(
    ("counted", "value", "refused"), [(4, 0.75, False), (None, 0.75, False), (3, 1.0, False), (4, 1.0, True)]
)
def test_a_null_counts_as_zero_unless_it_is_stated_as_unscored(prov, counted, value, refused):
    log = changed(inspect_log(), VALUE, value)
    log["results"]["scores"][0] |= {"name": "style", "scorer": "match", "scored_samples": counted}
    for sample, mark in zip(log["samples"], (1, None, 1, 1), strict=True):
        sample["scores"]["match"]["value"] = {"style": mark}
    failed, (score,) = judged(prov, log)
    assert (bool(failed), score["confirmed"], score["n"]) == (refused, not refused, counted or 4)
    assert ("1 of 4 answers have no mark and count as 0" in score["caveats"]) == (score["n"] == 4)


def test_the_end_of_a_confidence_interval_is_no_score_and_no_headline():
    log = inspect_log()
    (stated,) = log["results"]["scores"]
    ends = {end: {"name": end, "group": "ci", "value": 0.9} for end in ("lower", "upper")}
    stated["metrics"] = ends | stated["metrics"]
    assert [(score.name, score.headline) for score in scored(log)] == [("match/accuracy", True)]


@pytest.mark.parametrize("created", ["2026-01-02T08:49:05+05:45", "2026-01-02T03:04:05"])
def test_a_log_that_was_saved_again_is_the_run_that_the_first_reader_named(prov, monkeypatch, created):
    with monkeypatch.context() as older:
        older.setattr(reader, "_as_first_saved", lambda *identity: list(identity))
        first = write_log(changed(inspect_log(), "eval.created", created), "eval", "first")
        (run,) = prov.json("ingest", first)["runs"]
    again = write_log(changed(inspect_log(), "eval.eval_id", "g6igza9X7mes2ZbaGUMef7"), "eval", "again")
    assert run["id"] != declared(again).runs[0].id
    assert f"{run['id']} is already recorded differently" in prov.error("ingest", again)
    (amended,) = prov.json("ingest", again, "--amend", run["id"], "--reason", "saved again")["runs"]
    assert (amended["id"], prov.faults(run["id"])) == (run["id"], {})


def with_two_scorers(events):
    """Both give each sample C, whatever its events say."""
    log = inspect_log("CC")
    log["eval"]["scorers"] = [{"name": "match", "metrics": []}]
    log["results"]["scores"].append(log["results"]["scores"][0] | {"name": "added", "scorer": "added"})
    for sample in log["samples"]:
        sample["scores"]["added"] = {"value": "C"}
        sample["events"] = [{"event": "score", "scorer": name, "score": {"value": v}} for name, v in events]
    return log


@pytest.mark.parametrize("names", [("match", "added"), (None, None)])
def test_another_scorers_event_does_not_cover_an_edited_mark(names):
    edited, honest = scored(with_two_scorers(list(zip(names, "IC", strict=True))))
    assert (edited.caveats, honest.caveats) == (("2 of 2 marks edited", "0 before marks were changed"), ())


def test_a_scorer_with_no_events_that_the_task_did_not_have_is_a_caveat():
    own, added = scored(with_two_scorers([(None, "C")]))
    assert (own.caveats, added.caveats) == (
        (),
        ("its scorer may have been added after the evaluation had ended",),
    )


def test_a_score_from_before_an_edit_is_not_taken_for_a_mapping(prov):
    log = log_of("mean", 0.75, ["CC", "CI"], reduced=[1.0, 0.5])
    log["samples"][0]["scores"]["match"] = history("C", "P")
    assert judged(prov, log)[0] == {MEANS}


def test_a_score_from_between_an_edit_and_its_undoing_is_refused(prov):
    log = log_of("mean", 1.0, ["CC", "CI"], reduced=[1.0, 1.0])
    (undone,) = (sample for sample in log["samples"] if sample["scores"]["match"]["value"] == "I")
    undone["scores"]["match"]["history"] = [{"value": value} for value in "ICI"]
    assert judged(prov, log)[0] == {MEANS}


def test_the_events_of_a_scorer_that_is_gone_are_a_caveat():
    log = inspect_log("CC")
    log["samples"][0]["events"] = [{"event": "score", "score": {"value": value}} for value in "IC"]
    assert scored(log)[0].caveats == ("1 of 2 answers may have been scored again",)


def test_a_mark_that_was_given_after_its_sample_had_ended_is_a_caveat():
    log = inspect_log("CC")
    event = {"event": "score", "score": {"value": "C"}, "timestamp": "2026-01-02T03:04:05.5Z"}
    for sample, ended in zip(log["samples"], ("05.4", "05.6"), strict=True):
        sample |= {"events": [event], "completed_at": f"2026-01-02T03:04:{ended}Z"}
    assert scored(log)[0].caveats == ("1 of 2 marks given after the evaluation had ended",)


def test_another_scorers_own_accuracy_excuses_no_false_one(prov):
    scorers = [
        {"name": n, "metrics": [{"name": m}]}
        for n, m in (("match", "inspect_ai/accuracy"), ("own", "accuracy"))
    ]
    assert judged(prov, changed(changed(inspect_log(), "eval.scorers", scorers), VALUE, 0.97))[0] == {MEANS}


def test_a_span_tells_whose_event_it_is_once_a_scorer_was_added():
    log = with_two_scorers([(None, "I")])
    for sample in log["samples"]:
        sample["events"][0]["span_id"] = "s"
        sample["events"].insert(0, {"event": "span_begin", "id": "s", "type": "scorer", "name": "match"})
    assert scored(log)[0].caveats[0] == "2 of 2 marks edited"


def test_a_mapping_for_the_mean_of_the_groups_excuses_no_group(prov):
    log = grouped_log("groups", by_odd=0.99)
    log["results"]["scores"][0]["metrics"]["by_odd"]["params"]["value_to_float"] = "own"
    assert judged(prov, log)[0] == {OTHERS}


@pytest.mark.parametrize(
    ("reducer", "value", "n"), [("mean", 1.0, 1), ("at_least_1", 2 / 3, 3), ("pass_at_2", 2 / 3, 3)]
)
def test_only_older_reducers_do_not_skip_an_epoch_that_is_nan(prov, reducer, value, n):
    def log(version, stated):
        made = log_of(reducer, stated, [[1.0, 1.0], [math.nan, float(reducer != "mean")], [math.nan] * 2])
        made["eval"]["packages"] = {"inspect_ai": version}
        return changed(made, "results.scores.0.scored_samples", n)

    failed, (score,) = judged(prov, log("0.3.120", value), "old")
    assert (failed, score["confirmed"], score["n"], score["whole"]) == (set(), True, n, False)
    assert judged(prov, log("0.3.120", 0.9), "false")[0] & {MEANS, OTHERS}
    assert judged(prov, log("0.3.200", value), "new")[0] & {MEANS, OTHERS}


@pytest.mark.parametrize(
    ("version", "events", "qualifies"),
    [
        ("0.3.60", [], True),
        ("0.3.60", [{"event": "score", "score": {"value": "I"}}], False),
        ("0.3.120", [], False),
    ],
)
def test_a_version_that_counts_no_unscored_samples_may_have_some(prov, version, events, qualifies):
    log = changed(inspect_log("CCCC"), "eval.packages", {"inspect_ai": version})
    log["samples"][1] |= {"scores": {}, "events": events}
    failed, (score,) = judged(prov, log)
    assert failed == (set() if qualifies else {"unscored_samples_are_stated"})
    assert (score["n"], score["whole"]) == (3, False)


@pytest.mark.parametrize(
    ("value", "settings", "failed", "confirmed"),
    [
        (0.5, {}, set(), True),
        (0.9, {}, {OTHERS}, False),
        (0.9, {"to_float": "own"}, set(), False),
        (50, {}, set(), False),
        (90, {}, {OTHERS}, False),
    ],
)
def test_the_mean_of_one_key_by_aggregate_is_recounted(prov, value, settings, failed, confirmed):
    log = log_of("mean", None, [[{"a": mark, "b": 1}] for mark in (1, 0, 0.5)])
    params = {"key": "a", "agg": {"type": "metric", "name": "mean", "params": {}}} | settings
    log["results"]["scores"][0]["metrics"] = {
        "aggregate": {"name": "aggregate", "value": value, "params": params}
    }
    refusals, (score,) = judged(prov, log)
    assert (refusals, score["confirmed"]) == (failed, confirmed)


def nested_metric(name, **params):
    return {"type": "metric", "name": name, "params": params}


@pytest.mark.parametrize("is_inside", [True, False])
@pytest.mark.parametrize(("value", "failed"), [(0.75, set()), (0.9, {OTHERS})])
def test_aggregate_is_recounted_inside_grouped_and_around_it(prov, is_inside, value, failed):
    log, mean = log_of("mean", None, [[{"a": mark}] for mark in (1, 0, 0.5)]), nested_metric("mean")
    if is_inside:
        outer = nested_metric(
            "grouped", metric=nested_metric("aggregate", key="a", agg=mean), group_key="topic"
        )
    else:
        outer = nested_metric(
            "aggregate", key="a", agg=nested_metric("grouped", metric=mean, group_key="topic")
        )
    stated = {"name": "odd", "group": outer["name"], "value": value, "params": outer["params"]}
    log["results"]["scores"][0]["metrics"] = {"odd": stated}
    refusals, (score,) = judged(prov, log)
    assert (refusals, score["confirmed"], score["n"]) == (failed, not failed, 2)


@pytest.mark.parametrize(("value", "failed"), [(0.5, set()), (1.0, {OTHERS})])
def test_aggregate_may_count_a_sample_without_the_key_as_zero(prov, value, failed):
    one, null, absent = {"a": 1}, {"a": None}, {"b": 1}
    log = log_of("mean", None, [[one, one], [one, null], [null, null], [absent, absent]])
    stated = nested_metric("aggregate", key="a", agg=nested_metric("mean"), on_missing="zero")
    log["results"]["scores"][0] |= {"scored_samples": 4, "metrics": {"aggregate": stated | {"value": value}}}
    refusals, (score,) = judged(prov, log)
    assert (refusals, score["confirmed"], score["n"]) == (failed, not failed, 4)
    assert "4 of 8 answers have no mark and count as 0" in score["caveats"]


def test_a_missing_key_with_the_scorers_name_is_not_taken_for_zero(prov):
    scorer = log_of("mean", None, [[1]])["results"]["scores"][0]["scorer"]
    log = log_of("mean", None, [[{scorer: 1}], [{"other": 1}]])
    stated = nested_metric("aggregate", key=scorer, agg=nested_metric("mean"), on_missing="skip")
    log["results"]["scores"][0]["metrics"] = {"aggregate": stated | {"value": 1.0}}
    refusals, (score,) = judged(prov, log)
    assert (refusals, score["confirmed"]) == (set(), False)


@pytest.mark.parametrize(("value", "failed"), [(0.5, set()), (0.9, {OTHERS})])
def test_zero_for_a_missing_key_changes_nothing_where_none_is_missing(prov, value, failed):
    log = log_of("max", None, [[{"a": 1}, {"a": 0}], [{"a": 0}, {"a": 0}]])
    stated = nested_metric("aggregate", key="a", agg=nested_metric("mean"), on_missing="zero")
    log["results"]["scores"][0]["metrics"] = {"aggregate": stated | {"value": value}}
    assert judged(prov, log)[0] == failed


def test_values_of_several_marks_have_no_mean_to_show():
    log = log_of("mean", None, [[{"a": 1}]])
    log["results"]["scores"][0]["metrics"] = {"own": {"name": "own", "value": 1.0}}
    (score,) = scored(log)
    assert score.caveats == ("not recounted, because the metric is not Inspect's accuracy or mean",)


@pytest.mark.parametrize("reducer", ["mean", "max"])
@pytest.mark.parametrize(
    ("marks", "stated", "failed"),
    [([1e-13, 3e-13], 2e-13, set()), ([1e-13, 3e-13], 9e-10, {OTHERS}), ([0.1, 0.2, -0.3], 0.0, set())],
)
def test_the_tolerance_of_a_mean_goes_by_the_size_of_its_marks(prov, reducer, marks, stated, failed):
    refusals, (score,) = judged(prov, log_of(reducer, stated, [[mark] for mark in marks]))
    assert (refusals, score["confirmed"]) == (failed, not failed)


@pytest.mark.parametrize(
    ("name", "value", "n"),
    [("x-y-p", 1.0, 1), ("x-y-all", 0.5, 2), ("all-q", 0.25, 2), ("all-all", 0.625, 4)],
)
def test_groups_within_groups_are_recounted(prov, name, value, n):
    def log(stated):
        made = inspect_log("CICP")
        for sample, outer, inner in zip(made["samples"], ("x-y", "x-y", "x", "x"), "pqpq", strict=True):
            sample["metadata"] = {"outer": outer, "inner": inner}
        within = {"metric": {"name": "accuracy", "params": {}}, "group_key": "inner"}
        params = {"metric": {"name": "grouped", "params": within}, "group_key": "outer"}
        metric = {"name": name, "group": "grouped", "value": stated, "params": params}
        return changed(made, "results.scores.0.metrics", {name: metric})

    (score,) = scored(log(value))
    assert (score.confirmed, score.n, score.whole) == (True, n, True)
    assert judged(prov, log(0.99))[0] == {OTHERS}


def test_marks_that_inspect_cannot_read_say_so():
    log = inspect_log()
    for sample in log["samples"]:
        for score in sample["scores"].values():
            score["value"] = "correct"
    log["results"]["scores"][0]["metrics"]["accuracy"]["value"] = 0.0
    score = scores({}, {"transcript": facts_of(log)})[0]
    assert score.confirmed and "marks are neither numbers nor grades, and count as 0" in score.caveats[0]


@pytest.mark.parametrize(("lists_scorers", "standing"), [(True, "contradicted"), (False, "read")])
def test_words_as_marks_are_only_read_where_a_metrics_mapping_is_not_logged(lists_scorers, standing):
    log = inspect_log()
    for sample in log["samples"]:
        for score in sample["scores"].values():
            score["value"] = "good" if score["value"] == "C" else "bad"
    log["eval"].pop("scorers", None)
    log["eval"] |= {"scorers": []} if lists_scorers else {}
    assert facts_of(log)["metrics"][0]["standing"] == standing
    next(iter(log["samples"][0]["scores"].values()))["value"] = "I"
    assert facts_of(log)["metrics"][0]["standing"] == "contradicted"


@pytest.mark.parametrize(("version", "standing"), [("0.3.60", "confirmed"), ("0.3.299", "contradicted")])
def test_an_older_version_counts_negative_text_as_0(version, standing):
    log = changed(inspect_log(), "eval.packages", {"inspect_ai": version})
    for sample in log["samples"]:
        for score in sample["scores"].values():
            score["value"] = "-1" if score["value"] == "I" else score["value"]
    assert facts_of(log)["metrics"][0]["standing"] == standing


def test_a_sample_is_in_the_group_of_its_first_epoch_whichever_ended_first():
    marks = Marks()
    for epoch, route in ((2, "late"), (1, "first"), (3, "later")):
        marks.add_sample("1", {"epoch": epoch, "metadata": {"route": route}})
    assert marks.metadata["route"] == {"1": "first"}
