import json

import pytest
from artifact_files import jsonl_bytes
from bundles import create, verified
from harness_folders import swe_bench_evaluation
from harness_logs import LmEval
from support import write
from verdicts import FILES, RECOUNT, case_and_evidence, rule, verdict_on

from provenance import InputError, Score
from provenance.common import limits

CLAIMS = {
    "score": 0.5,
    "other": 0.5,
    "name": "tiny",
    "seeds": [1, 2],
    "scores": {"a": 0.5, "b": 0.5},
    "pass.1": 0.5,
}
READ = "artifacts.result.document"
RECOUNTED = rule(f"near(claims.score, {RECOUNT}, 1e-9)", 'confirms = ["score"]')
NAMED = """
[[score]]
name = "corridor/solved"
value = "claims.score"
n = "artifacts.transcript.records"
of = "10"
caveats = "artifacts.transcript.records < 10 ? ['limited'] : []"
headline = true
"""


@pytest.mark.parametrize(
    ("expect", "confirms", "confirmed"),
    [
        ("claims.score == R", "score", ["score"]),
        ("math.abs(claims.score - R) < 0.001", "score", ["score"]),
        ("claims.score >= R && true", "score", []),
        ("claims.score >= 0.0 && claims.score == claims.other && claims.score == R", "score", ["score"]),
        ("near(claims.score, R, 0.01)", "score", ["score"]),
        ("near(claims.score, R, 0.3)", "score", []),
        ("claims['pass.1'] == R", "pass.1", ["pass.1"]),
        (f"claims.name.lowerAscii() == {READ}.name", "name", ["name"]),
        (f"claims.name.startsWith({READ}.name)", "name", []),
        (f"claims.seeds.sort() == {READ}.seeds", "seeds", ["seeds"]),
        (f"claims.seeds[0] == {READ}.seeds[0]", "seeds", []),
        (f"size(claims.seeds) == size({READ}.seeds)", "seeds", []),
        ("sum(claims.seeds) == artifacts.transcript.records + 1", "seeds", []),
        # A neighbour, or a key that came later.
        ("claims.scores.a == R", "scores.b", []),
        ("claims.scores.a == R", "scores", ["scores.a"]),
        (f"claims.scores == {READ}.by", "scores", ["scores"]),
        (f"claims.scores.all(k, claims.scores[k] == {READ}.by[k])", "scores", ["scores"]),
        (f"claims.scores.all(k, k == 'b' || claims.scores[k] == {READ}.by[k])", "scores", ["scores.a"]),
        (f"claims.scores.all(k, k in {READ}.by)", "scores", []),
        ("claims.scores == {'a': R, 'b': 0.5}", "scores", ["scores.a"]),
        # Never evaluated, or not decisive.
        ("true || claims.score == R", "score", []),
        ("claims.other > 0.0 ? true : claims.score == R", "score", []),
        ("claims.score == 0.5 && (true || claims.score == R)", "score", []),
        ("[1].filter(n, n > 1).all(n, claims.score == R)", "score", []),
        ("has(claims.score) && R > 0.0", "score", []),
        ("claims.score != R + 1.0", "score", []),
        # Against something that is not an artifact.
        ("claims.score == 0.5 && R > 0.0", "score", []),
        ("claims.score == claims.other && R > 0.0", "score", []),
        ("(claims.score == 0.5 || claims.score == R + 1.0) && R > 0.0", "score", []),
        ("claims.score * 2.0 == 1.0 || claims.score == R + 1.0", "score", []),
        ("claims.score == (R > 0.0 ? 0.5 : R)", "score", []),
        (f"claims.score == {READ}.?absent.orValue(0.5)", "score", []),
        (f"claims.score == {READ}.?absent.orValue(claims.other)", "score", []),
        ("claims.score + claims.other == 2.0 * R", "score", []),
    ],
)
def test_a_rule_confirms_only_what_it_compared_with_an_artifact(expect, confirms, confirmed):
    verdict = verdict_on(CLAIMS, rule(expect.replace("R", RECOUNT), f'confirms = ["{confirms}"]'))
    assert verdict.qualified and verdict.confirmed == confirmed
    assert any("does not confirm" in note for note in verdict.notes) == (confirmed != [confirms])
    if not confirmed:
        assert not any(score.confirmed for score in verdict.scores)


def test_a_key_with_a_dot_is_not_taken_for_a_nested_claim():
    claims = {"scores": {"a.b": 0.5, "a": {"b": 0.9}}}
    verdict = verdict_on(claims, rule(f"claims.scores['a.b'] == {RECOUNT}", 'confirms = ["scores"]'))
    assert verdict.confirmed == []
    assert [(score.value, score.confirmed) for score in verdict.scores] == [(0.9, False), (0.5, True)]


