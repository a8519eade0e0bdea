"""Real Apache Kafka and Postgres on loopback, without Docker: `python3 docker/services.py start|stop|status`.

Kafka runs from the Maven artefacts that pom.xml names, and Postgres from the system's installation. Both outlive the
process that starts them and keep their data between `stop` and `start`. Only the standard library is used, so this
works before the project is installed.
"""

import argparse
import base64
import contextlib
import fcntl
import hashlib
import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
POM = Path(__file__).resolve().with_name("pom.xml")
HOME = POM.parent.parent / ".services"
LIGHT_JVM = ["-Xms64m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Djava.net.preferIPv4Stack=true"]


class ServiceError(Exception):
    """A server cannot start or stop. The message is one line."""


class NotInstalledError(ServiceError):
    """A program that a server needs is missing."""


def find_free_port() -> int:
    """Return an unused port below the ephemeral range, which no outgoing connection can take during a restart."""
    while True:
        if _is_port_free(port := random.SystemRandom().randrange(20000, 32000)):
            return port


class Kafka:
    """One KRaft node. With `sasl_port` it also takes SASL/PLAIN over TLS: pass `sasl_settings` to librdkafka."""

    sasl_user = "airproof"
    sasl_password = "only-for-local-tests"

    def __init__(self, directory: Path | str, port: int, sasl_port: int | None = None) -> None:
        self.directory = Path(directory).resolve()
        self.port = port
        self.sasl_port = sasl_port
        self.address = f"{HOST}:{port}"
        self.sasl_address = f"{HOST}:{sasl_port}" if sasl_port else None
        self.certificate = self.directory / "broker.pem"
        self.sasl_settings = {
            "security.protocol": "SASL_SSL",
            "sasl.mechanism": "PLAIN",
            "sasl.username": self.sasl_user,
            "sasl.password": self.sasl_password,
            "ssl.ca.location": str(self.certificate),
        }
        self._pid_file = self.directory / "kafka.pid"
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def is_running(self) -> bool:
        # The broker inherits a lock on its pid file, so a pid left by a crash or a reboot is never signalled.
        try:
            with self._pid_file.open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, FileNotFoundError) as error:
            return isinstance(error, BlockingIOError)
        return False

    def start(self) -> None:
        """Block until the broker serves. The first start on a machine downloads it."""
        if self.is_running:
            return
        java = [_find_program("java", "Kafka needs Java 17 or later", "default-jre-headless"), *LIGHT_JVM]
        levels = ["defaultLogLevel=warn", "log.kafka.server.KafkaRaftServer=info", "showDateTime=true"]
        java += [f"-Dorg.slf4j.simpleLogger.{level}" for level in levels]
        _require_free_ports("Kafka", self.port, self.sasl_port)
        env = {**os.environ, "CLASSPATH": _resolve_kafka_classpath()}
        self.directory.mkdir(parents=True, exist_ok=True)
        if self.sasl_port and not self.certificate.exists():
            self._create_certificate()
        settings = self.directory / "server.properties"
        settings.write_text("".join(f"{name}={value}\n" for name, value in self._build_settings().items()))
        if not (self.directory / "data" / "meta.properties").exists():
            cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            storage = [*java, "kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "--config", settings.name]
            _run_command("Formatting Kafka's storage", storage, env=env, cwd=self.directory)

        log = self.directory / "kafka.log"
        with self._pid_file.open("w") as pid_file, log.open("w") as output:
            fcntl.flock(pid_file, fcntl.LOCK_EX)
            process = self._process = subprocess.Popen(
                [*java, "kafka.Kafka", settings.name],
                cwd=self.directory,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[pid_file.fileno()],
                start_new_session=True,
            )
            pid_file.write(str(process.pid))
        has_finished = _wait_until(
            lambda: process.poll() is not None or b"Kafka Server started" in log.read_bytes(), 180
        )
        if not has_finished or process.poll() is not None:
            self.stop()
            raise ServiceError(f"Kafka did not start: see {log}")

    def stop(self) -> None:
        for signal_number in (signal.SIGTERM, signal.SIGKILL):
            if self.is_running:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(self._pid_file.read_text()), signal_number)
                _wait_until(lambda: not self.is_running, 60)
        if self._process:
            self._process.wait()

    def remove(self) -> None:
        """Stop, and delete the data."""
        self.stop()
        shutil.rmtree(self.directory, ignore_errors=True)

    def _build_settings(self) -> dict[str, object]:
        controller = f"{HOST}:{find_free_port()}"
        listeners = f"PLAINTEXT://{self.address}" + (f",SASL_SSL://{self.sasl_address}" if self.sasl_port else "")
        settings: dict[str, object] = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL",
            "log.dirs": "data",
            "log.retention.ms": -1,
            "log.cleaner.dedupe.buffer.size": 4 << 20,
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "offsets.topic.num.partitions": 2,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "num.network.threads": 2,
            "num.io.threads": 2,
        }
        if self.sasl_port:
            login = "org.apache.kafka.common.security.plain.PlainLoginModule required"
            account = f'user_{self.sasl_user}="{self.sasl_password}"'
            settings |= {
                "sasl.enabled.mechanisms": "PLAIN",
                "listener.name.sasl_ssl.plain.sasl.jaas.config": f"{login} {account};",
                "ssl.keystore.type": "PKCS12",
                "ssl.keystore.location": "broker.p12",
                "ssl.keystore.password": self.sasl_password,
            }
        return settings

    def _create_certificate(self) -> None:
        keytool = [_find_program("keytool", "Kafka's TLS listener needs keytool", "default-jre-headless")]
        keytool += ["-keystore", "broker.p12", "-storepass", self.sasl_password, "-alias", "broker"]
        subject = ["-dname", "CN=localhost", "-ext", f"SAN=ip:{HOST},dns:localhost", "-validity", "3650"]
        (self.directory / "broker.p12").unlink(missing_ok=True)
        _run_command("Making a key", [*keytool, "-genkeypair", "-keyalg", "EC", *subject], cwd=self.directory)
        _run_command(
            "Making a certificate", [*keytool, "-exportcert", "-rfc", "-file", self.certificate], cwd=self.directory
        )


