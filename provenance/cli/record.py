"""`prov run` and `prov describe`."""

from shlex import quote
from typing import Any

import click

from provenance.store import InputError

from .common import complain, json_option, print_json, print_table, say, store, warn, with_store
from .pairs import pairs, repositories
from .run_options import parse_claims, parse_claims_from, run_options
from .suggesting import in_this_store

_config_option = click.option("--config", metavar="FILE", help="The prov.toml. Default: the nearest upward.")


@click.command()
@click.argument("run_id", metavar="ID")
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="-- COMMAND...")
@click.option(
    "--input", "inputs", multiple=True, metavar="ROLE=PATH", help="Bind this before the command starts."
)
@click.option("--output", "outputs", multiple=True, metavar="ROLE=PATH", help="Bind this after it ends.")
@click.option("--recipe", metavar="NAME", help="Take the command and options from this recipe of prov.toml.")
@_config_option
@click.option("--server", metavar="URL", help="Ask this llama-server whether it holds the bound model.")
@click.option("--policy", metavar="NAME_OR_FILE", help="The group's policy. It never replaces another.")
@click.option(
    "--forward-signals/--no-forward-signals",
    default=None,
    help="Whether to pass on signals that only prov gets. Default: yes.",
)
@click.option("--amend", is_flag=True, help="Replace an earlier attempt that has this id.")
@run_options
@with_store
def run(
    run_id: str,
    command: tuple[str, ...],
    inputs: tuple[str, ...],
    outputs: tuple[str, ...],
    commits: tuple[str, ...],
    claims: tuple[str, ...],
    claims_from: tuple[str, ...],
    follow_links: bool,
    by_reference: bool,
    amend: bool,
    reason: str | None,
    **shared: Any,
) -> None:
    """Run a command, and record what went in and what came out.

    The exit code is the command's own. Uncommitted changes are captured as a patch.

    \b
    Examples:
      prov run try-1 --recipe quiz
      prov run try-1 --input model=m.gguf --output transcript=out.jsonl --commit harness=. \\
          -- python eval.py --out out.jsonl
    """
    if amend != bool(reason and reason.strip()):
        raise InputError("--amend and --reason TEXT go together.")
    recording = store().run(
        run_id,
        command,
        inputs=pairs(inputs, "ROLE=PATH"),
        outputs=pairs(outputs, "ROLE=PATH"),
        commits=repositories(commits),
        claims=parse_claims(claims),
        claims_from=parse_claims_from(claims_from),
        follow_links=follow_links or None,
        by_reference=by_reference or None,
        amend_reason=reason,
        notify=lambda message: say(message, err=True),
        **shared,
    )
    warn(recording.warnings)
    for fault in recording.faults:
        complain("warning", f"{run_id} will be refused: {fault}")
    say(f"Recorded {run_id}. Next: {in_this_store('prov verify')} {quote(run_id)}", err=True)
    click.get_current_context().exit(recording.exit_code or 0)


@click.command()
@_config_option
@json_option
@with_store
def describe(config: str | None, as_json: bool) -> None:
    """Record what prov.toml says of the bench and its groups.

    It runs no command and sets no policy. `prov run --recipe` describes its own group by itself.

    \b
    Example:
      prov describe
    """
    result = store().describe(config)
    warn(result.warnings)
    if as_json:
        print_json(result.to_json())
    else:
        print_table([("described", g) for g in result.changed] + [("unchanged", g) for g in result.unchanged])