def test_plain_claims_that_look_like_scores_are_as_stated():
    claims = {
        "quality": {"score": 41.5, "unverified_points": 25 / 3, "components": {"depth": {"score": 1}}},
        "progressScore": None,
        "scores": {"arc": {"acc,none": "0.9", "acc_stderr,none": 0.01}},
        "maxScore": 100,
        "scoreVersion": 2,
        "accuracy": True,
    }
    assert verdict_on(claims).scores == [
        Score("quality/score", 41.5, headline=True, caveats=("unverified points: ≈8.33",)),
        Score("progressScore", None, headline=True),
        Score("arc/acc,none", "0.9", headline=True),
    ]


def test_a_score_is_confirmed_by_a_count_and_not_by_a_files_own_word():
    repeated = rule(f"claims.score == {READ}.score", 'confirms = ["score"]')
    (counted,), (read,) = (verdict_on({"score": 0.5}, policy).scores for policy in (RECOUNTED, repeated))
    assert (counted.confirmed, counted.by) == (True, "transcript")
    assert (read.confirmed, read.by) == (False, "result")
    both = rule(f"claims.score == {READ}.score && claims.score == {RECOUNT}", 'confirms = ["score"]')
    assert verdict_on({"score": 0.5}, both).scores == [counted]


@pytest.mark.parametrize("expect", ["claims.score == sum(%s)", "cel.bind(one, %s, claims.score == sum(one))"])
def test_the_sum_of_one_number_that_a_file_states_confirms_no_score(expect):
    policy = rule(expect % f"{READ}.seeds.filter(seed, seed > 1)", 'confirms = ["score"]')
    (score,) = verdict_on({"score": 2}, policy).scores
    assert (score.confirmed, score.by) == (False, "result")


@pytest.mark.parametrize(("claim", "tolerance", "confirmed"), [(1, 0.6, False), (0.5, 1e-9, True)])
def test_a_share_that_is_written_as_an_integer_is_held_to_the_same_tolerance(claim, tolerance, confirmed):
    policy = rule(f"near(claims.score, {RECOUNT} + {claim - 0.5} / 2.0, {tolerance})", 'confirms = ["score"]')
    (score,) = verdict_on({"score": claim}, policy).scores
    assert score.confirmed == confirmed


def test_past_the_limit_values_stay_as_stated(monkeypatch):
    monkeypatch.setattr(limits, "CONFIRMED_VALUES", 1)
    policy = rule(f"claims.scores.all(k, claims.scores[k] == {RECOUNT})", 'confirms = ["scores"]')
    assert verdict_on(CLAIMS, policy).confirmed == ["scores.a"]


@pytest.mark.parametrize(
    ("figure", "confirmed", "by"),
    [
        (RECOUNT, True, "transcript"),
        (f"size({READ}.seeds.filter(seed, seed > 1))", True, "result"),
        (f"{READ}.score", False, "result"),
        (f"mean({READ}.seeds)", True, "result"),
        (f"mean({READ}.seeds.filter(seed, seed > 1))", False, "result"),
        (f"mean({READ}.seeds.map(seed, {READ}.score))", False, "result"),
        (f"sum([{RECOUNT}, {READ}.score])", False, "result"),
        (f"{RECOUNT} * claims.other", False, "transcript"),
        (f"{RECOUNT} > 0.0 ? 1.0 : {RECOUNT}", False, "transcript"),
        ("claims.other", False, None),
    ],
)
def test_a_figure_is_confirmed_only_if_all_of_it_was_counted(figure, confirmed, by):
    (score,) = verdict_on({"other": 2.0}, rule("true", f'figures = {{ share = "{figure}" }}')).scores
    assert (score.name, score.confirmed, score.by) == ("share", confirmed, by)


def test_a_policy_names_a_score_with_its_counts_and_caveats():
    expected = Score("corridor/solved", 0.5, 2, 10, True, True, "transcript", ("limited",))
    assert verdict_on({"score": 0.5}, RECOUNTED + NAMED).scores == [expected]
    for claim, policy in ((0.9, RECOUNTED + NAMED), (0.5, NAMED)):
        (score,) = verdict_on({"score": claim}, policy).scores
        assert (score.confirmed, score.by, score.caveats) == (False, None, ("limited",))


@pytest.mark.parametrize("status", ["withheld", "missing"])
def test_without_its_artifact_a_score_is_as_stated_and_says_what_is_unknown(status):
    (score,) = verdict_on({"score": 0.5}, RECOUNTED + NAMED, **{status: ["transcript"]}).scores
    assert (score.confirmed, score.n) == (False, None)
    assert score.caveats == (f"its counts and caveats are unknown without transcript ({status})",)


