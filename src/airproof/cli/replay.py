"""The `airproof replay` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from airproof.cli import options
from airproof.cli.metric_tables import write_evaluation
from airproof.cli.options import OutputFormat
from airproof.cli.output import print_note


def run_replay(
    kafka: options.Kafka,
    run: Annotated[str, Option(help="The run to write. Its verdicts between the two times are replaced.")],
    watchlist: options.Watchlist,
    topic: options.Topic = options.DEFAULT_TOPIC,
    since: options.Since = None,
    until: options.Until = None,
    labels: Annotated[Path | None, Option(help="Print the evaluation against this table of labels.")] = None,
    model: options.ModelDirectory = None,
    passage_model: options.PassageModelDirectory = None,
    accepted_error: options.AcceptedError = options.DEFAULT_ACCEPTED_ERROR,
    db: options.Database = options.DEFAULT_DB,
    timezone: options.Timezone = None,
    output_format: options.Format = OutputFormat.TABLE,
    kafka_setting: options.KafkaSettings = None,
    kafka_config: options.KafkaConfig = None,
) -> None:
    """Score a topic's history into a named run. The live verdicts do not change."""
    from airproof.ingest.ground_truth import read_ground_truth
    from airproof.ingest.watchlists import read_watchlist
    from airproof.kafka.cluster import KafkaCluster
    from airproof.services.classifiers import ClassifierOptions
    from airproof.services.option_values import parse_time_range
    from airproof.services.replay import ReplayOptions, replay_into_run
    from airproof.training.workflows.evaluate import evaluate_replay

    start, end = parse_time_range(since, until, timezone)
    replay_options = ReplayOptions(db=db, run=run, topic=topic, since=start, until=end)
    truths = read_ground_truth(labels, timezone) if labels else None
    matcher = read_watchlist(watchlist, timezone)
    classifier = ClassifierOptions(model, accepted_error, passage_model).load_classifier()
    result = replay_into_run(KafkaCluster(kafka, kafka_setting, kafka_config), matcher, classifier, replay_options)
    for warning in result.warnings:
        print_note(warning)
    print_note(f"{result.summary} in run {run} of {result.database}")
    if truths is not None:
        write_evaluation(evaluate_replay(replay_options, classifier, truths), output_format)
