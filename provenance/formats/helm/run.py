"""A HELM run: its stats against the stats of each instance, and those against the requests that were made."""

import json
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from provenance.common.credentials import secret_places
from provenance.common.names import brief, counted
from provenance.formats.folder import Folder, Found, Recount, agrees, as_score
from provenance.formats.log_runs import run_name
from provenance.formats.log_values import is_number, items, members
from provenance.model.scores import Score

from .worst_cases import derived_rows

_SPEC, _STATE, _ROWS, _STATS = "run_spec.json", "scenario_state.json", "per_instance_stats.json", "stats.json"
# These describe the requests, and not how well they were answered. They are recounted and not shown.
_BOOKKEEPING = ("num_", "finish_reason_", "training_", "inference_", "batch_size", "prompt_truncated")
_FOR_EVERY_INSTANCE = ("exact_match", "quasi_exact_match", "prefix_exact_match", "f1_score")


class _Instance(NamedTuple):
    id: str
    perturbation: str
    trial: str

    def __str__(self) -> str:
        return f"{self.id} of trial {self.trial}" + (" (perturbed)" if self.perturbation != "null" else "")


@dataclass
class _Tally:
    """One stat, over the rows that have it."""

    sums: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    counts: Counter[str] = field(default_factory=Counter)
    rows: Counter[_Instance] = field(default_factory=Counter)

    def mean(self) -> float | None:
        """HELM averages the instances of each trial, and then the trials."""
        mean = sum(self.sums[trial] / count for trial, count in self.counts.items()) / len(self.counts)
        return mean if is_number(mean) else None


def find(folder: Folder, signed: list[str]) -> Iterator[Found]:
    for place in sorted({place for place, file in map(posixpath.split, signed) if file in (_SPEC, _STATE)}):
        yield Found(place, {n: digest for n, digest in folder.under(place).items() if "/" not in n})


def read(folder: Folder) -> Recount:
    recount = Recount()
    absent = {_SPEC, _STATE, _ROWS, _STATS} - folder.members.keys()
    recount.missing += (f"{name} is absent" for name in absent)
    spec = folder.json(_SPEC, dict)
    adapter = members(spec.get("adapter_spec"))
    contexts, caveats = _requests(folder.json(_STATE, dict), adapter, recount)
    stats = [members(stat) for stat in folder.json(_STATS, list)]
    rows = folder.json(_ROWS, list)
    tallies = _tallies(list(derived_rows(rows, _BOOKKEEPING)), {}, Recount()) | _tallies(
        rows, contexts, recount
    )
    if not stats or not contexts:
        recount.missing.append("the run has no stats or no requests")
    scenario = str(spec.get("name")).partition(":")[0]
    _add_scores(scenario, _headline(spec, stats), stats, tallies, contexts, caveats, recount)
    if _is_limited(adapter, contexts):
        recount.scores[:] = [replace(score, whole=False) for score in recount.scores]
    recount.name = run_name(scenario, adapter.get("model"), [spec.get("name"), folder.members.get(_STATE)])
    recount.claims = {
        "model": adapter.get("model"),
        "model_deployment": adapter.get("model_deployment"),
        "task": scenario,
        "run_spec": spec.get("name"),
        "scenario": spec.get("scenario_spec"),
        "max_eval_instances": adapter.get("max_eval_instances"),
    }
    recount.secrets += secret_places(spec.get("scenario_spec"), f"{_SPEC}: scenario_spec")
    return recount