@pytest.mark.parametrize("key", ['n = "0.5"', 'caveats = "[1]"', 'caveats = "claims.nothing"', 'when = "1"'])
def test_a_score_that_cannot_be_evaluated_refuses_the_run(key):
    verdict = verdict_on({"score": 0.5}, f'[[score]]\nname = "s"\nvalue = "claims.score"\n{key}')
    assert verdict.unmet == ["score s: failed"]


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ('[[score]]\nname = "s"', "score s: value is required"),
        (NAMED + NAMED, "another score has this name"),
        ('score = "claims.score"', r"written \[\[score\]\]"),
        (rule("1" + " + 1" * 5000 + " > 0"), "rule it: expect"),
    ],
)
def test_a_bad_score_is_an_error(policy, message):
    with pytest.raises(InputError, match=message):
        case_and_evidence({}, policy)


def test_a_score_and_its_caveat_go_everywhere_together(prov):
    write("t.jsonl", FILES["transcript"])
    prov("ingest", "--run", "r", "transcript=t.jsonl", "--claim", "score=0.5", "--group", "g")
    prov("policy", "use", write("p.toml", f'name = "p"\n{RECOUNTED}{NAMED}'), "--group", "g")
    create(prov, "g")
    expected = [Score("corridor/solved", 0.5, 2, 10, True, True, "transcript", ("limited",)).to_json()]
    assert prov.verdict("r")["scores"] == verified(prov)["runs"][0]["scores"] == expected
    assert prov.json("show", "r")["assessment"]["scores"] == expected
    for command in (("verify", "r"), ("show", "r"), ("release", "verify", "v1", "--key", "k.pub")):
        assert "corridor/solved 0.5 (n = 2 of 10; confirmed by transcript; limited)" in prov(*command).stdout
    with open("v1/index.html") as page:
        assert ">limited<" in page.read()


def test_a_policy_that_names_too_much_loads_with_a_warning(prov):
    write("t.jsonl", FILES["transcript"])
    prov(
        "ingest",
        "--run",
        "r",
        "transcript=t.jsonl",
        "--claim",
        "score=0.5",
        "--claim",
        "f1=1",
        "--group",
        "g",
    )
    write("p.toml", 'name = "p"\n' + RECOUNTED.replace('["score"]', '["score", "f1"]'))
    for command in (
        ("policy", "check", "p.toml"),
        ("policy", "use", "p.toml", "--group", "g"),
        ("verify", "r"),
    ):
        assert "rule it names f1 under `confirms`" in prov(*command).stderr
    assert prov.verdict("r")["confirmed"] == ["score"]


@pytest.mark.parametrize(
    ("claimed", "counted", "tolerance", "confirmed"),
    [
        (0.509, 0.5, 0.01, False),
        (0.012, 0.002, 0.011, False),
        (4040, 4000, 50, False),
        (1.0, 0.991, 0.01, False),
        (100, 99.1, 1, False),
        (99, 99.1, 1, True),
        (0.67, 0.661, 0.01, False),
        (0.01, 0.001, 0.01, False),
        (0.13, 0.125, 0.01, True),
        (4000, 4000, 50, True),
        (0.672, 2 / 3, 0.01, False),
        (0.67, 2 / 3, 0.01, True),
        (2 / 3, 2 / 3, 0.01, True),
        (66.7, 200 / 3, 0.5, True),
        (0.0, 0.0, 0.001, True),
    ],
)
def test_a_number_that_only_passes_within_the_tolerance_is_as_stated(claimed, counted, tolerance, confirmed):
    expect = f"near(claims.score, {RECOUNT} - 0.5 + {float(counted)}, {tolerance})"
    verdict = verdict_on({"score": claimed}, rule(expect, 'confirms = ["score"]'))
    assert (verdict.qualified, verdict.scores[0].confirmed) == (True, confirmed)


def test_a_floor_under_a_count_is_not_a_count():
    policy = rule(f"claims.score == math.greatest(0.9, {RECOUNT})", 'confirms = ["score"]')
    verdict = verdict_on({"score": 0.9}, policy)
    assert verdict.qualified and not verdict.scores[0].confirmed


def test_a_number_of_samples_that_is_only_claimed_says_so():
    named = RECOUNTED + '[[score]]\nname = "s"\nvalue = "claims.score"\nn = "claims.n"\n'
    (score,) = verdict_on({"score": 0.5, "n": 1000}, named).scores
    assert (score.confirmed, score.caveats) == (True, ("its `n` rests on a claim that no rule confirmed",))
    checked = (
        named + '[[rule]]\nname = "n"\nexpect = "claims.n == artifacts.transcript.records"\nconfirms = ["n"]'
    )
    assert verdict_on({"score": 0.5, "n": 2}, checked).scores[0].caveats == ()


