"""Making a suggested command act on the store that this one was given."""

import re
from shlex import quote

import click

from provenance.store import locate


def in_this_store(command: str) -> str:
    named = click.get_current_context().find_root().obj
    if not named or locate(named) == locate():
        return command
    return re.sub(r"^prov |(?<= && )prov (?=ingest )", lambda _: f"prov --store {quote(named)} ", command)
