"""Generate `data/`: what users stored with the released commit, and what that commit read back from it.

    python -m tests.released.generate CHECKOUT --kafka HOST:PORT --postgres postgresql://USER@HOST:PORT/NAME

CHECKOUT is a checkout of commit a83bd9c05f374d40ca855e1d6900d685f5008314. Every file is written by that checkout's
command line, from its demo broadcast and from eSpeak NG speech. The script needs `pg_dump` and `espeak-ng`.

The files stand for data that users already have. If a test of them fails, add a migration; do not regenerate.
"""

import argparse
import gzip
import io
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import psycopg
import soundfile

from tests.released import topics
from tests.released.processes import start_command, start_desk, wait_until

DATA = Path(__file__).with_name("data")
PASSWORD = "an invented password"

# One entry uses every stored key of a watchlist entry.
WATCHLIST = '''keyword,query,advertiser,stations,from,to,timezone
Great Day,"""Great Day""",Great Day Cereals,Gull FM; Radio Aloe,2026-11-01,2026-11-30,Europe/London
Right Time,"""Right Time""",Right Time Taxis,,,,
Nice House,"""Nice House""",Nice House Estate Agents,,,,
Well Done,"""Well Done""",Well Done Grill,,,,
Long Way,"""Long Way""",Long Way Tyres,,,,
Night Train,"""Night Train""",Night Train Beds,,,,
Second Wind,"""Second Wind""",Second Wind Sports,,,,
Paper Moon,"""Paper Moon""",,,,,
'''
RECIPE = """threshold = "youden"
outliers = 0.15
folds = 2

[scorers.flag]
representation = "word2vec"
classifier = "cosine"
window = 7
dimensions = 8
min_count = 1

[scorers.tfidf]
window = 5

[words]
width = 4
epochs = 1

[stack]
features = ["words", "scorers", "metadata", "history", "corpus", "spelling", "confidence", "timing", "english"]
trees = 30
depth = 3
"""
TOPIC_WORDS = {"sport": ["goalkeeper", "penalty"], "weather": ["thunderstorm", "temperature"]}


class Release:
    """The released command line, run in a scratch directory."""

    def __init__(self, checkout, directory):
        self.demo, self.directory = checkout / "stream", directory
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("AIRPROOF_")}
        self.environment["PYTHONPATH"] = str(checkout / "src")
        self.scoring_options = ["--watchlist", DATA / "watchlist.csv", "--model", directory / "model"]
        self.scoring_options += ["--passage-model", DATA / "passage-model"]

    def run(self, *arguments, stdin=""):
        command = [sys.executable, "-m", "airproof", *map(str, arguments)]
        options = {"cwd": self.directory, "env": self.environment, "stdout": subprocess.PIPE, "text": True}
        return subprocess.run(command, input=stdin, check=True, **options).stdout

    def read_rows(self, *arguments):
        return [json.loads(line) for line in self.run(*arguments, "--format", "jsonl").splitlines()]


def generate_models(release):
    (release.directory / "small.toml").write_text(RECIPE)
    # Common words give the few hundred labelled hits that training needs.
    (release.directory / "training.txt").write_text(
        "\n".join(['"great day"', '"right time"', '"well done"', "the", "and", "you", "for", "that", "of", "in"])
    )
    recordings = release.demo / "demo" / "recordings.csv"
    release.run("train", recordings, "--watchlist", "training.txt", "--recipe", "small.toml", "--out", "model")
    shutil.copytree(release.directory / "model", DATA / "model", ignore=shutil.ignore_patterns("lexicon-*"))
    passages = (release.demo / "demo" / "passages.csv").read_text().splitlines()
    (release.directory / "passages.csv").write_text("\n".join([passages[0], *passages[1::3]]))
    release.run("passages", "train", "passages.csv", "--out", DATA / "passage-model")