def test_each_value_under_one_tolerance_is_judged_by_itself():
    policy = rule(
        f"claims.scores.all(k, near(claims.scores[k], {RECOUNT} / 1.5, 0.01))", 'confirms = ["scores"]'
    )
    claims = {"scores": {"a": 0.333, "b": 0.333, "c": 0.339, "d": 0.333, "e": 0.327}}
    assert verdict_on(claims, policy).confirmed == ["scores.a", "scores.b", "scores.d"]


ROWS = "artifacts.transcript"
TYPED = {
    "transcript": jsonl_bytes(
        [{"type": "answer", "mark": mark} for mark in (1, 0, None, None)] + [{"type": "end", "share": 0.5}]
    ),
    "result": json.dumps({"share": 0.5, "n": 900, "rows": [{"solved": True}, {"solved": False}]}).encode(),
}
LEFT_OUT = ("2 of 4 records have no mark and are left out",)


@pytest.mark.parametrize(
    ("count", "confirmed", "caveats"),
    [
        ("artifacts.result.fields.share.sum", False, ()),
        (f"{ROWS}.fields.share.sum", False, ()),
        (f"{ROWS}.by_type.end.share.sum", False, ()),
        (f"only(['end'].map(kind, {ROWS}.by_type[kind].share.sum))", False, ()),
        (f"double({ROWS}.fields.mark.sum) / double({ROWS}.fields.mark.count)", True, LEFT_OUT),
        (
            f"double({ROWS}.by_type.answer.mark.sum) / double({ROWS}.by_type.answer.mark.count)",
            True,
            LEFT_OUT,
        ),
        (f"2.0 * double({ROWS}.by_type.answer.mark.sum) / double({ROWS}.types.answer)", True, ()),
        (f"mean({READ}.rows.map(row, row.solved ? 1.0 : 0.0))", True, ()),
        (f"mean({READ}.rows.map(row, 0.5))", False, ()),
    ],
)
def test_a_tally_of_one_value_is_only_read_and_one_that_skips_records_says_so(count, confirmed, caveats):
    for policy in (
        rule(f"claims.score == {count}", 'confirms = ["score"]'),
        rule("true", f'figures = {{ score = "{count}" }}'),
        f'[[score]]\nname = "score"\nvalue = "{count}"',
    ):
        score = verdict_on({"score": 0.5}, policy, files=TYPED).scores[0]
        assert (score.value, score.confirmed, score.caveats) == (0.5, confirmed, caveats)
        assert score.whole == (not caveats)


def test_a_number_of_samples_that_is_only_read_says_so():
    policy = f'[[score]]\nname = "s"\nvalue = "{ROWS}.fields.mark.sum"\nn = "{READ}.n"'
    (score,) = verdict_on({}, policy, files=TYPED).scores
    assert (score.confirmed, score.caveats) == (True, ("its `n` is read in result, not counted",))


@pytest.mark.parametrize("size", [4, 100])
@pytest.mark.parametrize("is_found", [False, True])
def test_a_harness_score_under_another_name_keeps_its_caveats(prov, size, is_found):
    logs = LmEval(filters=["none"])
    logs.results["n-samples"]["quiz"]["original"], logs.results["config"]["limit"] = size, 4
    path = logs.write()
    if not is_found:
        prov("ingest", path, "--id", "r")
    file = f"logs/{path.name}" if is_found else "result"
    read = ("--claim-from", f"main={file}:/results/quiz/exact_match,none")
    prov("ingest", "--run", "r", *["logs=out"] * is_found, *read, "--claim", "accuracy=75")
    write("p.toml", 'name = "p"\n[[score]]\nname = "percent"\nvalue = "100.0 * claims.main"')
    (verdict,) = prov.json("verify", "r", "--policy", "p.toml")["runs"]
    own = {s["name"]: (s["caveats"], s["whole"]) for s in verdict["scores"] if "/" not in s["name"]}
    caveats = ["may rest on quiz/exact_match: limited to 4 of 100"] * (size > 4)
    assert own == dict.fromkeys(("percent", "main", "accuracy"), (caveats, not caveats))


REPORT = {
    "models": [{"name": "a", "score": 0.5}, {"name": "b", "score": 0.9}],
    "rows": [{"task": task, "mark": mark, "epochs": [mark]} for task in "ab" for mark in (1.0, 0.0)],
    "marks": {"x": 0.25, "y": 0.75},
}


