"""A Harbor job: its result, its lock, and a folder for each trial."""

import math
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from provenance.common.credentials import secret_places
from provenance.common.names import brief, counted
from provenance.formats.folder import Folder, Found, Recount
from provenance.formats.log_runs import run_name
from provenance.formats.log_values import items, members
from provenance.model.records import Binding
from provenance.store import is_digest

from .metrics import Evaluation
from .tasks import role_of_task
from .trials import Trial, failure_of_lone_trial, has_reward_file, read_trials, task_key

_WITHOUT_JOB = re.compile(rb'"job_id":\s*null')
_UNFINISHED_JOB = re.compile(rb'"finished_at":\s*null,\s*"n_total_trials"')
_PAUSE_SECONDS = 3
_NEVER_ENDED = "is of a Harbor job that never ended"


def _with_only_a_copy(folder: Folder, places: set[str]) -> set[str]:
    """The result of a job may be bound a second time, or copied to the top of the outputs."""
    files = folder.members
    configured = {posixpath.dirname(name) for name in files if posixpath.basename(name) == "config.json"}
    results = {files.get(posixpath.join(place, "result.json")) for place in configured} - {None}
    return {
        place for place in places - configured if files.get(posixpath.join(place, "result.json")) in results
    }


def find(folder: Folder, signed: list[str]) -> Iterator[Found]:
    places = set()
    heads = folder.look(signed, lambda stream: stream.peek(1 << 16).replace(b"\0", b""))
    for name, head in heads.items():
        parent = posixpath.dirname(name)
        if b'"n_total_trials"' in head or (b'"harbor"' in head and name.endswith("lock.json")):
            if b'"trials"' in head or posixpath.basename(name) == "result.json":
                places.add(parent)
        # A trial that was run on its own has no job.
        elif parent and name.endswith("/result.json") and not _WITHOUT_JOB.search(head):
            places.add(posixpath.dirname(parent))
    places -= _with_only_a_copy(folder, places)
    results = (name for name, head in heads.items() if b'"n_total_trials"' in head)
    jobs = {posixpath.dirname(name) for name in results if posixpath.basename(name) == "result.json"} & places
    unfinished = {name for name, head in heads.items() if _UNFINISHED_JOB.search(head)}
    for place in sorted(places):
        # A job that was copied into another is none of its trials.
        inner = {posixpath.basename(job) for job in jobs - {place} if posixpath.dirname(job) == place}
        files = {n: d for n, d in folder.under(place).items() if n.partition("/")[0] not in inner}
        # Of a job in its own form, the recount says more.
        is_recounted = "result.json" in files and any(name.endswith("/result.json") for name in files)
        is_unfinished = not is_recounted and any(posixpath.dirname(name) == place for name in unfinished)
        yield Found(place, files, summary_failure=_NEVER_ENDED if is_unfinished else None)
    starts = tuple(f"{place}/" if place else "" for place in places)
    for name, head in heads.items():
        if name.startswith(starts):
            continue
        lacks = "a job's folder around it, with Harbor's own file names"
        log, result = (posixpath.join(posixpath.dirname(name), file) for file in ("trial.log", "result.json"))
        is_settings = b'"trials_dir"' in head and b'"task_checksum"' not in head
        if name in unfinished:
            yield Found(name, {}, lacks, summary_failure=_NEVER_ENDED)
        elif not is_settings:
            yield Found(name, {}, lacks, failure_of_lone_trial(folder, name))
        elif log in folder.members and result not in folder.members:
            yield Found(name, {}, lacks, "is of a Harbor trial that never ended")


