"""What the header of an Inspect log states. Both its reader and its inspector ask here."""

import re
from typing import Any

from provenance.artifacts.reading import MalformedError
from provenance.formats.log_values import Revision, as_claims, as_count, is_number, items, members, seconds_of

from .metrics import scorings

_COMMIT = re.compile(r"[0-9a-f]{7,64}")


class Header:
    def __init__(self, value: Any) -> None:
        self._log = members(value)
        self.spec = members(self._log.get("eval"))
        if not all(isinstance(self.spec.get(field), str) for field in ("task", "model")):
            raise MalformedError("has a header without eval.task and eval.model")
        self._config = members(self.spec.get("config"))
        self._dataset = members(self.spec.get("dataset"))
        self._results = members(self._log.get("results"))
        self.status = str(self._log.get("status", "started"))
        self.invalidated = self._log.get("invalidated") not in (None, False)
        self.has_error = self._log.get("error") is not None
        stats = members(self._log.get("stats"))
        self.start, self.end = seconds_of(stats.get("started_at")), seconds_of(stats.get("completed_at"))
        """Rounded down to whole seconds."""
        self.epochs = 1 if self._config.get("epochs") is None else self._config["epochs"]
        if type(self.epochs) is not int or not 0 < self.epochs < 1 << 31:
            raise MalformedError("has an eval.config.epochs that is not a positive whole number")
        self.size = as_count(self._dataset.get("samples"))
        """Of the whole dataset."""
        self.reducers = items(self._config.get("epochs_reducer"))
        self.scorings = list(scorings(self.spec, self._results))
        self.reductions = items(self._results.get("sample_reductions"))
        """Only the oldest logs keep these in the header."""

    def revision(self) -> Revision:
        revision = members(self.spec.get("revision"))
        commit, dirty = revision.get("commit"), revision.get("dirty")
        found = _COMMIT.fullmatch(commit.strip().lower()) if isinstance(commit, str) else None
        return Revision(found[0] if found else None, None if dirty is None else dirty is not False)

    def is_no_later_than(self, release: int) -> bool:
        """Whether Inspect 0.3.`release` or an earlier one wrote it."""
        found = re.match(r"0\.3\.(\d{1,4})", str(members(self.spec.get("packages")).get("inspect_ai")))
        return found is not None and int(found[1]) <= release

    def has_scorer(self, name: str) -> bool:
        """Whether the evaluation was set up with it. A second scorer of one name gets a number."""
        names = {
            str(members(scorer).get("name")).rpartition("/")[2] for scorer in items(self.spec.get("scorers"))
        }
        return not names.isdisjoint((name, name.rstrip("0123456789")))

    def sample_ids(self) -> list[str] | None:
        ids = self._dataset.get("sample_ids")
        return [str(sample_id) for sample_id in ids] if isinstance(ids, list) else None

    def selected(self) -> int | None:
        """How many samples the settings select for each epoch. An id may be a pattern that selects more."""
        size, limit = self._dataset.get("samples"), self._config.get("limit")
        shards = members(self.spec.get("shards"))
        if shards.get("selection") == "ids":
            return len(self.sample_ids() or ())
        if shards.get("selection") == "count":
            return as_count(shards.get("sample_count"))
        if (chosen := self._config.get("sample_id")) is not None:
            return len(self.sample_ids() or (chosen if isinstance(chosen, list) else [chosen]))
        bounds = limit if isinstance(limit, list) else [0, size if limit is None else limit]
        if len(bounds) != 2 or not all(type(n) is int and is_number(n) for n in (size, *bounds)):
            return None
        return len(range(self._dataset["samples"])[bounds[0] : bounds[1]])

    def selection_caveats(self, held: int) -> list[str]:
        if self.size is None:
            return ["the log does not state the size of its dataset"]
        # A merged log has the settings of one of its shards.
        return selection_caveats(held, self.size, {} if self.spec.get("shards") else self._config)

    def claims(self) -> dict[str, Any]:
        """`scores` has the plain means of the marks, and `other_scores` every other metric."""
        scores: dict[str, dict[str, Any]] = {}
        others: dict[str, dict[str, Any]] = {}
        for scoring in self.scorings:
            for metric in scoring.metrics:
                (scores if metric.is_mean else others).setdefault(scoring.label, {})[metric.key] = (
                    metric.value
                )
        spec, plan = self.spec, members(self._log.get("plan"))
        counts = {name: self._results.get(f"{name}_samples") for name in ("total", "completed")}
        settings = ("task_version", "task_args", "model_args", "model_base_url", "model_roles", "packages")
        return as_claims(
            {
                "model": spec["model"],
                "task": spec["task"],
                "scores": scores,
                "other_scores": others,
                "samples": counts if self._results else None,
                "epochs": self.epochs,
                "status": self.status,
                "dataset": {name: value for name, value in self._dataset.items() if name != "sample_ids"},
                "config": self._config,
                "generate_config": plan.get("config"),
                "solvers": [members(step).get("solver") for step in items(plan.get("steps"))],
                **{name: spec.get(name) for name in (*settings, "revision", "created", "run_id", "task_id")},
            }
        )


def selection_caveats(held: int, size: int, config: dict[str, Any]) -> list[str]:
    if held >= size:
        return []
    if config.get("sample_id") is None and config.get("limit") == held:
        shuffled = " after a shuffle" if config.get("sample_shuffle") not in (None, False) else ""
        return [f"limited to {held:,} of {size:,}{shuffled}"]
    return [f"covers {held:,} of {size:,} samples, picked by whoever ran it"]
