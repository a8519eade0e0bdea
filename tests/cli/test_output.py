"""Control characters cannot reach a terminal, and are not lost in a pipe."""

import csv
import io
import json
import os
import sys
import tty
import unicodedata

import pytest

from airproof.cli.options import OutputFormat
from airproof.cli.output import write_rows

TEXT = "a" + "".join(map(chr, [*range(0x20), *range(0x7F, 0xA0)])) + "\x1b[2J\x9b2J\\u001b é語"


@pytest.mark.parametrize("output_format", OutputFormat)
def test_terminal_receives_no_control_character(output_format, monkeypatch):
    controller, device = os.openpty()
    tty.setraw(device)
    with os.fdopen(controller, "rb", buffering=0) as screen, os.fdopen(device, "w", encoding="utf-8") as terminal:
        monkeypatch.setattr(sys, "stdout", terminal)
        write_rows([{"text": TEXT}], ["text"], output_format)
        print("END", flush=True)
        output = b""
        while not output.endswith(b"END\n"):
            output += screen.read(4096)
    assert {character for character in output.decode() if unicodedata.category(character) == "Cc"} <= {"\t", "\n"}
    assert "é語" in output.decode()


def test_pipe_receives_every_character(capsys):
    write_rows([{"text": TEXT}], ["text"], OutputFormat.CSV)
    assert list(csv.reader(io.StringIO(capsys.readouterr().out, newline=""))) == [["text"], [TEXT]]
    write_rows([{"text": TEXT}], ["text"], OutputFormat.JSONL)
    line = capsys.readouterr().out
    assert json.loads(line) == {"text": TEXT}
    assert line.removesuffix("\n").isprintable()
