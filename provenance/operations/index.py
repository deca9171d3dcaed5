"""The binding graph in SQLite: a cache of the ledger, for questions and for outside tools."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from sqlite_utils import Database

from provenance.model.commits import commit_bindings
from provenance.model.entries import RUN, Declared, Pinned
from provenance.model.history import History, load_records
from provenance.model.records import Run
from provenance.store import Entry, Ledger, Session, shard_of

from .lost_entries import is_decision

_TABLES: dict[str, tuple[dict[str, type], tuple[str, ...], tuple[str, ...]]] = {
    # name: columns, primary key, further indexes
    "groups": ({"name": str}, ("name",), ()),
    "runs": ({"id": str, "group_name": str, "version": int, "record": str}, ("id",), ("group_name",)),
    "bindings": (
        {"run_id": str, "role": str, "kind": str, "expected": str, "size": int, "path": str},
        ("run_id", "role", "expected"),
        ("expected",),
    ),
    "commits": (
        {"run_id": str, "role": str, "repo": str, "commit_id": str, "object": str},
        ("run_id", "role", "commit_id"),
        ("commit_id",),
    ),
    "manifests": ({"run_id": str, "digest": str, "format": str}, ("run_id", "digest"), ("digest",)),
    "segments": ({"name": str}, ("name",), ()),
}
_Rows = dict[str, list[tuple[object, ...]]]
_KINDS = (Declared.KIND, Pinned.KIND)
_RUNS_AT_A_TIME = 2000


def update(session: Session, records: Mapping[str, Run] = {}) -> None:
    """`records` are those at hand, by digest, which need not be read back."""
    query(session, "SELECT 1", records=records)


def query(
    session: Session, sql: str, parameters: Sequence[object] = (), *, records: Mapping[str, Run] = {}
) -> list[Any]:
    """Bring the graph up to date with the ledger, rebuilding it if need be, and run a query on it."""

    values = [json.dumps(value) if isinstance(value, list) else value for value in parameters]

    def answer(connection: sqlite3.Connection) -> list[Any]:
        # Spilling changed pages to the file would lock out our own look-ups of packs.
        connection.execute("PRAGMA cache_size = -1000000")
        database = Database(connection, execute_plugins=False)
        _follow_ledger(session, database, records)
        return list(database.execute(sql, values).fetchall())

    if not session.index.path.exists():
        session.objects.follow_packs()
    return session.index.update(answer)


def _follow_ledger(session: Session, database: Database, records: Mapping[str, Run]) -> None:
    if not _TABLES.keys() <= set(database.table_names()):
        for name, (columns, key, indexes) in _TABLES.items():
            table = database.table(name)
            table.drop(ignore=True)
            table.create(columns, pk=key)
            for column in indexes:
                table.create_index([column])
    # Apart from the others, so that an index of 0.1.0 keeps what it knows.
    database.execute(
        "CREATE TABLE IF NOT EXISTS decisions (subject TEXT, id TEXT, entry BLOB, PRIMARY KEY (subject, id))"
    )
    database.execute("CREATE TABLE IF NOT EXISTS read_for_decisions (name TEXT PRIMARY KEY)")
    ledger = Ledger(session.root)
    absorbed = {name for (name,) in database.execute("SELECT name FROM segments")}
    segments = {name: shard for shard in ledger.shards() for name in ledger.segments(shard)}
    # 0.1.0 reads no decisions, and reading its files for the graph again would hide what only that knows.
    unread = database.execute("SELECT name FROM segments WHERE name NOT IN read_for_decisions").fetchall()
    for (name,) in (row for row in unread if row[0] in segments):
        _remember_decisions(database, ledger.segment_entries(segments[name], name))
    changed, first_versions = [], []
    for shard, names in groupby(
        sorted(segments.keys() - absorbed, key=segments.__getitem__), segments.__getitem__
    ):
        entries = [entry for name in names for entry in ledger.segment_entries(shard, name)]
        _remember_decisions(database, entries)
        latest = {e.subject: e for e in entries if e.kind in _KINDS and e.subject.startswith(RUN)}
        for subject, entry in latest.items():
            run = records.get(entry.objects[0]) if entry.kind == Declared.KIND and entry.objects else None
            if run and subject == RUN + run.id and len(ledger.texts(subject)) == 1:
                first_versions.append(run.id)
            else:
                changed.append(subject.removeprefix(RUN))
        ledger.forget([shard])
    for some_runs in _in_parts(changed):
        histories = [History(ledger, run_id) for run_id in some_runs]
        _replace_runs(database, some_runs, _rows_of_histories(session, histories))
        ledger.forget({shard_of(history.subject) for history in histories})
    if first_versions:
        # No pack is looked up from here on, and in this order few pages change at a time.
        database.execute("PRAGMA cache_size = -16000")
        digests = {run.id: digest for digest, run in records.items()}
        for some_runs in _in_parts(sorted(first_versions)):
            rows: _Rows = defaultdict(list)
            for digest in map(digests.__getitem__, some_runs):
                _add_rows(rows, records[digest], 1, digest)
            _replace_runs(database, some_runs, rows)
    write = database.conn.executemany
    write("DELETE FROM segments WHERE name = ?", [(name,) for name in absorbed - segments.keys()])
    write("INSERT INTO segments VALUES (?)", [(name,) for name in segments.keys() - absorbed])
    database.execute("DELETE FROM read_for_decisions WHERE name NOT IN segments")
    database.execute("INSERT OR IGNORE INTO read_for_decisions SELECT name FROM segments")
    if changed or first_versions:
        database.execute("DELETE FROM groups WHERE NOT EXISTS (SELECT 1 FROM runs WHERE group_name = name)")


def _remember_decisions(database: Database, entries: list[Entry]) -> None:
    rows = [(entry.subject, entry.id, entry.text) for entry in entries if is_decision(entry)]
    database.conn.executemany("INSERT OR IGNORE INTO decisions VALUES (?, ?, ?)", rows)


def _in_parts(runs: list[str]) -> Iterator[list[str]]:
    return (runs[start : start + _RUNS_AT_A_TIME] for start in range(0, len(runs), _RUNS_AT_A_TIME))


def _rows_of_histories(session: Session, histories: list[History]) -> _Rows:
    records = load_records(session.objects, (entry for history in histories for entry in history.current))
    rows: _Rows = defaultdict(list)
    for history in histories:
        rows["groups"] += [(group,) for group in history.groups]
        # A run in conflict rests on the bindings of each side.
        for entry in (entry for entry in history.current if entry.id in records):
            run = records[entry.id]
            _add_rows(rows, run, history.versions.index(entry) + 1, entry.record)
            for b, expected in commit_bindings(run):
                pins = history.pins(b.role, expected).items()
                rows["commits"] += [(run.id, b.role, b.repo, commit, stored) for commit, stored in pins]
    return rows


def _add_rows(rows: _Rows, run: Run, version: int, record: str) -> None:
    if run.group is not None:
        rows["groups"].append((run.group,))
    rows["runs"].append((run.id, run.group, version, record))
    rows["manifests"] += [(run.id, manifest.digest, manifest.format) for manifest in run.manifests]
    for b in run.bindings.values():
        path = b.path and b.path.encode(errors="replace").decode()
        rows["bindings"].append((run.id, b.role, b.kind, b.expected, b.size, path))


def _replace_runs(database: Database, runs: list[str], rows: _Rows) -> None:
    for table in ("runs", "bindings", "commits", "manifests"):
        column = _TABLES[table][1][0]
        database.execute(
            f"DELETE FROM {table} WHERE {column} IN (SELECT value FROM json_each(?))", [json.dumps(runs)]
        )
    rows["groups"] = list(dict.fromkeys(rows["groups"]))
    for table, values in rows.items():
        marks = ",".join("?" * len(_TABLES[table][0]))
        database.conn.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({marks})", values)
