"""Commands that make keys, releases and reports."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from shlex import quote
from typing import Any, TypeVar

import click

from provenance.common.names import byte_size, counted, some
from provenance.release.created import RunsRefusedError
from provenance.release.private_keys import PassphraseNeededError, generate_key
from provenance.store import InputError

from .changes import print_changes
from .common import (
    Command,
    finish,
    json_option,
    policy_option,
    print_json,
    repo_option,
    say,
    store,
    warn,
    with_store,
)
from .pairs import pairs, repositories
from .release_verify import print_result, reading_options
from .suggesting import in_this_store
from .verdicts import print_verdict
from .verify import print_tally

Signed = TypeVar("Signed")


def _privacy_options(command: Command) -> Command:
    options = [
        click.option(
            "--withhold", multiple=True, metavar="ROLE_OR_DIGEST", help="Leave out a private artifact."
        ),
        click.option(
            "--external", multiple=True, metavar="ROLE=URL", help="Leave one out, and say where it is."
        ),
        click.option(
            "--include-source", multiple=True, metavar="NAME", help="Publish the source of these commits too."
        ),
        click.option("--include-patches", is_flag=True, help="Publish the captured uncommitted changes too."),
        click.option(
            "--allow-key",
            "allow_keys",
            multiple=True,
            metavar="FINGERPRINT",
            help="Publish a key that is known to be fake.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _new_passphrase() -> str:
    try:
        return str(click.prompt("Passphrase", hide_input=True, confirmation_prompt=True, err=True))
    except click.Abort as abort:
        if not isinstance(abort.__context__, EOFError):
            raise
    raise InputError(
        "No passphrase was typed, so no key was written. Without a terminal, set PROV_PASSPHRASE and leave "
        "out --passphrase."
    )


@click.command()
@click.argument("name")
@click.option("--passphrase", "ask", is_flag=True, help="Ask for a passphrase. Or set PROV_PASSPHRASE.")
@json_option
@with_store
def keygen(name: str, ask: bool, as_json: bool) -> None:
    """Write a signing key NAME.key and its public half NAME.pub.

    \b
    Example:
      prov keygen bench --passphrase
    """
    pair = generate_key(name, _new_passphrase() if ask else None)
    if as_json:
        print_json(pair.to_json())
    else:
        say(f"Wrote {pair.private} (keep it secret, and out of git) and {pair.public} (publish it).")
        say(f"Fingerprint: {pair.fingerprint}")


@click.command()
@click.argument("name")
@click.argument("runs", nargs=-1, metavar="RUN_OR_GROUP...")
@click.option("--key", required=True, multiple=True, metavar="NAME.key", help="A signing key. May repeat.")
@click.option("-o", "--output", metavar="FOLDER_OR_FILE.tar.zst", help="Write a bundle that stands alone.")
@click.option("--site", metavar="DIR", help="Add it to this site, after the newest release there.")
@click.option("--address", metavar="URL", help="Where it will be served. A site remembers it.")
@click.option("--tool", metavar="URL_OR_REQUIREMENT", help="Where readers get prov. A site remembers it.")
@click.option(
    "--disclose", multiple=True, metavar="RUN_OR_GROUP", help="Include these even if they are refused."
)
@_privacy_options
@click.option("--previous", metavar="BUNDLE", help="The last release. Its runs may not quietly change or go.")
@click.option(
    "--previous-key", "previous_keys", multiple=True, metavar="NAME.pub", help="Its key, if that differs."
)
@policy_option
@repo_option
@json_option
@with_store
def create(
    name: str,
    runs: tuple[str, ...],
    external: tuple[str, ...],
    repos: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Verify runs afresh, and write them as a signed bundle.

    \b
    Examples:
      prov release create v1 my-group --key bench.key --site site --address https://example.org/bench
      prov release create v2 my-group --key bench.key -o v2.tar.zst --previous v1 \\
          --withhold spec --external model=https://example.org/m.gguf --disclose try-3
    """
    options |= {"external": pairs(external, "ROLE=URL", paths=False), "repos": repositories(repos)}
    with showing_refused_runs(as_json):
        result = with_passphrase(partial(store().create_release, name, runs, **options))
    warn(result.warnings)
    if as_json:
        return print_json(result.to_json())
    for verdict in result.runs:
        print_verdict(verdict, details=False, headline="excluded" if verdict.excluded else None)
    if result.changes:
        print_changes(result.changes)
    say(f"Wrote {result.path} ({byte_size(result.bytes)}), signed by {', '.join(result.signers)}")
    public = str(options["key"][0]).removesuffix(".key") + ".pub"
    trust = " --trust-withheld" if result.on_signers_word else ""
    return say(f"Check it: prov release verify {quote(result.path)} --key {quote(public)}{trust}")


