"""The API conforms to its OpenAPI document for any request."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("schemathesis")

SETTINGS = """
[[operations]]
include-path-regex = "/verdicts/"
parameters = {{ "path.id" = "{hit}" }}
"""


def test_schemathesis_finds_nothing(postgres_desk, base_url, tmp_path):
    desk, ann = postgres_desk, postgres_desk.create_user_client()
    desk.store_coverage("00:00", "23:00")
    hit = desk.store_hit("06:10", label="advert", audio_url="show.wav")
    sampled = desk.store_hit("07:00", probability=0.99, sample_bucket=0)
    ann.submit_form(f"/verdicts/{sampled}/review", decision="genuine")
    ann.upload_bookings("A1,Acme Ltd,5FM,Acme,2026-06-01,08:00,09:00,2")
    (tmp_path / "schemathesis.toml").write_text(SETTINGS.format(hit=hit))
    examples = os.environ.get("SCHEMATHESIS_EXAMPLES")  # Set it for a long run, with every phase.
    phase_options = (
        ["--max-examples", examples] if examples else ["--max-examples", "5", "--phases", "fuzzing", "--seed", "1"]
    )
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{base_url}/openapi.json",
        "--checks",
        "all",
        *phase_options,
    ]
    options = ["--header", f"Authorization: Bearer {ann.token}", "--suppress-health-check", "all"]
    options += ["--request-timeout", "120"]
    hooks = {"SCHEMATHESIS_HOOKS": str(Path(__file__).with_name("file_formats.py"))}
    result = subprocess.run([*command, *options], cwd=tmp_path, env=os.environ | hooks, capture_output=True, text=True)
    print(result.stdout, result.stderr)
    assert result.returncode == 0