class Postgres:
    """A cluster with the database `airproof`. Its role needs no password, so it is no superuser."""

    def __init__(self, directory: Path | str, port: int) -> None:
        self.directory = Path(directory).resolve()
        self.port = port
        self.address = f"{HOST}:{port}"
        self.url = f"postgresql://airproof@{self.address}/airproof"
        self._data_directory = self.directory / "data"

    @property
    def is_running(self) -> bool:
        if not (self._data_directory / "postmaster.pid").exists():
            return False
        status = [_find_postgres_program("pg_ctl"), "status", "-D", str(self._data_directory.resolve())]
        return (
            subprocess.run(status, capture_output=True, check=False, **_get_postgres_account_options()).returncode == 0
        )

    def start(self) -> None:
        """Block until the server accepts connections."""
        if self.is_running:
            return
        _require_free_ports("Postgres", self.port)
        if not (self._data_directory / "PG_VERSION").exists():
            self._create_cluster()
        log = self._data_directory.resolve() / "postgres.log"
        options = f"-h {HOST} -p {self.port} -c unix_socket_directories= -c max_connections=200"
        self._run_program(f"Starting Postgres (see {log})", "pg_ctl", "start", "--wait", "-l", log, "-o", options)

    def stop(self) -> None:
        if self.is_running:
            self._run_program("Stopping Postgres", "pg_ctl", "stop", "--wait", "--mode=fast")

    def remove(self) -> None:
        """Stop, and delete the data."""
        self.stop()
        shutil.rmtree(self._data_directory.resolve(), ignore_errors=True)
        shutil.rmtree(self.directory, ignore_errors=True)

    def _create_cluster(self) -> None:
        _find_postgres_program("initdb")
        self._create_data_directory()
        locale = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
        cluster = ["--encoding=UTF8", f"--locale={locale}", "--username=postgres", "--auth=reject", "--no-sync"]
        self._run_program("Creating the Postgres cluster", "initdb", *cluster)
        (self._data_directory / "pg_hba.conf").write_text(f"host all airproof {HOST}/32 trust\n")
        sql = "CREATE ROLE airproof LOGIN CREATEDB IN ROLE pg_signal_backend\nCREATE DATABASE airproof OWNER airproof\n"
        self._run_program(
            "Creating the database", "postgres", "--single", "-c", "exit_on_error=on", "postgres", input=sql
        )

    def _create_data_directory(self) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        if self._data_directory.is_symlink():
            self._data_directory.unlink()
        account = _get_postgres_account_options()
        if subprocess.run(["test", "-x", self.directory], check=False, **account).returncode == 0:
            self._data_directory.mkdir(mode=0o700, exist_ok=True)
        else:
            # Postgres's account cannot enter the directory (one under /root, say), so the data lives where it can.
            self._data_directory.symlink_to(tempfile.mkdtemp(prefix="airproof-postgres-", dir="/var/tmp"))
        if "user" in account:
            os.chown(self._data_directory, account["user"], account["group"])

    def _run_program(self, description: str, program: str, *arguments: str | Path, **options: Any) -> None:
        env = {**os.environ, "PGDATA": str(self._data_directory.resolve()), "LC_ALL": "C"}
        _run_command(
            description,
            [_find_postgres_program(program), *arguments],
            env=env,
            **_get_postgres_account_options(),
            **options,
        )


