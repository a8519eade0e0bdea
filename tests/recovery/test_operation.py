"""Reloading, metrics, security settings and heartbeats of a running monitor."""

import json
import shutil
import time
from importlib.resources import files

from confluent_kafka import TopicPartition

from airproof.schemas.announcements import Heartbeat
from airproof.schemas.messages import encode_json
from tests.broadcasts import build_message
from tests.recovery.deployment import build_message_parts, wait_until


def test_the_watchlist_changes_without_a_lost_window_and_a_broken_one_is_refused(deployment):
    worker = deployment.start_worker()
    deployment.send_messages([build_message("Disney and Nedbank")])
    deployment.wait_for_checkpoints()
    deployment.watchlist.write_text("Nedbank")
    worker.wait_for_event("reloaded")
    deployment.watchlist.write_text('+"unclosed')
    assert "line 1" in worker.wait_for_event("reload_refused")["detail"]
    deployment.send_messages([build_message("Disney and Nedbank", 2, end=True)])
    deployment.wait_for_checkpoints()
    assert deployment.query_rows("SELECT keyword, audio_offset FROM verdicts ORDER BY 2") == [
        ("disney", 0),
        ("nedbank", 3),
    ]


def test_the_model_changes_without_a_lost_window_and_a_broken_one_is_refused(deployment, tmp_path):
    starter, directory = files("airproof.models") / "starter", tmp_path / "model"
    shutil.copytree(starter, directory)
    worker = deployment.start_worker(model=directory)
    deployment.send_messages([build_message("visit Disney")])
    deployment.wait_for_checkpoints()
    shutil.rmtree(directory)
    worker.wait_for_event("reload_refused")
    deployment.send_messages([build_message("an apple", station="702", end=True)])
    deployment.wait_for_checkpoints()
    shutil.copytree(starter, directory)
    worker.wait_for_event("reloaded")
    deployment.send_messages([build_message("today", 1, end=True)])
    deployment.wait_for_checkpoints()
    assert sorted(deployment.query_rows("SELECT context FROM verdicts WHERE model <> 'none'")) == [
        ("an apple",),
        ("visit Disney today",),
    ]


def test_sasl_and_tls_work_and_the_password_is_never_shown(
    kafka_server, postgres_url, create_deployment, airproof, tmp_path
):
    deployment = create_deployment(kafka_server.address, postgres_url)
    deployment.send_messages([build_message("visit Disney", end=True)])
    config = tmp_path / "client.properties"
    config.write_text("# Ours\n" + "\n".join(f"{name} = {value}" for name, value in kafka_server.sasl_settings.items()))
    secured = ["--kafka", kafka_server.sasl_address, "--kafka-config", config]
    worker = deployment.drain_topic(*secured, "--verdict-topic", deployment.verdict_topic)
    deployment.assert_equals_scan()
    assert kafka_server.sasl_password not in worker.log.read_text()

    refused = airproof("record", *secured, "-X", "sasl.password=not-this-one", "--out", "a.gz", check=False)
    [line] = refused.stderr.splitlines()
    assert (refused.returncode, "Authentication failed" in line, "not-this-one" in line) == (1, True, False)


def test_metrics_status_and_the_group_s_offsets_agree(deployment, airproof):
    first, second = build_message_parts(2)
    deployment.send_messages(first)
    worker = deployment.start_worker()
    deployment.wait_for_checkpoints()
    wait_until(lambda: worker.read_metric("airproof_stations") == 8)
    assert worker.fetch_path("/readyz") == (200, "ok\n")
    assert worker.read_metric("airproof_messages_total") == len(first)
    assert [(worker.read_metric("airproof_verdicts_total"),)] == deployment.query_rows("SELECT count(*) FROM verdicts")
    worker.stop()

    consumer = deployment.cluster.create_consumer(deployment.topic)
    committed = consumer.committed([TopicPartition(deployment.topic, partition) for partition in range(4)], 60)
    consumer.close()
    assert sum(partition.offset for partition in committed) == len(first)

    deployment.send_messages(second)
    status = airproof(
        "status", "--db", deployment.db, "--kafka", deployment.kafka, "--format", "jsonl"
    ).stdout.splitlines()
    rows = list(map(json.loads, status))
    assert [row["state"] for row in rows if row["kind"] == "station"] == ["live"] * 8
    assert sum(row["lag"] for row in rows if row["kind"] == "partition") == len(second)


def test_until_idle_counts_only_time_caught_up_on_an_assignment(deployment):
    deployment.admin.delete_topics([deployment.topic])[deployment.topic].result()
    worker = deployment.start_worker("--until-idle", "2")
    worker.wait_for_event("waiting")
    time.sleep(2.5)
    assert worker.process.poll() is None

    # The last offset of a transaction holds no message, and must not keep the worker from catching up.
    producer = deployment.cluster.create_producer({"transactional.id": deployment.topic})
    producer.init_transactions()
    deployment.cluster.ensure_topic(deployment.topic, 1)
    producer.begin_transaction()
    producer.produce(deployment.topic, encode_json(build_message("visit Disney")), "5FM")
    producer.commit_transaction()
    worker.wait_for_exit()
    assert deployment.query_rows("SELECT keyword, provisional FROM verdicts") == [("disney", True)]


def test_heartbeats_distinguish_silence_from_an_ended_recording(deployment):
    deployment.send_messages([build_message("one", until=9), build_message("two", station="702", end=True)])
    deployment.start_worker("--until-idle", "1.5", "--verdict-topic", deployment.verdict_topic).wait_for_exit()
    last = {
        heartbeat.station: heartbeat
        for heartbeat in deployment.read_announcements()
        if isinstance(heartbeat, Heartbeat)
    }
    assert (last["5FM"].ended, last["702"].ended, last["5FM"].listened_until.second) == (False, True, 9)
    assert last["5FM"].caught_up
    assert last["5FM"].quiet_seconds >= 1
