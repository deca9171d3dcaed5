"""`prov submit`, `prov review` and `prov accept`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

from provenance.common.names import byte_size, counted
from provenance.operations.contribute.results import SignedFile
from provenance.store import InputError, ProvError

from . import markdown
from .common import finish, json_option, policy_option, print_json, repo_option, say, store, warn, with_store
from .pairs import repositories
from .publish import showing_refused_runs, with_passphrase
from .suggesting import in_this_store
from .verdicts import print_verdict

_signing_key = click.option("--key", required=True, metavar="NAME.key", help="Your signing key.")
_supplied = click.option(
    "--with", "with_files", multiple=True, metavar="FILE_OR_FOLDER", help="Supply bytes that were left out."
)


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@_signing_key
@click.option("-o", "--output", required=True, metavar="FILE", help="Where to write it.")
@click.option("--name", metavar="TEXT", help="What to call you, beside your key's fingerprint.")
@click.option(
    "--previous", metavar="BUNDLE_OR_URL", help="The bench's last release. Leave out what it holds."
)
@click.option(
    "--withhold", multiple=True, metavar="ROLE_OR_DIGEST", help="Leave out what the maintainer has."
)
@click.option("--include-source", multiple=True, metavar="NAME", help="Send the source of these commits too.")
@click.option("--include-patches", is_flag=True, help="Send the captured uncommitted changes too.")
@click.option(
    "--allow-key",
    "allow_keys",
    multiple=True,
    metavar="FINGERPRINT",
    help="Send a key that is known to be fake.",
)
@repo_option
@json_option
@with_store
def submit(runs: tuple[str, ...], repos: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Write runs and their evidence as one signed file, for a bench's maintainer.

    \b
    Example:
      prov submit my-run --key ~/.ssh/id_ed25519 -o my-run.tar.zst --previous https://example.org/bench
    """
    _sign(partial(store().submit, runs, repos=repositories(repos), **options), as_json)


@click.command()
@click.argument("run")
@_signing_key
@click.option("--approve", is_flag=True, help="Vouch for this exact version, and lift your rejections.")
@click.option("--reject", is_flag=True, help="Refuse the run until you approve it.")
@click.option("--note", metavar="TEXT", help="What you checked, or what is wrong. It is published.")
@click.option("--from", "release", metavar="BUNDLE_OR_URL", help="Read the run there, and use no store.")
@click.option("-o", "--output", metavar="FILE", help="Write the review there. With --from: RUN.review.json.")
@click.option("--publisher", "publishers", multiple=True, metavar="NAME.pub", help="Require its signature.")
@_supplied
@click.option("--fetch-external", is_flag=True, help="Fetch external artifacts from other hosts.")
@click.option("--lift", multiple=True, metavar="FILE", help="A rejection of yours that is not published yet.")
@policy_option
@repo_option
@json_option
@with_store
def review(
    run: str, approve: bool, reject: bool, repos: tuple[str, ...], as_json: bool, **options: Any
) -> None:
    """Verify a run afresh, and sign an approval or a rejection of it.

    \b
    Examples:
      prov review try-3 --key me.key --approve --from https://example.org/bench -o try-3.review.json
      prov review try-3 --key me.key --reject --note "The video shows another seed."
    """
    if approve == reject:
        raise InputError("Say either --approve or --reject.")
    _sign(partial(store().review, run, approve=approve, repos=repositories(repos), **options), as_json)


def _sign(sign: Callable[..., SignedFile], as_json: bool) -> None:
    with showing_refused_runs(as_json):
        result = with_passphrase(sign)
    warn(result.warnings)
    if as_json:
        return print_json(result.to_json())
    for verdict in result.runs:
        print_verdict(verdict, headline="passes" if verdict.qualified else None)
    if result.path is None:
        return say(f"Recorded the {result.kind}, signed by {result.fingerprint}")
    say(f"Wrote the {result.kind} {result.path} ({byte_size(result.bytes)}), signed by {result.fingerprint}")
    return say("Send it to the maintainer, who needs your public key for `prov accept`.")


@click.command()
@click.argument("file")
@click.option("--key", "keys", multiple=True, required=True, metavar="NAME.pub", help="The signer's key.")
@click.option("--group", metavar="NAME", help="Put the submitted runs in this group, under its policy.")
@click.option("--dry-run", is_flag=True, help="Judge it, and add nothing.")
@_supplied
@policy_option
@click.option(
    "--repo", "repos", multiple=True, metavar="NAME=DIR", help="Require every commit to be in these."
)
@click.option("--markdown", "as_markdown", is_flag=True, help="Print a summary for a pull request.")
@json_option
@with_store
def accept(
    file: str, keys: tuple[str, ...], repos: tuple[str, ...], as_markdown: bool, as_json: bool, **options: Any
) -> None:
    """Check a submission or a review, and add it to the store.

    \b
    Examples:
      prov accept my-run.tar.zst --key submitter.pub --group my-group --dry-run
      prov accept try-3.review.json --key reviewer.pub
    """
    if as_markdown and as_json:
        raise InputError("Choose either --markdown or --json.")
    try:
        result = store().accept(file, keys, repos=repositories(repos), **options)
    except ProvError as error:
        if as_markdown:
            click.echo(markdown.refusal(str(error)))
        raise
    warn(result.warnings)
    if as_json:
        print_json(result.to_json())
    elif as_markdown:
        click.echo(markdown.summary(result))
    else:
        for verdict in result.runs:
            print_verdict(verdict, headline="passes" if verdict.qualified else None)
        what = "a review" if result.kind == "review" else counted(len(result.runs), "run")
        if not result.ok:
            say("Nothing was accepted.", err=True)
        elif result.dry_run:
            say(f"Would accept {what}, signed by {result.signer}. Nothing was written.")
        else:
            say(f"Accepted {what}, signed by {result.signer}. Next: {in_this_store('prov verify --all')}")
    finish(result.ok)
