"""The `airproof forget` command."""

from typing import Annotated

from typer import Option

from airproof.cli import options
from airproof.cli.output import print_note


def run_forget(
    station: Annotated[str, Option(help="The station, as it is stored.")],
    since: options.Since,
    until: options.Until,
    yes: Annotated[bool, Option("--yes", help="Remove them. Without this option, only count them.")] = False,
    db: options.Database = options.DEFAULT_DB,
    run: options.Run = "live",
    timezone: options.Timezone = None,
) -> None:
    """Undo a mistaken scan: remove a station's verdicts, text and coverage between two times. Reviews stay."""
    from airproof.services.option_values import parse_time_range
    from airproof.services.retention import ForgetOptions, forget_period

    start, end = parse_time_range(since, until, timezone)
    count = forget_period(ForgetOptions(db=db, station=station, since=start, until=end, run=run, dry_run=not yes))
    description = f"{count:,} verdicts of {station}, and its text and coverage in that time"
    print_note(f"removed {description}" if yes else f"with --yes this would remove {description}")
