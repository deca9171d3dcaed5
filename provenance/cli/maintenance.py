"""Commands that look after a store."""

import click

from provenance.common.names import byte_size, counted, some
from provenance.operations.maintenance import GRACE_DAYS

from .common import complain, finish, json_option, print_json, print_table, say, store, warn, with_store

_WORDING = {
    "pack": "damaged pack",
    "ledger_copy": "damaged ledger copy",
    "ledger_gone": "deleted ledger file",
    "ledger": "lost ledger file",
    "history": "incomplete history",
}


@click.command()
@click.option("--repair", is_flag=True, help="Rebuild the index and ledger, and save what is readable.")
@click.option("--from", "remote", metavar="URL", help="With --repair, fetch lost objects from this remote.")
@json_option
@with_store
def fsck(repair: bool, remote: str | None, as_json: bool) -> None:
    """Read the whole store, and name the runs that any damage affects.

    \b
    Examples:
      prov fsck
      prov fsck --repair --from s3://bucket/bench
    """
    health = store().fsck(repair=repair, remote=remote)
    warn(health.warnings)
    if as_json:
        print_json(health.to_json())
    else:
        print_table([("repaired", damage.name) for damage in health.repaired])
        for damage in health.damage:
            affects = f"  affects {some(damage.runs, 20)}" if damage.runs else ""
            affects += f"  {damage.detail}" if damage.detail else ""
            print_table([(_WORDING.get(damage.kind, damage.kind), damage.name + affects)], painted=0)
        for mend in dict.fromkeys(damage.mend for damage in health.damage):
            say(f"fix: {mend}")
        leftovers = f" `prov gc` removes {counted(health.leftovers, 'leftover')}." if health.leftovers else ""
        problems = counted(len(health.damage), "problem")
        say(f"{counted(health.objects, 'intact object')}, {problems}.{leftovers}")
    finish(health.ok)


@click.command()
@click.option(
    "--prune", is_flag=True, help="Also delete objects that no run, release or policy has ever named."
)
@click.option("--grace-days", type=float, default=GRACE_DAYS, show_default=True, help="Spare newer objects.")
@click.option("--stray-records", is_flag=True, help="Do not spare records that the ledger does not name.")
@click.option("--compact-verdicts", is_flag=True, help="Also remove verdicts that repeat the one before.")
@click.option("--dry-run", is_flag=True, help="Show what would go, and change nothing.")
@json_option
@with_store
def gc(
    prune: bool, grace_days: float, stray_records: bool, compact_verdicts: bool, dry_run: bool, as_json: bool
) -> None:
    """Remove the leftovers of crashes, and merge small packs.

    \b
    Example:
      prov gc --prune --dry-run
    """
    result = store().gc(
        prune=prune,
        dry_run=dry_run,
        grace_days=grace_days,
        compact_verdicts=compact_verdicts,
        stray_records=stray_records,
    )
    warn(result.warnings)
    if as_json:
        return print_json(result.to_json())
    print_table([(digest, byte_size(size)) for digest, size in sorted(result.pruned.items())])
    remove, merge, delete = ("Would remove", "merge", "prune") if dry_run else ("Removed", "merged", "pruned")
    pruned = f", {delete} {counted(len(result.pruned), 'object')} ({byte_size(sum(result.pruned.values()))})"
    if compact_verdicts:
        repeats = counted(sum(result.verdicts_removed.values()), "repeated verdict")
        runs = counted(len(result.verdicts_removed), "run")
        say(f"{remove} {repeats} of {runs}. Every change of verdict stays.")
    merged = f"{merge} {counted(result.packs_merged, 'pack')}"
    return say(f"{remove} {counted(result.leftovers, 'leftover')}, {merged}{pruned * prune}.")


@click.command()
@click.argument("digest")
@click.option("--reason", required=True, metavar="TEXT", help="Why. It stays in the tombstone.")
@click.option("--undo", is_flag=True, help="Lift the tombstone, so that the file can be ingested again.")
@json_option
@with_store
def purge(digest: str, reason: str, undo: bool, as_json: bool) -> None:
    """Erase one object for good. The runs that bind it are refused.

    \b
    Example:
      prov purge 9b7dc865 --reason "It held an API key"
    """
    result = store().purge(digest, reason, undo=undo)
    warn(result.warnings)
    for remnant in result.remnants:
        complain(
            "error",
            f"The damaged file {remnant} may still hold parts of it. "
            "Run `prov fsck --repair`, then delete the store's damaged/ folder. The repair may save a "
            "damaged copy under another digest: `prov gc --prune --grace-days 0 --dry-run` lists it.",
        )
    if as_json:
        print_json(result.to_json())
    elif undo:
        say(f"{result.digest} may be ingested again.")
    else:
        affects = f" This affects {some(result.runs, 20)}." if result.runs else ""
        say(f"{'Partly purged' if result.remnants else 'Purged'} {result.digest}.{affects}")
    finish(not result.remnants)
