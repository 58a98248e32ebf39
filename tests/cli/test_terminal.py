import os
import re
import subprocess
import sys

import pytest
from support import VOXPROOF

from voxproof import cache, progress
from voxproof.cli import app
from voxproof.errors import VoxproofError


@pytest.mark.parametrize("command", app.commands)
def test_help_shows_no_python_types(cli, command):
    status, out, _ = cli(command, "--help")
    assert status == 0
    assert out.startswith(f"Usage: voxproof {command} [OPTIONS]")
    assert not re.search(
        r"<(list|int|float|str|path|tuple)\b|list\[|\{[\w.]+\}|\.\.\.\W?\.\.\.|x>=", out, re.IGNORECASE
    )


def test_piped_progress_is_whole_lines(cli, monkeypatch):
    def work():
        for number in progress.track(range(9), "Reading", 9, "files"):
            progress.log.error("bad file")
            if number == 2:
                raise VoxproofError("the end")

    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    monkeypatch.setattr(cache, "usage", work)
    status, _, errors = cli("cache")
    assert (status, errors.count("bad file")) == (1, 3)
    assert re.fullmatch(r"(Reading: \d of 9 files in \S+, \S+ to go\n|error: bad file\n)+error: the end\n", errors)


def test_ctrl_c_within_an_import_is_no_fault(cli, monkeypatch):
    def work():
        try:
            raise KeyboardInterrupt
        except KeyboardInterrupt as error:
            raise ImportError("initialization failed") from error

    monkeypatch.setattr(cache, "usage", work)
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
    assert cli("cache") == (130, "", "")


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    environment = os.environ | {"PYTHONUNBUFFERED": ""}
    done = subprocess.run([*VOXPROOF, "--version"], stdout=writer, stderr=subprocess.PIPE, env=environment)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
