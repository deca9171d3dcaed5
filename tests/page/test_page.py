"""What the public page says. test_browsers.py has how it behaves."""

import functools
import json
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from page_site import MARKUP, entry
from support import SAMPLES, needs_samples, write

from provenance.model.records import Binding, Execution, Manifest
from provenance.model.scores import Score
from provenance.page.model import Page
from provenance.page.render import render
from provenance.page.values import ROWS, Row, rows
from provenance.release.changes import ReleaseChanges, WithdrawnRun
from provenance.release.reasons import reasons_of
from provenance.verifier.verdict import Check


def page_of(*runs, groups=None, **more):
    return render(Page("Synthetic", "2026-01-02T03:04:05Z", list(runs), groups or {}, {}, **more))[
        "index.html"
    ]


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.pieces = [], []
        self.feed(html.decode())
        self.text = " ".join(" ".join(self.pieces).split())
        self.groups = json.loads(self.data)["opening"]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.tags and self.tags[-1][1].get("id") == "data" and data.strip():
            self.data = data
        else:
            self.pieces.append(data)

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]


def test_a_score_is_shown_with_its_counts_caveats_and_standing():
    scores = [Score(f"part/acc_{n}", 0.5, caveats=(f"caveat {n}",)) for n in range(7)]
    scores += [
        Score("report", 3, by="result", headline=True),
        Score("arc/acc,none", 0.99999999, 10, 1200, True, True, "samples_arc", ("limited",)),
    ]
    text = Parsed(page_of(entry(scores=scores))).text
    assert (
        "report 3 read in result, not confirmed arc · acc,none ≈1 n = 10 of 1,200 limited confirmed" in text
    )
    assert "part · acc_6 0.5 caveat 6 as stated" in text


def test_only_a_confirmed_path_and_what_is_under_it_is_confirmed():
    claims = {"config": {"seed": 1}, "config.seed": 2, "configs": 3, "a": {"b": [{"c": None}], "d": 4}}
    assert rows(claims, ["config", "a.b"]) == [
        Row("a.b[0].c", None, True),
        Row("a.d", "4", False),
        Row("config.seed", "1", True),
        Row('["config.seed"]', "2", False),
        Row("configs", "3", False),
    ]


@pytest.mark.parametrize(
    ("state", "status"), [("refused", "ok"), ("excluded", "ok"), ("qualified", "missing")]
)
def test_the_figures_of_an_unqualified_run_are_not_endorsed(state, status):
    strict = Score("strict", 0.5, confirmed=True, by="part_0")
    page = Parsed(page_of(entry(state=state, statuses=[status], scores=[strict])))
    assert page.values("data-standing") == ["excluded" if state == "excluded" else "refused"]
    assert "strict 0.5 not qualified" in page.text
    assert "strict 0.5 confirmed" in Parsed(page_of(entry(scores=[strict]))).text


def test_a_withheld_check_alone_puts_a_run_on_the_publishers_word():
    page = Parsed(page_of(entry(checks=[Check("recount", False, withheld=True)])))
    assert page.values("data-standing") == ["word"]
    assert "rests on the publisher's word for: recount" in page.text


def test_the_page_does_not_depend_on_the_order_of_its_runs():
    runs = [entry(f"run-{n}", {"score": score}) for n, score in ((10, 5), (2, 1), (9, 9))]
    runs += [entry("a", group=None), entry("z", group="archive")]
    shown = [row["id"] for group in Parsed(page_of(*runs)).groups for row in group["rows"]]
    assert shown == ["z", "run-2", "run-9", "run-10", "a"]
    assert page_of(*runs) == page_of(*reversed(runs))


def test_history_and_the_recorded_command_are_shown():
    run = entry(claims={"summary": "Went well.", "limitations": ["One seed."]}, notes=["not bound: image"])
    run.amendments = ["Wrong template."]
    run.run.execution = Execution(["python", "my eval.py"], started="2026-01-01T00:00:00Z", watched=[])
    gone = [{"id": "old", "group": None, "reason": "Leaked answers."}]
    text = Parsed(page_of(run, withdrawn=gone, previous={"name": "v1", "digest": "ab" * 32})).text
    for expected in (
        "Summary Went well. Limitations One seed. Amendments Wrong template.",
        "Not covered by the verdict not bound: image",
        "python 'my eval.py'",
        "Exit code: not recorded",
        "withdrawn old Reason: Leaked answers.",
        f"Follows the release v1 {'ab' * 32}",
    ):
        assert expected in text


def test_characters_that_hide_text_are_spelled_out():
    text = Parsed(page_of(entry(claims={"k\ud800": "a\u202eb\x00"}))).text
    assert r"k\ud800 a\u202eb\x00 as stated" in text


