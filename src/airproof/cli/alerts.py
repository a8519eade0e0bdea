"""The `airproof alerts` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from airproof.cli import options
from airproof.cli.contract_options import add_contract_options
from airproof.services.contract_options import ContractOptions


@add_contract_options
def run_alerts(
    kafka: options.Kafka,
    verdict_topic: Annotated[str, Option(help="The topic on which the monitor publishes verdicts.")],
    contract: ContractOptions,
    db: options.Database = options.DEFAULT_DB,
    webhook: Annotated[
        str | None, Option(metavar="URL", help="Post each alert here. Without it, alerts are only stored.")
    ] = None,
    webhook_secret: Annotated[
        str | None, Option(metavar="SECRET", help="Sign each post. Best given as AIRPROOF_WEBHOOK_SECRET.")
    ] = None,
    webhook_rate: Annotated[
        float, Option(metavar="NUMBER", min=0.1, max=100_000, help="The most posts a second. Slack allows 1.")
    ] = 1.0,
    rules: Annotated[Path | None, Option(help="A TOML file that narrows alerts and limits their rate.")] = None,
    bookings: Annotated[Path | None, Option(help="Bookings to watch, besides those uploaded to the desk.")] = None,
    silent_after: Annotated[
        str, Option(metavar="DURATION", help="A feed that sends nothing for this long is silent.")
    ] = "120 s",
    false_hit_jump: Annotated[
        float, Option(min=0.01, max=1, help="The least rise in a station's share of false hits to alert on.")
    ] = 0.25,
    alerts_group: Annotated[
        str | None, Option(help="The consumer group.", show_default="airproof-alerts-TOPIC")
    ] = None,
    kafka_setting: options.KafkaSettings = None,
    kafka_config: options.KafkaConfig = None,
) -> None:
    """Alert on mentions, silent feeds, lost signals, jumps in false hits, and bookings that close short."""
    from airproof.alerts.app import AlertApp, AlertOptions
    from airproof.alerts.rules import AlertRules, read_rules
    from airproof.alerts.webhook import Webhook
    from airproof.file_signatures import get_file_signature
    from airproof.ingest.bookings import read_bookings
    from airproof.ingest.reloading import Reloadable
    from airproof.kafka.cluster import KafkaCluster
    from airproof.kafka.log_format import log_to_stderr
    from airproof.schemas.airtime import HOUR, SECOND
    from airproof.services.contracts import load_contract, watch_stations_table
    from airproof.services.option_values import parse_duration_option
    from airproof.store.database import connect_database

    zones, terms, dayparts, _ = load_contract(contract)
    receiver = Webhook(webhook, webhook_secret, webhook_rate) if webhook else None
    alert_options = AlertOptions(
        Reloadable(
            "rules", lambda: rules and get_file_signature(rules), lambda: read_rules(rules) if rules else AlertRules()
        ),
        Reloadable(
            "bookings",
            lambda: bookings and get_file_signature(bookings),
            lambda: read_bookings(bookings, dayparts) if bookings else [],
        ),
        zones,
        terms,
        parse_duration_option("--silent-after", silent_after, SECOND, SECOND, 12 * HOUR),
        false_hit_jump,
        watch_stations_table(zones, contract.stations),
    )
    for booking in alert_options.bookings.current:
        zones.get_zone(booking.station)  # Report a missing time zone at start-up, not when the booking closes.
    cluster, group = (
        KafkaCluster(kafka, kafka_setting, kafka_config),
        alerts_group or f"airproof-alerts-{verdict_topic}",
    )
    app = AlertApp(
        cluster, verdict_topic, group, connect_database(db, application="airproof alerts"), receiver, alert_options
    )
    log_to_stderr()
    app.run_until_stopped()