def _key(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _context(named: dict[str, Any]) -> str:
    """What the name of a stat has in common with the instances that it covers."""
    perturbation = members(named.get("perturbation")).get("name")
    return _key([named.get("split"), named.get("sub_split"), perturbation])


def _is_limited(adapter: dict[str, Any], contexts: dict[_Instance, str]) -> bool:
    return adapter.get("max_eval_instances") == len({instance.id for instance in contexts})


def _requests(
    state: dict[str, Any], adapter: dict[str, Any], recount: Recount
) -> tuple[dict[_Instance, str], list[str]]:
    """The context of each instance that was asked, and the caveats of every score."""
    contexts, failed = {}, 0
    if state and state.get("adapter_spec") != adapter:
        recount.altered.append(f"{_SPEC} and {_STATE} differ in their adapter_spec")
    for request in map(members, items(state.get("request_states"))):
        asked = members(request.get("instance"))
        trial = _key(request.get("train_trial_index"))
        instance = _Instance(str(asked.get("id")), _key(asked.get("perturbation")), trial)
        contexts[instance] = _context(asked)
        if not request.get("result"):
            recount.unfinished.append(f"{instance} has no response")
        failed += members(request.get("result")).get("success") is False
        if (model := members(request.get("request")).get("model")) not in (None, adapter.get("model")):
            recount.altered.append(f"requests went to {brief(model)}, which is not the run's model")
    trials, planned = len({instance.trial for instance in contexts}), adapter.get("num_train_trials", 1)
    if contexts and trials != planned:
        recount.missing.append(f"the run planned {brief(planned)} trials and holds {trials}")
    caveats = [f"{counted(failed, 'request')} failed"] if failed else []
    if _is_limited(adapter, contexts):
        caveats.append(f"limited to {counted(adapter['max_eval_instances'], 'instance')} over all splits")
    if trials > 1:
        caveats.append(f"the mean of {trials} trials")
    return contexts, caveats


def _tallies(rows: list[Any], asked: dict[_Instance, str], recount: Recount) -> dict[str, _Tally]:
    tallies: dict[str, _Tally] = defaultdict(_Tally)
    seen = set()
    for row in map(members, rows):
        trial = _key(row.get("train_trial_index"))
        instance = _Instance(str(row.get("instance_id")), _key(row.get("perturbation")), trial)
        seen.add(instance)
        names = set()
        for stat in map(members, items(row.get("stats"))):
            name, count, total = _key(stat.get("name")), stat.get("count"), stat.get("sum")
            if count == 0:
                continue
            if type(count) is not int or not 0 < count < 1 << 63 or not is_number(total):
                recount.altered.append(f"{instance} has no number for {_label(stat)}")
                continue
            if not agrees(stat.get("mean"), total / count):
                recount.altered.append(f"{instance} has a mean of {_label(stat)} that its sum does not give")
            tallies[name].sums[trial] += total
            tallies[name].counts[trial] += count
            names.add(name)
        for name in names:
            tallies[name].rows[instance] += 1
    if rows and asked:
        recount.missing += (f"{instance} has no stats" for instance in asked.keys() - seen)
        recount.extra += (f"{instance} has stats and no request" for instance in seen - asked.keys())
    return dict(tallies)


def _label(stat: dict[str, Any]) -> str:
    """Such as `exact_match/test`, or `exact_match/test/typos/worst`."""
    name = members(stat.get("name"))
    perturbation = members(name.get("perturbation"))
    parts = [name.get(key) for key in ("name", "split", "sub_split")]
    parts += [value for value in perturbation.values() if not isinstance(value, bool)]
    return "/".join(str(part) for part in parts if part is not None)


def _headline(spec: dict[str, Any], stats: list[dict[str, Any]]) -> str | None:
    """The run names no main metric. Take the first that it asks for, on test if it has that split."""
    arguments = (members(members(metric).get("args")) for metric in items(spec.get("metric_specs")))
    asked = [name for given in arguments for name in items(given.get("names"))]
    labels = {_label(stat) for stat in stats if stat.get("count")}
    wanted = (f"{name}/{split}" for split in ("test", "valid") for name in (*asked, *_FOR_EVERY_INSTANCE))
    return next((label for label in wanted if label in labels), None)


def _add_scores(
    scenario: str,
    headline: str | None,
    stats: list[dict[str, Any]],
    tallies: dict[str, _Tally],
    contexts: dict[_Instance, str],
    caveats: list[str],
    recount: Recount,
) -> None:
    sizes = Counter(context for _, context in {(i[:2], context) for i, context in contexts.items()})
    is_perturbed = any(instance.perturbation != "null" for instance in contexts)
    # Two metrics may give a stat of one name, and each then has a row of its own for it.
    stated_times = Counter(_key(stat.get("name")) for stat in stats)
    shown: Counter[str] = Counter()
    for stat in stats:
        name, label, value = members(stat.get("name")), _label(stat), as_score(stat.get("mean"))
        tally, of = tallies.get(_key(name)), sizes.get(_context(name))
        # One instance may be perturbed several times, and has one worst case.
        of = None if members(name.get("perturbation")).get("computed_on") in ("worst", "original") else of
        n = len({instance[:2] for instance in tally.rows}) if tally else None
        for instance, times in tally.rows.items() if tally else ():
            if times > stated_times[_key(name)]:
                recount.extra.append(f"{instance} has its stats {times} times")
        if name.get("name") in _FOR_EVERY_INSTANCE and "perturbation" not in name and (n or 0) < (of or 0):
            recount.missing.append(f"only {n or 0} of {of} instances have {label}")
        # HELM derives worst cases even where nothing was perturbed. They then repeat the plain stats.
        if label.startswith(_BOOKKEEPING) or ("perturbation" in name and not is_perturbed):
            is_size = name.get("name") == "num_instances" and "perturbation" not in name and contexts
            found = tally.mean() if tally else of or 0
            if (tally or is_size) and not agrees(value, found):
                recount.altered.append(f"{label} is stated as {brief(value)}, and the rows give {found}")
        elif tally or stat.get("count"):
            shown[label] += 1
            label += f" #{shown[label]}" if shown[label] > 1 else ""
            gap = [f"only {n} of {of} instances have it"] if n and of and n < of else []
            score = Score(f"{scenario}/{label}", value, n, of, label == headline, caveats=(*gap, *caveats))
            if tally:
                recount.add_recounted(score, tally.mean())
            else:
                recount.scores.append(score)