def _get_postgres_account_options() -> dict[str, Any]:
    """Return `subprocess` options that run a program as Postgres's account: the caller's, unless that is root."""
    if os.geteuid() != 0:
        return {"cwd": "/"}
    try:
        account = pwd.getpwnam("postgres")
    except KeyError:
        account = pwd.getpwnam("nobody")
    return {"cwd": "/", "user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}


def _find_postgres_program(name: str) -> str:
    """Return the path of `name`. Debian keeps server programs off the PATH, in one directory per version."""
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda path: float(path.parts[-3]))
    return str(debian[-1]) if debian else _find_program(name, "Postgres is not installed", "postgresql")


def _resolve_kafka_classpath() -> str:
    classpath_file = HOME / f"classpath-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    with POM.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Tests start brokers side by side.
        if not (
            classpath_file.exists()
            and all(os.access(jar, os.R_OK) for jar in classpath_file.read_text().split(os.pathsep))
        ):
            maven = _find_program("mvn", "Fetching Kafka needs Maven", "maven")
            goal = ["dependency:build-classpath", f"-Dmdep.outputFile={classpath_file}", "-Dmdep.regenerateFile=true"]
            _run_command("Fetching Kafka with Maven", [maven, "--batch-mode", "--quiet", "--file", POM, *goal])
        return classpath_file.read_text()


def _find_program(name: str, problem: str, package: str) -> str:
    if path := shutil.which(name):
        return path
    raise NotInstalledError(f"{problem}: no `{name}` on the PATH (on Debian: apt install {package})")


def _run_command(description: str, command: list[Any], **options: Any) -> None:
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False, **options)
    if result.returncode:
        raise ServiceError(f"{description} failed: {' '.join((result.stdout + result.stderr).split())[:400]}")


def _is_port_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


def _require_free_ports(server: str, *ports: int | None) -> None:
    for port in ports:
        if port and not _is_port_free(port):
            raise ServiceError(f"{server} cannot start: another program is using {HOST}:{port}")


def _wait_until(condition: Callable[[], bool], timeout_seconds: float) -> bool:
    deadline = time.monotonic() + timeout_seconds
    while not (is_met := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return is_met


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description="Run Apache Kafka and Postgres on loopback, without Docker.")
    parser.add_argument("action", choices=["start", "stop", "status"], help="status exits 1 unless both are running")
    parser.add_argument("--folder", type=Path, default=HOME, help="where data and logs are kept (%(default)s)")
    parser.add_argument("--kafka-port", type=int, default=19092)
    parser.add_argument("--postgres-port", type=int, default=15432)
    options = parser.parse_args(arguments)
    postgres = Postgres(options.folder / "postgres", options.postgres_port)
    kafka = Kafka(options.folder / "kafka", options.kafka_port)
    try:
        for server, address in ((postgres, postgres.url), (kafka, kafka.address)):
            if options.action != "status":
                getattr(server, options.action)()
            print(f"{type(server).__name__:9}{f'running  {address}' if server.is_running else 'stopped'}", flush=True)
    except (ServiceError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return int(options.action == "status" and not (postgres.is_running and kafka.is_running))


if __name__ == "__main__":
    sys.exit(main())
