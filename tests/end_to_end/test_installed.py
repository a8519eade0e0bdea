"""The core package, installed away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv", "--quiet"]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_scan_works_with_the_starter_model_and_without_torch(tmp_path, source):
    if source == "wheel":
        subprocess.run([*UV, "build", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
        [package] = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    subprocess.run([*UV, "venv", "--python", sys.executable, tmp_path / "env"], check=True)
    install = ["pip", "install", "--python", tmp_path / "env", "--constraint", ROOT / "constraints.txt", package]
    subprocess.run([*UV, *install], check=True)

    def run_installed(program, *arguments):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("AIRPROOF_")}
        command = [tmp_path / "env" / "bin" / program, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    demo = [ROOT / "stream/demo/recordings.csv", "--watchlist", ROOT / "stream/watchlist.csv"]
    assert run_installed("airproof", "scan", *demo).returncode == 0
    assert " false " in run_installed("airproof", "verdicts").stdout
    assert "No module named 'torch'" in run_installed("python", "-c", "import torch").stderr
    if source == "wheel":
        [line] = run_installed(
            "airproof", "train", *demo, "--labels", ROOT / "stream/demo/labels.csv", "--out", "m"
        ).stderr.splitlines()
        assert "[train]" in line
