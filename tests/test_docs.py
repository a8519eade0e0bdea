"""Run the docs' examples, and check their links and the names that they cite."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from airproof.cli.main import COMMANDS

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]


def read_code_blocks(page, language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S))


def run_example(command, directory):
    for name in ("stream", "training"):
        shutil.copytree(ROOT / name, directory / name)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AIRPROOF_")}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    result = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", [page for page in PAGES if read_code_blocks(page, "sh")], ids=lambda page: page.name)
def test_shell_examples_run(page, tmp_path):
    script = read_code_blocks(page, "sh")
    if "espeak-ng " in script and not shutil.which("espeak-ng"):
        pytest.skip("espeak-ng is not installed")
    run_example(["bash", "-ec", script], tmp_path)


def test_relative_links_resolve():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())]
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_link_anchors_name_headings():
    broken_links = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", page.read_text()):
            headings = re.findall(r"^#+ (.+)", (page.parent / (path or page.name)).read_text(), re.M)
            if anchor not in {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}:
                broken_links.append((page.name, path, anchor))
    assert broken_links == []


def test_architecture_names_existing_paths():
    paths = re.findall(r"`(\w+/[\w/.]*)`", (ROOT / "docs" / "architecture.md").read_text())
    assert paths
    assert [path for path in paths if not (ROOT / "src/airproof" / path).exists() and not (ROOT / path).exists()] == []


def test_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in README.read_text()] == []


def test_every_command_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    assert [name for name in COMMANDS if f"airproof {name}" not in text] == []


def test_failure_table_names_existing_tests():
    source = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    test_names = re.findall(r"`(test_\w+)`", (ROOT / "docs" / "failures.md").read_text())
    assert test_names
    assert [name for name in test_names if f"def {name}(" not in source] == []