@pytest.mark.parametrize(
    ("value", "confirmed"),
    [
        ("only(['a'].map(k, mean(D.rows.filter(r, r.task == k).map(r, r.mark))))", True),
        ("only(['a'].map(k, mean(D.models.filter(m, m.name == k).map(m, m.score))))", False),
        ("cel.bind(d, D, cel.bind(own, d.rows.map(r, r.mark), mean(own)))", True),
        ("cel.bind(k, 'a', sum(D.models.map(m, m.name == k, m.score)))", False),
        ("cel.bind(k, D.?absent, sum(D.models.map(m, m.name == k.orValue('a'), m.score)))", False),
        ("sum(D.models.map(m, m.name == 'a' ? m.score : 0.0))", False),
        ("sum(D.models.map(m, m.name == 'a', m.score)) * mean(D.rows.map(r, r.mark)) * 2.0", False),
        ("mean(D.rows.map(r, r.?mark.orValue(0.0)))", True),
        ("mean(D.marks.map(k, D.marks[k]))", True),
        ("mean([D.marks.x, D.marks.y].map(x, double(x)))", False),
        ("mean([D.marks.x] + [D.marks.y])", False),
        ("mean(D.rows.map(r, mean(r.epochs)))", True),
        ("sum(D.models.map(m, sum([m].map(one, one.name == 'a', one.score))))", False),
        ("mean(D.rows.map(r, sum(D.models.map(m, m.name == 'a', m.score))))", False),
        ("cel.bind(both, [D.marks.x, D.marks.y], mean(both.filter(x, x != null)))", False),
        ("mean(['x', 'y'].map(k, D.marks[k]))", False),
        ("mean([D.models[0].score, D.models[0].score].flatten())", False),
        ("mean(D.rows.map(r, r.mark > 0.0 ? 100.0 : 0.0)) / 100.0", True),
        ("mean(D.rows.map(r, {'m': r.mark}).filter(e, e.m != null).map(e, e.m))", True),
        ("mean([D.rows[0], D.rows[1]].map(r, r.mark > 0.0 ? 1 : 0))", False),
        ("mean(lists.range(size(D.rows)).map(i, D.rows[i].mark))", True),
        ("mean(D.rows.map(r, D.models[0].score))", False),
        ("mean(D.rows.map(r, only(D.models.filter(m, m.name == 'a')).score))", False),
        ("size(D.rows) > 0 ? 0.25 + 0.25 : double(size(D.rows))", False),
        ("0.5 + 0.0 * double(size(D.rows))", False),
        ("0.5 * double(size(D.rows)) / double(size(D.rows))", False),
        ("double(size(D.rows) - size(D.rows)) + 0.5", False),
        ("1.0 - double(size(D.rows.filter(r, r.mark == 0.0))) / double(size(D.rows))", True),
    ],
)
def test_a_stated_figure_or_a_constant_is_no_count_however_it_is_reached(value, confirmed):
    value, files = value.replace("D", READ), {"result": json.dumps(REPORT).encode()}
    for policy in (
        rule(f"near(claims.score, {value}, 1e-9)", 'confirms = ["score"]'),
        rule("true", f'figures = {{ score = "{value}" }}'),
        f'[[score]]\nname = "score"\nvalue = "{value}"',
    ):
        verdict = verdict_on({"score": 0.5}, policy, files=files)
        assert (verdict.qualified, verdict.scores[0].value, verdict.scores[0].confirmed) == (
            True,
            0.5,
            confirmed,
        )


@pytest.mark.parametrize(
    ("values", "confirmed"),
    [("rows.map(r, r.task == k, r.mark)", True), ("models.map(m, m.name == k, m.score)", False)],
)
@pytest.mark.parametrize(
    "loop", ["all(k, claims.scores[k] == %s)", "filter(k, claims.scores[k] != %s) == []"]
)
def test_scores_by_key_are_confirmed_only_if_each_is_over_several_values(loop, values, confirmed):
    policy = rule("claims.scores." + loop % f"mean({READ}.{values})", 'confirms = ["scores"]')
    verdict = verdict_on({"scores": {"a": 0.5}}, policy, files={"result": json.dumps(REPORT).encode()})
    assert [(score.confirmed, score.by) for score in verdict.scores] == [(confirmed, "result")]


def test_a_category_with_one_sample_is_counted_like_the_others():
    rows = [*REPORT["rows"], {"task": "c", "mark": 1.0}]
    expect = f"claims.scores.all(k, claims.scores[k] == mean({READ}.rows.map(r, r.task == k, r.mark)))"
    files = {"result": json.dumps({"rows": rows}).encode()}
    verdict = verdict_on({"scores": {"c": 1.0, "a": 0.5}}, rule(expect, 'confirms = ["scores"]'), files=files)
    assert [score.confirmed for score in verdict.scores] == [True, True]


def test_the_mean_of_the_scores_in_a_harnesss_results_is_only_read(prov):
    log = LmEval(filters=("strict", "loose"))
    prov("ingest", "--run", "r", f"result={write('results.json', log.results)}")
    value = f"mean({READ}.results.quiz.map(k, k.startsWith('exact_match,'), {READ}.results.quiz[k]))"
    policy = write("p.toml", f'name = "p"\n[[score]]\nname = "s"\nvalue = "{value}"')
    (score,) = prov.json("verify", "r", "--policy", policy, "--dry-run")["runs"][0]["scores"]
    assert (score["confirmed"], score["by"]) == (False, "result")


