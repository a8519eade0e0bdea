"""The `airproof monitor` command."""

from typing import Annotated

from typer import Option

from airproof.cli import options


def run_monitor_worker(
    kafka: options.Kafka,
    watchlist: options.Watchlist,
    topic: options.Topic = options.DEFAULT_TOPIC,
    db: options.Database = options.DEFAULT_DB,
    model: options.ModelDirectory = None,
    passage_model: options.PassageModelDirectory = None,
    accepted_error: options.AcceptedError = options.DEFAULT_ACCEPTED_ERROR,
    timezone: options.Timezone = None,
    group: Annotated[
        str | None, Option(help="Workers in one consumer group share the topic.", show_default="airproof")
    ] = None,
    verdict_topic: Annotated[str | None, Option(help="Also publish verdicts and heartbeats here.")] = None,
    metrics: Annotated[
        str | None, Option(metavar="[HOST:]PORT", help="Serve /metrics, /healthz and /readyz here.")
    ] = None,
    until_idle: Annotated[
        float | None, Option(min=0, metavar="SECONDS", help="Exit after this long with nothing left to read.")
    ] = None,
    stall_wait: Annotated[
        float, Option(min=0.1, metavar="SECONDS", help="Give a feed that is silent this long provisional verdicts.")
    ] = 10,
    checkpoint_every: Annotated[
        float, Option(min=0.1, metavar="SECONDS", help="Save state and offsets, and send heartbeats, this often.")
    ] = 10,
    kafka_setting: options.KafkaSettings = None,
    kafka_config: options.KafkaConfig = None,
) -> None:
    """Score the words topic continuously, and store the verdicts."""
    from airproof.kafka.cluster import KafkaCluster
    from airproof.kafka.monitoring import MonitorOptions, run_monitor
    from airproof.services.classifiers import ClassifierOptions

    classifier_options = ClassifierOptions(model, accepted_error, passage_model)
    monitor_options = MonitorOptions(
        cluster=KafkaCluster(kafka, kafka_setting, kafka_config),
        topic=topic,
        database_url=db,
        watchlist_path=watchlist,
        load_classifier=classifier_options.load_classifier,
        get_classifier_version=classifier_options.get_version,
        model_name=model,
        timezone=timezone,
        group=group,
        verdict_topic=verdict_topic,
        metrics_address=metrics,
        until_idle_seconds=until_idle,
        stall_wait_seconds=stall_wait,
        checkpoint_interval_seconds=checkpoint_every,
    )
    run_monitor(monitor_options)