@click.command("import")
@reading_options
@click.option("--dry-run", is_flag=True, help="Show what would change, and import nothing.")
@json_option
@with_store
def import_bundle(bundle: str, keys: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Check a bundle, and merge its runs into the store.

    It may change a run that belongs to another key only if you name that run with --run.

    \b
    Examples:
      prov release import v1.tar.zst --key bench.pub && prov verify --all
      prov release import https://example.org/bench --key bench.pub --run try-3 --dry-run
    """
    result = store().import_release(bundle, keys, **options)
    print_result(result, as_json)
    for effect in result.effects if options["dry_run"] and not as_json else ():
        say(f"change     {effect}")
    runs = counted(len(result.runs), "run")
    done = (
        f"Would import {runs}. Nothing was written."
        if options["dry_run"]
        else f"Imported {runs}. Next: {in_this_store('prov verify --all')}"
    )
    say(done if result.ok else "Nothing was imported.", err=as_json or not result.ok)
    finish(result.ok)


@click.command()
@click.argument("artifacts", nargs=-1, required=True, metavar="DIGEST_OR_FILE...")
@click.option("--site", required=True, metavar="DIR", help="The site's folder.")
@click.option("--key", required=True, multiple=True, metavar="NAME.key", help="A signing key. May repeat.")
@click.option("--reason", required=True, metavar="TEXT", help="Why. Readers are shown it.")
@click.option(
    "--previous-key",
    "previous_keys",
    multiple=True,
    metavar="NAME.pub",
    help="The site's key, if that differs.",
)
@json_option
@with_store
def takedown(artifacts: tuple[str, ...], site: str, as_json: bool, **options: Any) -> None:
    """Remove leaked artifacts from every release of a site.

    The releases then show them as withheld. It cannot be undone.

    \b
    Example:
      prov release takedown answers.jsonl --site site --key bench.key --reason "It held the test set."
    """
    from provenance.operations.publish.takedown import take_down

    result = with_passphrase(partial(take_down, site, artifacts, **options))
    if as_json:
        return print_json(result.to_json())
    say(f"Took down {counted(len(result.digests), 'file')} from {some(result.releases) or 'the site'}.")
    return say(
        "Upload the site again, with deletions. Copies, caches and git's history still have the bytes, so "
        "revoke any key that was in them."
    )


@contextmanager
def showing_refused_runs(as_json: bool) -> Iterator[None]:
    try:
        yield
    except RunsRefusedError as refusal:
        if as_json:
            print_json({"runs": [run.to_json() for run in refusal.runs]})
        for verdict in refusal.runs if not as_json else ():
            print_verdict(verdict)
        raise


def with_passphrase(sign: Callable[..., Signed]) -> Signed:
    """Asks once for each key that needs one."""
    typed: dict[str, str] = {}
    while True:
        try:
            return sign(passphrase=typed)
        except PassphraseNeededError as needed:
            if not sys.stdin.isatty():
                raise
            typed[needed.path] = click.prompt(f"Passphrase of {needed.path}", hide_input=True, err=True)


@click.command()
@click.argument("names", nargs=-1, metavar="[RUN_OR_GROUP]...")
@click.option(
    "-o", "--output", required=True, metavar="DIR", help="A new folder for the page and the artifacts."
)
@_privacy_options
@policy_option
@json_option
@with_store
def report(
    names: tuple[str, ...], output: str, external: tuple[str, ...], as_json: bool, **options: Any
) -> None:
    """Verify runs, by default all, and write their page, unsigned.

    \b
    Example:
      prov report -o preview
    """
    result = store().report(output, *names, external=pairs(external, "ROLE=URL", paths=False), **options)
    if as_json:
        print_json(result.to_json())
    else:
        say(f"Wrote {output}/index.html")
        print_tally(result.runs)