def test_deep_and_long_claims_are_shown_up_to_a_stated_limit():
    deep = functools.reduce(lambda inner, _: [inner], range(2000), {"bottom": "reached"})
    text = Parsed(page_of(entry(claims={"deep": deep, "long": [{"n": n} for n in range(ROWS + 5)]}))).text
    assert "bottom reached" in text
    assert f"Only the first {ROWS:,} values" in text


KEYS = st.sampled_from(
    ["score", "scores", "unverified_points", "models", "name", "modelId", "summary", "caveat"]
)
TEXTS = st.text(st.characters(exclude_categories=()), max_size=5) | st.just(MARKUP)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS | TEXTS, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=60)
@given(st.dictionaries(KEYS | TEXTS, VALUES, max_size=6))
def test_any_json_renders_as_text(value):
    page = Parsed(page_of(entry(claims=value, figures=value), groups={"bench": value}))
    assert [tag for tag, _ in page.tags if tag in ("img", "script")] == ["script", "script"]
    assert page.values("onerror") == []


def index_in(folder):
    (found,) = folder.rglob("index.html")
    return found


@needs_samples
def test_a_report_on_the_real_samples_shows_their_own_words(prov, tmp_path):
    prov("ingest", SAMPLES / "bench" / "catalog.json", SAMPLES / "bench" / "v0-agent" / "manifest.json")
    prov("report", "-o", "site", code=None)
    page = Parsed(index_in(tmp_path / "site").read_bytes())
    assert page.values("data-standing") == ["refused"] * 10
    for expected in (
        "This page is unsigned",
        "scope Curated full-gameplay development evaluations.",
        "caveat One familiar development slot",
        "status exploratory held-out calibration",
        "limitations Twenty public seeds",
        "quality · score 0.0 unverified points: ≈8.33",
        "progress score not recorded",
    ):
        assert expected in page.text
    unranked = [group["id"] for group in page.groups if group["unranked"]]
    assert unranked == ["eclair-native-20261104", "mt-ardent-h12-quality-20261112"]


def scored(id, value, model="m", name="acc", state="qualified", **score):
    return entry(id, {"model": model}, state, scores=[Score(name, value, headline=True, **score)])


def group_of(*runs, **prose):
    (group,) = Parsed(page_of(*runs, groups={"bench": prose})).groups
    return group


def order_of(*runs, **prose):
    return [row["id"] for row in group_of(*runs, **prose)["rows"]]


@pytest.mark.parametrize(
    ("flaw", "why"),
    [
        ({"state": "refused"}, "1 refused"),
        ({"state": "excluded"}, "1 excluded"),
        ({"n": 9, "of": 10}, "1 partial"),
        ({"whole": False}, "1 partial"),
        ({"n": 6, "of": 6, "whole": False}, "1 partial"),
        ({"name": "other"}, "1 without this score"),
    ],
)
def test_only_whole_scores_of_qualified_runs_are_ranked_and_averaged(flaw, why):
    group = group_of(scored("a", 0.99, **flaw), scored("b", 0.1), scored("c", 0.2))
    assert [row["id"] for row in group["rows"]] == ["c", "b", "a"]
    (line,) = group["charts"]["0"]["lines"]
    assert (line["text"], line["dots"], line["warnings"]) == ("0.15", [0.1, 0.2], f"not counted: {why}")
    assert line["facts"] == "2 attempts · 0.1 to 0.2 · not confirmed"


@pytest.mark.parametrize(
    ("caveat", "is_ranked"),
    [
        ("No stable ranking is established.", False),
        ("One slot; descriptive only.", False),
        ("These runs shouldn't be ranked.", False),
        ("A ranking would be premature.", False),
        ("The runs are not comparable.", False),
        ("Scores are not comparable across these groups.", True),
        ("No tools were allowed. Models are ranked by accuracy.", True),
    ],
)
def test_a_caveat_decides_on_ranking_unless_the_maintainer_does(caveat, is_ranked):
    runs = scored("a", 1), scored("b", 2)
    assert order_of(*runs, caveat=caveat) == (["b", "a"] if is_ranked else ["a", "b"])
    assert order_of(*runs, caveat=caveat, ranked=True) == ["b", "a"]
    assert order_of(*runs, caveat=caveat, ranked=False) == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "prose", "best"),
    [
        ("pass@1", {}, "high"),
        ("wikitext/word_perplexity,none", {}, "low"),
        ("loss_aversion/acc", {}, "high"),
        ("turns", {"lower_is_better": ["turns"]}, "low"),
    ],
)
def test_the_best_score_comes_first(name, prose, best):
    assert order_of(scored("high", 9, name=name), scored("low", "2", name=name), **prose)[0] == best