def add_staff_data(release, database_url):
    """Add users, bookings, reviews and label corrections. Return the reviewer's API token."""
    database = ["--db", database_url]
    release.run("users", "add", "reviewer", "--role", "reviewer", "--password-stdin", *database, stdin=PASSWORD)
    release.run("users", "add", "viewer", *database)
    token = release.run("users", "token", "reviewer", "--label", "billing", *database).strip()
    release.run("campaigns", "upload", DATA / "bookings.csv", "--stations", DATA / "stations.csv", *database)
    with start_desk(database_url, release.directory, release.environment) as client:
        client.headers["Authorization"] = f"Bearer {token}"
        paths = [f"/api/v1/verdicts/{item['id']}" for item in client.get("/api/v1/verdicts").json()["items"]]
        histories = [["false"], ["genuine"], ["genuine", "false"], ["false", None]]
        for path, history in zip(paths[::3], histories, strict=False):
            review_id = None
            for verdict in history:
                response = client.post(f"{path}/reviews", json={"verdict": verdict, "replaces": review_id})
                review_id = response.raise_for_status().json()["id"]
        for path, label in [(paths[0], "sponsorship"), (paths[1], "news"), (paths[1], None)]:
            client.put(f"{path}/label", json={"label": label}).raise_for_status()
    return token


def generate_word_records(release, kafka):
    """Return the records that `publish` writes for the demo."""
    topic = f"fixture.{uuid.uuid4().hex}"
    topics.create_topic(kafka, topic)
    release.run("publish", release.demo / "demo" / "recordings.csv", "--kafka", kafka, "--topic", topic)
    return topics.consume_records(kafka, topic)