@pytest.mark.parametrize(
    ("value", "caveat"),
    [
        ("mean(D.rows.filter(r, r.error == null).map(r, r.mark))", "its filter leaves out 1 of 3 items"),
        (
            "T.fields.mark.sum / double(size(D.rows.filter(r, r.error == null)))",
            "its filter leaves out 1 of 3 items",
        ),
        (
            "T.fields.mark.sum / double(size(D.rows) - size(D.rows.filter(r, r.error != null)))",
            "its filter leaves out 1 of 3 items",
        ),
        ("mean(D.rows.filter(r, r.error != 'timeout').map(r, r.mark))", "its filter leaves out 1 of 3 items"),
        (
            "T.fields.mark.sum / double(size(D.rows.filter(r, r.error == null))"
            " + size(D.rows.filter(r, r.error == 'wrong')))",
            None,
        ),
        (
            "cel.bind(n, double(size(D.rows.filter(r, r.error == null))), T.fields.mark.sum / n)",
            "its filter leaves out 1 of 3 items",
        ),
        (
            "mean(D.rows.map(r, r.type != 'header' && r.error == null, r.mark))",
            "its filter leaves out 1 of 3 items",
        ),
        ("mean(D.rows.map(r, r.type == 'result' && r.error == null, r.mark))", None),
        ("mean(D.rows.filter(r, r.ok).map(r, r.mark))", "its filter leaves out 1 of 3 items"),
        ("mean(D.rows.map(r, r.ok != false, r.mark))", "its filter leaves out 1 of 3 items"),
        ("mean(D.rows.map(r, has(r.mark), r.mark))", "its filter leaves out 1 of 3 items"),
        (
            "cel.bind(ok, D.rows.filter(r, r.error == null), cel.bind(m, ok.map(r, r.mark), mean(m)))",
            "its filter leaves out 1 of 3 items",
        ),
        (
            "T.by_type.result.mark.sum / double(T.by_type.result.mark.count)",
            "1 of 3 records have no mark and are left out",
        ),
        (
            "T.fields.mark.sum / double(T.records - 2 - T.fields.error.count)",
            "1 of 3 records have error and may be left out",
        ),
        ("mean(D.rows.map(r, r.type == 'result', r.mark))", None),
        ("mean(D.rows.map(r, has(r.type), r.?mark.orValue(0.5)))", None),
        ("T.fields.mark.sum / double(T.fields.mark.count)", "1 of 3 records have no mark and are left out"),
        ("T.fields.mark.sum / double(T.fields.took.count)", "1 of 3 records have no took and are left out"),
    ],
)
def test_a_mean_that_drops_its_errors_says_so(value, caveat):
    rows = [{"type": "result", "mark": mark, "took": 1, "error": None, "ok": True} for mark in (1.0, 0.0)]
    rows.append({"type": "error", "error": "timeout", "ok": False})
    events = [{"type": "tool_error"}, {"type": "interrupt"}]
    files = {"result": json.dumps({"rows": rows}).encode(), "transcript": jsonl_bytes(rows + events)}
    value = value.replace("D.", f"{READ}.").replace("T.", f"{ROWS}.")
    for policy in (
        rule(f"claims.score == {value}", 'confirms = ["score"]'),
        f'[[score]]\nname = "score"\nvalue = "{value}"',
    ):
        score = verdict_on({"score": 0.5}, policy, files=files).scores[0]
        assert (score.confirmed, score.caveats, score.whole) == (True, (caveat,) * bool(caveat), not caveat)


def test_a_mean_of_the_scores_that_a_harness_states_is_only_read(prov):
    prov("ingest", LmEval(["a", "b"]).write(), "--id", "run")
    stated = "artifacts.result.lm_eval_results.tasks.map(t, t.scores[0].value)"
    policy = write("p.toml", f'name = "p"\n[[score]]\nname = "macro"\nvalue = "mean({stated})"')
    (run,) = prov.json("verify", "run", "--policy", policy)["runs"]
    (macro,) = (score for score in run["scores"] if score["name"] == "macro")
    assert (macro["confirmed"], macro["by"]) == (False, "result")


@pytest.mark.parametrize(("claim", "qualifies"), [(0.5, True), (50, True), (0.9, False)])
@pytest.mark.parametrize(
    "policy",
    [
        rule(f"claims.scores.acc == {RECOUNT}", 'confirms = ["scores"]'),
        f'[[score]]\nname = "acc"\nvalue = "{RECOUNT}"',
    ],
)
def test_a_claim_may_not_contradict_a_policys_count_of_its_name(policy, claim, qualifies):
    verdict = verdict_on({"acc": claim, "scores": {"acc": 0.5}}, policy)
    failed = [check.detail for check in verdict.checks if not check.passed]
    assert failed == ([] if qualifies else ["it claims acc 0.9, and the samples give 0.5"])


