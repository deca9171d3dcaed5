"""`prov ingest`."""

from collections import Counter
from shlex import quote
from typing import Any

import click

from provenance.common.names import byte_size, counted, some
from provenance.operations.ingest.ingesting import Ingestion
from provenance.store import InputError

from .common import json_option, print_json, print_table, repo_option, say, store, warn, with_store
from .pairs import pairs, repositories
from .run_options import parse_claims, parse_claims_from, run_options
from .suggesting import in_this_store

_LISTED = 50


@click.command()
@click.argument("paths", nargs=-1, metavar="PATH... | ROLE=PATH...")
@click.option("--run", "run_id", metavar="ID", help="Declare or extend this run, with no manifest.")
@repo_option
@click.option("--root", metavar="DIR", help="Where a manifest's paths start. Nothing else is searched.")
@click.option("--no-search", is_flag=True, help="Look at nothing beyond a manifest's own folder.")
@click.option("--id", "manifest_id", metavar="ID", help="Name the run of a manifest.")
@click.option("--raw", is_flag=True, help="Only store the files; read none as a manifest.")
@click.option("--as-claim", multiple=True, metavar="KEY", help="Keep a hash that is no file as a claim.")
@click.option("--ignore-paths", is_flag=True, help="Match a manifest's files by digest alone.")
@click.option("--amend", multiple=True, metavar="RUN_OR_GROUP", help="Allow contradicting what is recorded.")
@click.option("--unbind", multiple=True, metavar="ROLE", help="With --run and --amend, drop a binding.")
@run_options
@click.option("--dry-run", is_flag=True, help="Show what would be recorded, and write nothing.")
@json_option
@with_store
def ingest(
    paths: tuple[str, ...],
    run_id: str | None,
    repos: tuple[str, ...],
    commits: tuple[str, ...],
    claims: tuple[str, ...],
    claims_from: tuple[str, ...],
    unbind: tuple[str, ...],
    root: str | None,
    manifest_id: str | None,
    raw: bool,
    as_claim: tuple[str, ...],
    ignore_paths: bool,
    no_search: bool,
    as_json: bool,
    **shared: Any,
) -> None:
    """Store files, and record the runs that manifests declare.

    \b
    Examples:
      prov ingest catalog.json evidence/ --repo tal=../tal
      prov ingest results/SHA256SUMS --id my-run
      prov ingest --run my-run model=m.gguf harness=src/ transcript=t.jsonl.gz --commit harness=.
      prov ingest catalog.json --amend my-run --reason "The video was exported again"
    """
    shared["repos"] = repositories(repos)
    if run_id is None:
        if commits or claims or claims_from or unbind:
            raise InputError(
                "--commit, --claim, --claim-from and --unbind go with --run ID. "
                "For a manifest's commits use --repo."
            )
        options: dict[str, Any] = {
            "root": root,
            "id": manifest_id,
            "raw": raw,
            "as_claim": as_claim,
            "ignore_paths": ignore_paths,
            "search": not no_search,
        }
        result = store().ingest(*paths, **options, **shared)
    else:
        if root or manifest_id or raw or as_claim or ignore_paths or no_search:
            raise InputError(
                "--root, --id, --raw, --as-claim, --ignore-paths and --no-search "
                "are for manifests, not for --run."
            )
        files = pairs(paths, "ROLE=PATH")
        shared["claims_from"] = parse_claims_from(claims_from)
        result = store().ingest_run(
            run_id, files, commits=repositories(commits), claims=parse_claims(claims), unbind=unbind, **shared
        )
    warn(result.warnings)
    if as_json:
        print_json(result.to_json())
    else:
        _print_ingestion(result)


def _print_ingestion(result: Ingestion) -> None:
    if not result.runs:
        print_table([(stored.digest, stored.path) for stored in result.stored])
    rows = [(run.change, run.id, counted(run.bindings, "binding"), some(run.details)) for run in result.runs]
    if len(rows) > _LISTED:
        rows = [row for row in rows if row[0] in ("extended", "amended")]
        say(
            ", ".join(
                f"{count:,} {change}" for change, count in Counter(run.change for run in result.runs).items()
            )
        )
    print_table(rows)
    stored = f"{counted(result.files, 'file')}, {byte_size(result.bytes)}"
    if result.referenced_files:
        left = f"{counted(result.referenced_files, 'file')}, {byte_size(result.referenced_bytes)}"
        say(f"Bound by reference: {left}. Moving or changing one refuses its runs.")
        copied = result.files - result.referenced_files, result.bytes - result.referenced_bytes
        stored = f"{counted(copied[0], 'file')}, {byte_size(copied[1])}"
    if result.dry_run:
        say(f"Dry run: nothing was written. Read {stored}.")
    elif result.runs:
        target = quote(result.runs[0].id) if len(result.runs) == 1 else "--all"
        say(f"Stored {stored}. Next: {in_this_store('prov verify')} {target}")
    else:
        say(f"Stored {stored}. No run was declared.")