def split_in_mid_window(records):
    """Set `before_checkpoint` on each station's records, up to the last one that has a keyword near its end."""
    keywords = "|".join(re.findall(r'"""(.+)"""', WATCHLIST))
    for station in {record["key"] for record in records}:
        own_records = [record for record in records if record["key"] == station]
        messages = [json.loads(record["value"]) for record in own_records]
        tails = [" ".join(word["word"] for word in message["words"][-25:]) for message in messages]
        open_indexes = [index for index, tail in enumerate(tails[:-1]) if re.search(keywords, tail, re.IGNORECASE)]
        last_index = open_indexes[len(open_indexes) // 2] if open_indexes else len(messages) // 2
        for index, record in enumerate(own_records):
            record["before_checkpoint"] = index <= last_index


def generate_sqlite(release, records):
    (release.directory / "words.jsonl").write_text("".join(record["value"] + "\n" for record in records))
    release.run("scan", "words.jsonl", *release.scoring_options)
    token = add_staff_data(release, "airproof.db")
    with closing(sqlite3.connect(release.directory / "airproof.db")) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    (DATA / "airproof.db.gz").write_bytes(gzip.compress((release.directory / "airproof.db").read_bytes(), mtime=0))
    return {
        "password": PASSWORD,
        "token": token,
        "verdicts": release.read_rows("verdicts"),
        "findings": release.read_rows("reconcile", DATA / "bookings.csv", "--stations", DATA / "stations.csv"),
    }


def generate_alert_state(release, kafka, database_url, verdict_topic):
    """Run the alert application over the verdict topic, with 60 more verdicts as one station's false-hit baseline."""
    records = topics.consume_records(kafka, verdict_topic)
    template = next(
        message for record in records if (message := json.loads(record["value"])).get("verdict") == "genuine"
    )
    template |= {"station": "Harbour FM", "provisional": False}
    start = datetime.fromisoformat("2026-11-02T06:00:00Z")
    baseline = [template | {"id": str(n), "aired_at": (start + timedelta(seconds=n)).isoformat()} for n in range(60)]
    topics.produce_records(
        kafka,
        verdict_topic,
        [{"partition": 0, "key": "Harbour FM", "value": json.dumps(message)} for message in baseline],
    )
    records = topics.consume_records(kafka, verdict_topic)
    topics.write_records(DATA / "verdict-topic.jsonl.gz", records)
    group = f"fixture-{uuid.uuid4().hex}"
    arguments = ["alerts", "--kafka", kafka, "--db", database_url, "--verdict-topic", verdict_topic]
    with (
        start_command([*arguments, "--alerts-group", group], release.directory, release.environment),
        psycopg.connect(database_url, autocommit=True) as connection,
    ):
        query = "SELECT sum(next_offset) FROM alert_offsets"
        wait_until(lambda: connection.execute(query).fetchone()[0] == len(records), "the last verdict's offset")
    changelog = topics.consume_records(kafka, f"{group}-hits-{topics.PARTITION_COUNT}-changelog")
    topics.write_records(DATA / "alerts-changelog.jsonl.gz", changelog)


def generate_postgres(release, records, kafka, database_url):
    words_topic, verdict_topic = (f"fixture.{uuid.uuid4().hex}" for _ in range(2))
    topics.create_topic(kafka, words_topic)
    topics.create_topic(kafka, verdict_topic)
    monitor = ["monitor", "--kafka", kafka, "--topic", words_topic, "--db", database_url, *release.scoring_options]
    monitor += ["--verdict-topic", verdict_topic, "--until-idle", 1, "--stall-wait", 600]
    topics.produce_records(kafka, words_topic, [record for record in records if record["before_checkpoint"]])
    release.run(*monitor)
    add_staff_data(release, database_url)
    generate_alert_state(release, kafka, database_url, verdict_topic)
    dump = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", "--no-privileges", database_url])
    dump = re.sub(rb"(?m)^(\\(un)?restrict|SET transaction_timeout) .*\n", b"", dump)  # Plain SQL, for any server.
    (DATA / "postgres.sql.gz").write_bytes(gzip.compress(dump, mtime=0))
    expected = {"verdicts": release.read_rows("verdicts", "--db", database_url)}
    topics.produce_records(kafka, words_topic, [record for record in records if not record["before_checkpoint"]])
    release.run(*monitor)
    return expected | {"resumed_verdicts": release.read_rows("verdicts", "--db", database_url)}


def synthesize_speech(path, text, voice):
    path.parent.mkdir(parents=True, exist_ok=True)
    wav = subprocess.check_output(
        ["espeak-ng", "-v", f"en+{voice}", "-g", "25" if ", " in text else "0", "--stdout", text]
    )
    soundfile.write(path, soundfile.read(io.BytesIO(wav))[0], 22_050)


def generate_examples(release):
    """A vocabulary of two keywords, a topic model, and a clip for each to process."""
    for voice in ("m1", "m2", "m3"):
        for keyword in ("Night Train", "umbrella"):
            synthesize_speech(DATA / "examples" / keyword / f"{voice}.ogg", keyword, voice)
        for topic, words in TOPIC_WORDS.items():
            synthesize_speech(release.directory / "clips" / topic / f"{voice}.wav", ", ".join(words), voice)
    synthesize_speech(DATA / "show.ogg", "We took the night train to Glasgow.", "m6")
    synthesize_speech(DATA / "weather.ogg", ", ".join(TOPIC_WORDS["weather"]), "m2")
    release.run("topics", "learn", "clips", "--out", DATA / "topic-model", "--keywords", 1)
    listen = ["listen", DATA / "show.ogg", "--station", "Gull FM", "--started-at", "2026-11-02T08:00Z"]
    release.run(*listen, "--engine", "examples", "--examples", DATA / "examples", "--out", "show.jsonl")
    messages = map(json.loads, (release.directory / "show.jsonl").read_text().splitlines())
    (row,) = release.read_rows("topics", "classify", DATA / "weather.ogg", "--topics", DATA / "topic-model")
    return {"words": [word for message in messages for word in message["words"]], "topic": row["topic"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--kafka", required=True)
    parser.add_argument("--postgres", required=True, help="A scratch database is created on this server.")
    arguments = parser.parse_args()
    shutil.rmtree(DATA, ignore_errors=True)
    DATA.mkdir()
    (DATA / "watchlist.csv").write_text(WATCHLIST)
    database_name = f"fixture_{uuid.uuid4().hex}"
    database_url = urlsplit(arguments.postgres)._replace(path=f"/{database_name}").geturl()
    with TemporaryDirectory() as directory, psycopg.connect(arguments.postgres, autocommit=True) as server:
        release = Release(arguments.checkout.resolve(), Path(directory))
        for name in ("bookings.csv", "stations.csv"):
            shutil.copy(release.demo / name, DATA)
        expected = {"examples": generate_examples(release)}
        generate_models(release)
        records = generate_word_records(release, arguments.kafka)
        split_in_mid_window(records)
        topics.write_records(DATA / "words-topic.jsonl.gz", records)
        expected["sqlite"] = generate_sqlite(release, records)
        server.execute(f"CREATE DATABASE {database_name}")
        try:
            expected["postgres"] = generate_postgres(release, records, arguments.kafka, database_url)
        finally:
            server.execute(f"DROP DATABASE {database_name} WITH (FORCE)")
    (DATA / "expected.json.gz").write_bytes(gzip.compress(json.dumps(expected, indent=1).encode(), mtime=0))


if __name__ == "__main__":
    main()
