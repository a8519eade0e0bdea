"""The `airproof topics` commands."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from airproof.audio.session_options import MatchMethod
from airproof.cli import options
from airproof.cli.options import OutputFormat
from airproof.cli.output import print_note, write_rows

app = Typer(help="Sort clips by topic from their sound alone, with no recogniser.", no_args_is_help=True)


@app.command("learn")
def learn_topics(
    directory: Annotated[
        Path, Argument(help="One directory of clips for each topic, named after it.", show_default=False)
    ],
    out: Annotated[Path, Option("--out", metavar="DIR", help="Where to write the topic model.")],
    keywords: Annotated[int, Option("--keywords", min=1, max=100, help="The most keywords for one topic.")] = 12,
) -> None:
    """Find the words that recur in each topic's clips and in no other's."""
    from airproof.ingest.failures import raise_failures
    from airproof.services.clip_topics import learn_clip_topics

    failures: list[str] = []
    if counts := learn_clip_topics(directory, out, keywords, failures):
        print_note(f"keywords in {out}: {', '.join(f'{topic} {count}' for topic, count in counts.items())}")
    raise_failures(failures)


@app.command("classify")
def classify_topics(
    clips: Annotated[list[Path], Argument(metavar="CLIP...", help="Sound files or directories.", show_default=False)],
    topics: Annotated[Path, Option("--topics", metavar="DIR", help="A directory that `topics learn` wrote.")],
    method: Annotated[MatchMethod, Option("--method", help="How to match words with examples.")] = MatchMethod.BOTH,
    output_format: options.Format = OutputFormat.TABLE,
) -> None:
    """Give each clip the topic that its keywords vote for, or none if it has no keyword."""
    from airproof.ingest.failures import raise_failures
    from airproof.services.clip_topics import classify_clips

    failures: list[str] = []
    rows = (
        {"clip": str(clip.path), "topic": clip.topic, "share": round(clip.vote_share, 3), "votes": clip.vote_count}
        for clip in classify_clips(clips, topics, method, failures)
    )
    write_rows(rows, ("clip", "topic", "share", "votes"), output_format)
    raise_failures(failures)