@pytest.mark.parametrize(("key", "confirmed"), [("mark", True), ("acc,none", False), ("meanScore", False)])
def test_a_mean_of_what_is_named_as_a_subtotal_is_only_read(key, confirmed):
    files = {"result": json.dumps({"a": {key: 0.25}, "b": {key: 0.75}}).encode()}
    policy = f'[[score]]\nname = "s"\nvalue = "mean({READ}.map(t, {READ}[t][\'{key}\']))"'
    (score,) = verdict_on({}, policy, files=files).scores
    assert (score.value, score.confirmed, score.by) == (0.5, confirmed, "result")


def test_a_mean_over_a_map_that_is_named_as_subtotals_is_only_read():
    files = {"result": json.dumps({"accuracy": {"math": 0.25, "law": 0.75}}).encode()}
    policy = f'[[score]]\nname = "s"\nvalue = "mean({READ}.accuracy.map(k, {READ}.accuracy[k]))"'
    (score,) = verdict_on({}, policy, files=files).scores
    assert (score.value, score.confirmed) == (0.5, False)


def test_a_policys_score_with_the_name_of_a_counted_one_shows_the_count(prov):
    prov("ingest", "--run", "r", f"results={LmEval(filters=('none',)).write().parent}", "--claim", "mine=0.9")
    policy = write("p.toml", 'name = "p"\n[[score]]\nname = "quiz/exact_match"\nvalue = "claims.mine"')
    score = prov.json("verify", "r", "--policy", policy)["runs"][0]["scores"][0]
    assert score["value"] == 0.9 and "the samples give quiz/exact_match 0.75" in score["caveats"]


def test_a_claim_times_the_size_of_what_a_filter_kept_says_so():
    files = {"result": json.dumps([{"mark": 1}, {"mark": 0}, {"mark": None}]).encode()}
    kept = f"{READ}.filter(r, r.mark != null)"
    expect = f"near(claims.score * double(size({kept})), sum({kept}.map(r, r.mark)), 1e-9)"
    (score,) = verdict_on({"score": 0.5}, rule(expect, 'confirms = ["score"]'), files=files).scores
    assert (score.confirmed, score.caveats) == (True, ("its filter leaves out 1 of 3 items",))


@pytest.mark.parametrize(("claim", "qualifies"), [(0.5, True), (50, True), (0.9, False)])
def test_a_policys_count_may_be_the_percentage(claim, qualifies):
    policy = f'[[score]]\nname = "acc"\nvalue = "100.0 * {RECOUNT}"'
    assert verdict_on({"acc": claim}, policy).qualified == qualifies


def scored_by(prov, harness, value, more=""):
    text = f'name = "p"\nextends = "{harness}"\n[[score]]\nname = "mine"\nvalue = "{value}"\n{more}'
    return prov.verdict("r", "--policy", write("p.toml", text))["scores"][0]


def test_a_mean_of_the_scores_of_a_harnesss_folder_is_only_read(prov):
    prov("ingest", swe_bench_evaluation(), "--id", "r")
    score = scored_by(prov, "swe-bench", "mean(artifacts.evaluation.recount.scores.map(s, s.value))")
    assert (score["confirmed"], score["by"]) == (False, "evaluation")


def test_a_number_that_is_worked_out_from_a_limited_score_stays_partial(prov):
    logs = LmEval(filters=["none"])
    logs.results["n-samples"]["quiz"]["original"], logs.results["config"]["limit"] = 100, 4
    prov("ingest", logs.write(), "--id", "r")
    wrong = "1.0 - artifacts.samples_quiz.fields.exact_match.sum / 4.0"
    score = scored_by(prov, "lm-eval", wrong, 'n = "4"\nof = "4"')
    assert (score["whole"], score["caveats"]) == (
        False,
        ["may rest on quiz/exact_match: limited to 4 of 100"],
    )


def test_a_score_over_several_tasks_has_the_limit_of_any(prov):
    logs = LmEval(["a", "b"], filters=["none"])
    logs.results["n-samples"]["b"]["original"], logs.results["config"]["limit"] = 100, 4
    prov("ingest", logs.write(), "--id", "r")
    total = "artifacts.samples_a.fields.exact_match.sum + artifacts.samples_b.fields.exact_match.sum"
    score = scored_by(prov, "lm-eval", f"({total}) / 16.0")
    assert (score["confirmed"], score["by"], score["whole"]) == (True, "samples_*", False)