def read(folder: Folder) -> Recount:
    recount = Recount()
    result, lock, config = (folder.json(f"{name}.json", dict) for name in ("result", "lock", "config"))
    trials = read_trials(folder, recount)
    if result:
        _check_result(result, trials, recount)
    if lock:
        _check_lock(folder, lock, trials, recount)
    if not any(trial.counted_rewards for trial in trials.values()):
        recount.missing.append("the job holds no trial with a reward")
    if not result and not lock:
        recount.missing.append("without result.json or lock.json, nothing says how many trials were planned")
    job_ids = sorted({str(trial.job_id) for trial in trials.values() if trial.job_id})
    job_id = result.get("id") or next(iter(job_ids), None)
    recount.extra += (f"{n} is of another job" for n, t in trials.items() if t.job_id not in (None, job_id))
    for evaluation in _evaluations(folder, result, config, list(trials.values()), recount):
        evaluation.add_scores(recount)
    agents, models, datasets = (
        ", ".join(sorted({getattr(trial, name) for trial in trials.values()} - {None}))
        for name in ("agent", "model", "dataset")
    )
    recount.name = run_name(datasets or "job", models or agents, job_id or sorted(trials))
    recount.claims = {
        "model": models or None,
        "agent": agents,
        "task": datasets,
        "trials": len(trials),
        "job_id": job_id,
        "started_at": result.get("started_at"),
        "harbor_version": members(lock.get("harbor")).get("version"),
    }
    recount.secrets += [*secret_places(config, "config.json"), *secret_places(lock, "lock.json")]
    return recount


def _check_result(result: dict[str, Any], trials: dict[str, Trial], recount: Recount) -> None:
    stats, planned = members(result.get("stats")), result.get("n_total_trials")
    completed = stats.get("n_completed_trials", stats.get("n_trials"))
    if not result.get("finished_at") or completed != planned:
        recount.unfinished.append(
            f"the job has no end, with {brief(completed)} of {brief(planned)} trials done"
        )
    if planned != len(trials):
        faults = recount.extra if type(planned) is int and planned < len(trials) else recount.missing
        faults.append(f"the job planned {brief(planned)} trials and holds {len(trials)}")


def _check_lock(folder: Folder, lock: dict[str, Any], trials: dict[str, Trial], recount: Recount) -> None:
    tasks = [members(members(trial).get("task")) for trial in items(lock.get("trials"))]
    planned, held = Counter(map(task_key, tasks)), Counter(trial.locked_as for trial in trials.values())
    for task in planned | held:
        if planned[task] != held[task]:
            faults = recount.missing if planned[task] > held[task] else recount.extra
            faults.append(f"the lock plans {counted(planned[task], 'trial')} of {task}, not {held[task]}")
    digests = defaultdict(set)
    for task_lock in tasks:
        digests[task_key(task_lock)].add(_digest(task_lock))
    locks = folder.read([f"{name}/lock.json" for name in trials], lambda file: members(file.json).get("task"))
    for path, task_lock in locks.items():
        name = path.partition("/")[0]
        if _digest(task_lock) not in digests.get(trials[name].locked_as, [_digest(task_lock)]):
            recount.altered.append(f"{name} ran another version of its task than the job's lock names")
    recount.bindings.append(Binding("lock", "file", folder.members["lock.json"], path="lock.json"))
    roles = set()
    for task, digest in sorted((name, digest) for name in digests for digest in digests[name]):
        role = role_of_task(task)
        if is_digest(digest):
            recount.bindings.append(
                Binding(f"{role}_{digest[:8]}" if role in roles else role, "identity", digest)
            )
            roles.add(role)


def _digest(task: Any) -> str:
    return str(members(task).get("digest")).lower().removeprefix("sha256:")


def _evaluations(
    folder: Folder, result: dict[str, Any], config: dict[str, Any], trials: list[Trial], recount: Recount
) -> Iterator[Evaluation]:
    stats = members(result.get("stats"))
    stated = members(stats.get("evals"))
    groups = defaultdict(list)
    for trial in trials:
        key = "__".join(filter(None, (trial.agent, trial.model, trial.dataset)))
        # Some wrappers fill in a trial's model once the job is over.
        without_model = f"{trial.agent}__{trial.dataset}"
        groups[without_model if key not in stated and without_model in stated else key].append(trial)
    recount.missing += (f"no trial is of {key}" for key in stated.keys() - groups.keys())
    types = [str(members(metric).get("type", "mean")) for metric in items(config.get("metrics"))]
    datasets = Counter(group[0].dataset for group in groups.values())
    late = _after_a_pause(trials)
    for key, group in sorted(groups.items()):
        if result:
            _check_lists(members(stated.get(key)), group, recount)
        caveats = list(dict.fromkeys(_caveats(config, stats, group)))
        if late and not stats.get("n_retries"):
            caveats.append(f"{counted(late, 'trial')} began after a pause, as when a job is resumed")
        if unbacked := sum(bool(t.rewards) and not has_reward_file(folder, t) for t in group):
            caveats.append(f"{counted(unbacked, 'reward')} without the verifier's own file")
        if stepwise := sum(bool(trial.steps) for trial in group):
            caveats.append(f"{counted(stepwise, 'trial')} in steps, of which only those that ran count")
        if not result:
            caveats.append("the job's result is absent, so retries are unknown")
        if not config:
            caveats.append("the job's config.json is absent, so its limits and settings are unknown")
        name = group[0].dataset if datasets[group[0].dataset] == 1 else key
        yield Evaluation(
            name, group, members(stated.get(key)), types, caveats, bool(config) and not _picks_tasks(config)
        )


