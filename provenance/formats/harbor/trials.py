"""The trials of a Harbor job, each checked against its own files."""

import json
import posixpath
from collections.abc import Iterator
from contextlib import suppress
from math import isclose
from typing import Any, NamedTuple

from provenance.common.credentials import secret_places
from provenance.common.names import brief
from provenance.formats.document import Document
from provenance.formats.folder import Folder, Recount, subfolders
from provenance.formats.log_values import is_number, items, members, seconds_of
from provenance.store import Stream

_REWARD_FILES = ("verifier/reward.json", "verifier/reward.txt")
_REWARD_BYTES = 1 << 20


class Trial(NamedTuple):
    name: str
    id: str
    job_id: Any
    task: str
    locked_as: str
    """How the job's lock names its task."""
    agent: str
    model: str | None
    dataset: str
    rewards: dict[str, Any]
    """As the verifier gave them, even if an error voids them."""
    errors: frozenset[str]
    is_voided: bool
    """By the policy of one of its errors."""
    stated_valid: Any
    """None before Harbor 0.26, which counted a trial without a reward as 0."""
    is_finished: bool
    span: tuple[float, float] | None
    """When it began and ended."""
    secrets: list[str]
    steps: dict[str, dict[str, Any] | None]
    """Of a task in several steps, the rewards of each that ran, or None where its verifier gave no result."""

    @property
    def counted_rewards(self) -> dict[str, Any]:
        return {} if self.is_voided else self.rewards


def task_key(task: Any) -> str:
    """The same for a task in a trial's settings and in the lock, which may leave out its organisation."""
    named = members(task).get("path") or members(task).get("name") or ""
    return str(named).replace("\\", "/").rstrip("/").rpartition("/")[2]


def read_trials(folder: Folder, recount: Recount) -> dict[str, Trial]:
    """By the name of its folder."""
    files = subfolders(folder.members)
    results = folder.read([f"{name}/result.json" for name in sorted(files)], _trial)
    trials = {name.partition("/")[0]: trial for name, trial in results.items() if trial}
    for name in files.keys() - trials.keys():
        if {"trial.log", *_REWARD_FILES} & files[name] or ("__" in name and "config.json" in files[name]):
            recount.missing.append(f"{name} has no trial result")
    homes = (home for name, trial in trials.items() for home in (name, *_step_folders(name, trial)))
    written = folder.look([f"{home}/{file}" for home in homes for file in _REWARD_FILES], _written_rewards)
    seen: dict[str, str] = {}
    for name, trial in trials.items():
        if trial.name != name or seen.setdefault(trial.id, name) != name:
            recount.extra.append(f"{name} is a copy of the trial {seen.get(trial.id, trial.name)}")
        if not trial.is_finished or "CancelledError" in trial.errors:
            recount.unfinished.append(f"{name} is unfinished or was cancelled")
        recount.altered += (f"{name} {fault}" for fault in _faults(trial, _written_in(name, written)))
        recount.altered += _step_faults(name, trial, written)
        recount.secrets += (f"{name}/result.json: {place}" for place in trial.secrets)
    return trials


def failure_of_lone_trial(folder: Folder, result: str) -> str | None:
    """`harbor trial start` exits with 0 however its trial ends."""
    if not (trial := folder.read([result], _trial).get(result)):
        return None
    if not trial.is_finished or not trial.counted_rewards:
        return f"is a Harbor trial that ended with {', '.join(sorted(trial.errors)) or 'no reward'}"
    files = [posixpath.join(posixpath.dirname(result), file) for file in _REWARD_FILES]
    return next(_faults(trial, list(folder.look(files, _written_rewards).values())), None)


def has_reward_file(folder: Folder, trial: Trial) -> bool:
    homes = [home for home, rewards in _step_folders(trial.name, trial).items() if rewards] or [trial.name]
    return all(any(f"{home}/{file}" in folder.members for file in _REWARD_FILES) for home in homes)


def _written_in(home: str, written: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    return [written[path] for file in _REWARD_FILES if (path := f"{home}/{file}") in written]


def _step_folders(name: str, trial: Trial) -> dict[str, dict[str, Any] | None]:
    return {f"{name}/steps/{step}": rewards for step, rewards in trial.steps.items()}


def _step_faults(name: str, trial: Trial, written: dict[str, dict[str, Any]]) -> Iterator[str]:
    """A trial has the rewards of its last step, or their mean over the steps with a result."""
    for home, rewards in _step_folders(name, trial).items():
        files = _written_in(home, written)
        if rewards and files and rewards not in files:
            yield f"{home} states the rewards {brief(rewards)}, and its verifier wrote {brief(files[0])}"
    if not trial.steps or not trial.rewards or trial.rewards == [*trial.steps.values()][-1]:
        return
    given = [rewards for rewards in trial.steps.values() if rewards is not None]
    mean = {key: sum(each.get(key, 0) for each in given) / len(given) for key in set().union(*given)}
    if mean.keys() != trial.rewards.keys() or not all(isclose(trial.rewards[k], mean[k]) for k in mean):
        yield f"{name} states the rewards {brief(trial.rewards)}, and its steps give {brief(mean)}"


def _trial(file: Document) -> Trial | None:
    result = members(file.json)
    if "trial_name" not in result:
        return None
    config, agent = members(result.get("config")), members(result.get("agent_info"))
    steps = [result, *map(members, items(result.get("step_results")))]
    errors = [error for step in steps if (error := members(step.get("exception_info")))]
    model = members(agent.get("model_info")).get("name")
    start, end = seconds_of(result.get("started_at")), seconds_of(result.get("finished_at"))
    return Trial(
        name=str(result["trial_name"]),
        id=str(result.get("id") or result["trial_name"]),
        job_id=config.get("job_id"),
        task=str(result.get("task_name")),
        locked_as=task_key(config.get("task")),
        agent=str(agent.get("name")),
        model=str(model) if model else None,
        dataset=str(result.get("source") or "adhoc"),
        rewards=_rewards(file, result) or {},
        errors=frozenset(str(error.get("exception_type")) for error in errors),
        is_voided=any(members(error.get("policy")).get("has_valid_reward") is False for error in errors),
        stated_valid=result.get("reward_valid"),
        is_finished=bool(result.get("finished_at")),
        span=(start, end) if start and end else None,
        secrets=list(secret_places(config, "config")),
        steps={str(step.get("step_name")): _rewards(file, step) for step in steps[1:]},
    )


def _rewards(file: Document, owner: dict[str, Any]) -> dict[str, Any] | None:
    rewards = members(members(owner.get("verifier_result")).get("rewards"))
    if not all(map(is_number, rewards.values())):
        file.fail("verifier_result.rewards", f"rewards are numbers, found {brief(rewards)}")
    return None if owner.get("verifier_result") is None else rewards


def _written_rewards(stream: Stream) -> dict[str, Any]:
    """Empty where Harbor could not have read a reward either."""
    data = stream.read(_REWARD_BYTES)
    with suppress(ValueError):
        return {"reward": float(data.decode("utf-8-sig"))}
    with suppress(ValueError, RecursionError):
        return members(json.loads(data))
    return {}


def _faults(trial: Trial, written: list[dict[str, Any]]) -> Iterator[str]:
    # An error can strike after the verifier wrote its file. Versions prefer different files.
    if written and trial.rewards not in written and (trial.rewards or not trial.errors):
        yield f"states the rewards {brief(trial.rewards)}, and its verifier wrote {brief(written[0])}"
    if trial.stated_valid not in (None, bool(trial.counted_rewards)):
        yield f"states reward_valid as {brief(trial.stated_valid)}, against its rewards and errors"