@pytest.mark.parametrize(
    ("value", "is_whole"),
    [
        ("mean(D.map(t, double(size(t.trials.filter(x, x.status == 'pass'))) / 2.0))", True),
        ("mean(D.filter(t, 'mark' in t && type(t.mark) != null_type).map(t, t.mark))", False),
    ],
)
def test_a_filter_leaves_items_out_only_if_it_chooses_them(value, is_whole):
    trials = {"trials": [{"status": "pass"}, {"status": "fail"}]}
    files = {"result": json.dumps([trials | {"mark": 1}, trials | {"mark": 0}, trials]).encode()}
    policy = f'[[score]]\nname = "s"\nvalue = "{value}"'.replace("D.", f"{READ}.")
    (score,) = verdict_on({}, policy, files=files).scores
    assert (score.value, score.confirmed, score.whole) == (0.5, True, is_whole)


@pytest.mark.parametrize(
    ("test", "confirmed"),
    [("r.id in claims.solved", False), ("r.id >= claims.cut", False), ("r.id >= 2", True)],
)
def test_a_count_whose_marks_a_claim_decides_is_not_confirmed(test, confirmed):
    files = {"result": json.dumps([{"id": 1}, {"id": 2}]).encode()}
    policy = rule(f"claims.score == mean({READ}.map(r, {test} ? 1 : 0))", 'confirms = ["score"]')
    (score,) = verdict_on({"score": 0.5, "solved": [2], "cut": 2}, policy, files=files).scores
    assert score.confirmed == confirmed


def test_a_count_that_a_harnesss_own_results_decide_is_only_read(prov):
    rows = write("rows.json", [{"task": "quiz"}, {"task": "other"}])
    prov("ingest", "--run", "r", f"result={write('results.json', LmEval().results)}", f"rows={rows}")
    value = f"size(artifacts.rows.document.filter(r, r.task in {READ}.results))"
    policy = write("p.toml", f'name = "p"\n[[score]]\nname = "s"\nvalue = "{value}"')
    (score,) = prov.json("verify", "r", "--policy", policy)["runs"][0]["scores"]
    assert (score["value"], score["confirmed"], score["by"]) == (1, False, "result")


@pytest.mark.parametrize(("claim", "qualifies"), [(0.5, True), (0.99, False)])
def test_a_claim_of_any_name_is_held_to_the_score_that_a_policy_gives_that_name(claim, qualifies):
    verdict = verdict_on({"solved": claim}, f'[[score]]\nname = "solved"\nvalue = "{RECOUNT}"')
    assert verdict.qualified == qualifies


@pytest.mark.parametrize(
    ("mark", "confirmed"),
    [
        ("r.?mark.orValue(1.0)", True),
        ("r.?error.orValue('') == '' ? 1 : 0", True),
        ("r.?lost.orValue(1.0)", False),
        ("r.?a == r.?b ? 1.0 : 0.0", False),
    ],
)
def test_a_mean_of_fields_that_no_item_has_is_not_confirmed(mark, confirmed):
    files = {"result": json.dumps([{"mark": 1.0}, {"mark": 0.5}, {}]).encode()}
    policy = f'[[score]]\nname = "s"\nvalue = "mean({READ}.map(r, {mark}))"'
    assert verdict_on({}, policy, files=files).scores[0].confirmed == confirmed


def test_a_field_that_is_only_tested_may_be_named_as_a_rate():
    files = {"result": json.dumps([{"pass_rate": 1.0}, {"pass_rate": 0.5}]).encode()}
    policy = f'[[score]]\nname = "s"\nvalue = "mean({READ}.map(r, r.pass_rate == 1.0 ? 1 : 0))"'
    assert verdict_on({}, policy, files=files).scores[0].confirmed


def test_a_mean_over_flattened_lists_is_confirmed():
    files = {"result": json.dumps([{"rows": [{"mark": 1.0}, {"mark": 0.5}]}]).encode()}
    policy = f'[[score]]\nname = "s"\nvalue = "mean({READ}.map(t, t.rows).flatten().map(r, r.mark))"'
    assert verdict_on({}, policy, files=files).scores[0].confirmed


@pytest.mark.parametrize(
    "value",
    [
        f"mean({READ}.rows.map(r, r.id in {READ}.solved ? 1 : 0))",
        f"mean({READ}.rows.map(r, r.id == 1 ? 0.9 : 0.8))",
        f"double({ROWS}.fields.solved.sum) / double({ROWS}.records)",
    ],
)
def test_what_a_report_a_constant_or_a_summary_line_decides_is_not_confirmed(value):
    rows = [{"type": "episode", "solved": solved} for solved in (True, False)] + [
        {"type": "summary", "solved": 1}
    ]
    report = {"rows": [{"id": 1}, {"id": 2}], "solved": [1]}
    files = {"result": json.dumps(report).encode(), "transcript": jsonl_bytes(rows)}
    (score,) = verdict_on({}, f'[[score]]\nname = "s"\nvalue = "{value}"', files=files).scores
    assert not score.confirmed