def _check_lists(stated: dict[str, Any], trials: list[Trial], recount: Recount) -> None:
    """The job's result lists each trial under its rewards and its errors."""
    rewards: dict[str, dict[str, Any]] = defaultdict(dict)
    errors = defaultdict(set)
    for key, by_value in members(stated.get("reward_stats")).items():
        for value, names in members(by_value).items():
            for name in map(str, items(names)):
                rewards[name][key] = value
                with suppress(ValueError):
                    rewards[name][key] = float(value)
    for error, names in members(stated.get("exception_stats")).items():
        for name in map(str, items(names)):
            errors[name].add(error)
    listed = rewards.keys() | errors.keys()
    recount.missing += (f"{name} is listed and absent" for name in listed - {t.name for t in trials})
    for trial in trials:
        found = [trial.counted_rewards, sorted(trial.errors)]
        said = [rewards[trial.name], sorted(errors[trial.name])]
        if found != said and trial.name not in listed:
            recount.extra.append(f"{trial.name} is not listed in the job's result")
        elif found != said:
            recount.altered.append(
                f"{trial.name} has the rewards and errors {brief(found)}, and the job lists {brief(said)}"
            )
    for name, count in (
        ("n_trials", sum(bool(trial.counted_rewards) for trial in trials)),
        ("n_errors", sum(bool(trial.errors) for trial in trials)),
    ):
        if stated.get(name, count) != count and listed == {trial.name for trial in trials}:
            recount.altered.append(f"the job states {name} as {brief(stated[name])}, and has {count}")


def _after_a_pause(trials: list[Trial]) -> int:
    """A job starts a trial as soon as another ends. `harbor job resume` replaces trials and counts none."""
    spans, busy_until = sorted(trial.span for trial in trials if trial.span), math.inf
    for number, (start, end) in enumerate(spans):
        if start > busy_until + _PAUSE_SECONDS:
            return len(spans) - number
        busy_until = max(end, busy_until) if number else end
    return 0


def _picks_tasks(config: dict[str, Any]) -> bool:
    filters = ("task_names", "exclude_task_names", "n_tasks")
    is_filtered = any(
        members(dataset).get(name) for dataset in items(config.get("datasets")) for name in filters
    )
    return is_filtered or bool(config.get("tasks"))


def _caveats(config: dict[str, Any], stats: dict[str, Any], trials: list[Trial]) -> Iterator[str]:
    if retries := stats.get("n_retries"):
        yield f"retried {brief(retries)} times, and Harbor deleted the earlier attempts"
    if _picks_tasks(config):
        yield f"limited to {counted(len({trial.task for trial in trials}), 'task')}, picked by whoever ran it"
    for name, value in config.items():
        if name.endswith("timeout_multiplier") and value not in (None, 1):
            yield f"{name} was {brief(value)}"
    for part in map(members, (*items(config.get("agents")), config.get("verifier"))):
        for name in ("override_timeout_sec", "max_timeout_sec"):
            if part.get(name) is not None:
                yield f"{name} was {brief(part[name])}"
    if config.get("extra_instructions") or config.get("extra_instruction_paths"):
        yield "the job added to each task's instructions"
    if config.get("override_error_policy"):
        yield "the job changed which errors void a reward"
    if config.get("source_jobs"):
        yield "graded again from the trials of an earlier job"
    if trials[0].agent == "oracle":
        yield "the oracle agent runs each task's own solution"
