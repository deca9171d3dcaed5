"""Making a suggested command act on the store that this one was given."""

import re
from contextlib import suppress
from shlex import quote

import click

from provenance.store import locate


def in_this_store(command: str) -> str:
    named = click.get_current_context().find_root().obj
    # The working folder may be gone.
    with suppress(OSError):
        if not named or locate(named) == locate():
            return command
    return re.sub(r"^prov |(?<= && )prov (?=ingest )", lambda _: f"prov --store {quote(named)} ", command)
