"""`prov restore` and `prov rerun`."""

from shlex import join, quote
from typing import TYPE_CHECKING

import click

from provenance.store import InputError

from .common import complain, finish, json_option, print_json, print_table, say, store, warn, with_store
from .pairs import pairs
from .suggesting import in_this_store

if TYPE_CHECKING:
    from provenance.operations.restore.restoring import Restoration

_STDERR = 2


@click.command()
@click.argument("run")
@click.argument("folder", metavar="DIR")
@json_option
@with_store
def restore(run: str, folder: str, as_json: bool) -> None:
    """Lay out a run's source and inputs as its command saw them.

    \b
    Example:
      prov restore my-run ./my-run
    """
    result = store().restore(run, folder)
    warn(result.warnings)
    for role, why in result.unavailable.items():
        complain("error", f"{role}: {why}")
    if as_json:
        print_json(result.to_json())
    else:
        print_table(list(result.files.items()))
        say(f"Restored {run} {'in part ' if result.unavailable else ''}to {folder}.")
        if result.command:
            say(f"It ran in {result.working_folder} as: {join(result.command)}")
    finish(not result.unavailable)


@click.command()
@click.argument("run")
@click.option("--as", "new_id", required=True, metavar="ID", help="The id of the new run.")
@click.option("--yes", is_flag=True, help="Run the command without asking.")
@click.option("--arg", "arguments", multiple=True, metavar="N=VALUE", help="Replace word N of the command.")
@click.option("--server", metavar="URL", help="Ask this llama-server which model it holds.")
@click.option("--dir", "folder", metavar="DIR", help="Restore into this new folder, and keep it.")
@json_option
@with_store
def rerun(
    run: str,
    new_id: str,
    yes: bool,
    arguments: tuple[str, ...],
    server: str | None,
    folder: str | None,
    as_json: bool,
) -> None:
    """Restore a run, run its command again, and compare the results.

    The command is someone else's code, and there is no sandbox. The exit code is the command's own.

    \b
    Example:
      prov rerun their-run --as my-check
    """
    supplied = pairs(arguments, "N=VALUE", paths=False)
    if not all(number.isdecimal() and len(number) < 9 for number in supplied):
        raise InputError("--arg takes N=VALUE, where N is the number of a word of the command, from 0.")

    def confirm(restored: "Restoration") -> bool:
        warn(restored.warnings)
        say(f"Restored {run} to {restored.folder}. Its command, in {restored.working_folder}:", err=True)
        say(f"  {join(restored.command or [])}", err=True)
        try:
            return yes or click.confirm("It runs as you, with no sandbox. Run it?", err=True)
        except (click.Abort, RuntimeError):  # The latter if standard input is closed.
            say("There was no answer. --yes gives one.", err=True, spaced=True)
            return False

    result = store().rerun(
        run,
        new_id,
        confirm=confirm,
        arguments={int(number): value for number, value in supplied.items()},
        server=server,
        folder=folder,
        stdout=_STDERR if as_json else None,
    )
    warn([*result.warnings, *(f"{new_id} will be refused: {fault}" for fault in result.faults)])
    if as_json:
        print_json(result.to_json())
    else:
        words = {True: "same", False: "different", None: "not compared"}
        rows = [(words[found], f"output {role}") for role, found in result.outputs.items()]
        print_table(rows + [(words[found], f"score {name}") for name, found in result.scores.items()])
        say(f"Recorded {new_id}. Next: {in_this_store('prov diff')} {quote(run)} {quote(new_id)}")
    click.get_current_context().exit(result.exit_code)