def test_other_weights_under_one_name_are_another_model():
    runs = [scored("a", 1), scored("b", 3)]
    for run, digit in zip(runs, "12", strict=True):
        run.run.bindings["model"] = Binding("model", "file", digit * 64)
    assert [line["name"] for line in group_of(*runs)["charts"]["0"]["lines"]] == [
        f"m ({d * 12})" for d in "21"
    ]


def test_well_known_metrics_are_shown_and_the_maintainer_may_ask_for_a_ranking(prov):
    metrics = {"BLEU": 31.5, "pass@1": 0.4, "rougeL": 0.2, "word_perplexity": 9.5}
    for run, turns in (("a", 9), ("b", 2)):
        claims = {**metrics, "seed": 1, "max_perplexity": 3, "turns": turns}
        prov.api.ingest_run(run, {"out": write(f"{run}.txt", run)}, group="g", claims=claims)
    described = '[group.g]\ncaveat = "No ranking."\nheadline = "turns"\nlower_is_better = ["turns"]\n'
    for folder, asked, order in (("plain", "", ["a", "b"]), ("ranked", "ranked = true", ["b", "a"])):
        prov("describe", "--config", write("prov.toml", described + asked))
        prov("report", "-o", folder)
        (group,) = Parsed(Path(folder, "index.html").read_bytes()).groups
        assert [metric["name"] for metric in group["metrics"]] == ["turns", *metrics]
        assert [row["id"] for row in group["rows"]] == order


def test_a_run_that_was_withdrawn_long_ago_is_not_news():
    gone = [{"id": id, "group": None, "reason": "Leaked."} for id in ("old", "recent")]
    changes = ReleaseChanges(withdrawn=[WithdrawnRun("recent", "Leaked.")])
    text = Parsed(page_of(withdrawn=gone, changes=changes, previous={"name": "v1", "digest": "ab" * 32})).text
    assert "What changed since v1 withdrawn recent Reason: Leaked. All verdicts" in text
    assert "1 run withdrawn in earlier releases" in text


def test_reasons_are_sentences_with_the_most_telling_first():
    checks = [
        Check("logged", False, "there are no samples; run lm_eval again with --log_samples: $tasks is []"),
        Check("recount", False, "claims.score is 0.9; artifacts.log.mean is 0.5"),
        Check("no_conflict", False, "it was declared in different ways; compare them with `prov diff`"),
        Check("private_rule", False, withheld=True),
    ]
    run = entry(state="refused", statuses=["missing", "missing"], checks=checks)
    run.reasons = ["part_0: corrupt", "private_rule: failed"]
    assert reasons_of(run.verdict, run.state, run.reasons) == [
        "The run was declared in ways that contradict each other.",
        "Evidence is missing: part 0, part 1.",
        "There are no samples.",
        "The run does not pass the check “recount”.",
        "The publisher found a fault that cannot be seen in what is published: private rule.",
    ]
    assert "--log_samples" not in Parsed(page_of(run)).text


@pytest.mark.parametrize(
    ("tool", "said"),
    [
        ("git+https://example.invalid/p.git", "pip install git+https://example.invalid/p.git"),
        ("https://example.invalid/p.whl", "pip install https://example.invalid/p.whl"),
        ("https://example.invalid/tools", "Get the tool from https://example.invalid/tools"),
        ("javascript:alert(1)", "pip install 'javascript:alert(1)'"),
        (None, "Ask the publisher where to get the tool."),
    ],
)
def test_the_page_says_where_the_tool_is(tool, said):
    assert said in Parsed(page_of(tool=tool, fingerprint="SHA256:synthetic")).text


@pytest.mark.parametrize(
    ("status", "flags"), [("ok", "--fetch-external"), ("withheld", "--fetch-external --trust-withheld")]
)
def test_the_command_has_only_the_flags_that_the_release_needs(status, flags):
    run = entry(statuses=["withheld", status], checks=[Check("recount", False, withheld=True)])
    external = {run.verdict.bindings[0].expected: "https://example.invalid/m"}
    page = page_of(
        run, external=external, fingerprint="SHA256:synthetic", address="https://example.invalid/v1/"
    )
    assert f"verify https://example.invalid/v1/ --key KEY.pub {flags} Copy" in Parsed(page).text


@pytest.mark.parametrize(("name", "is_mixed"), [("match/accuracy", True), ("easy-and-hard/acc", False)])
def test_a_chart_says_that_it_mixes_tasks(name, is_mixed):
    runs = [scored("a", 0.9, name=name), scored("b", 0.2, name=name)]
    for shown, task in zip(runs, ("easy", "hard"), strict=True):
        shown.run.claims["task"] = task
        shown.run.manifests = [Manifest("ab" * 32, "inspect", "log.eval")]
    (line,) = group_of(*runs)["charts"]["0"]["lines"]
    assert line["warnings"] == "tasks differ in this chart: this line is of easy, hard" * is_mixed
