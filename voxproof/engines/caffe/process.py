"""The driver process, which runs pycaffe under Caffe's own Python."""

import json
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from voxproof.engines.caffe.install import Caffe
from voxproof.errors import VoxproofError
from voxproof.paths import shipped

_CAUSE = re.compile(r"^(?:voxproof data layer: error: |F\d{4} [^\]]*\] |\w*Error: )(.+)", re.MULTILINE)


class Driver:
    def __init__(self, process: Any, log: Path) -> None:
        self._process, self._log, self._log_start = process, log, log.stat().st_size

    def call(self, method: str, *arrays: np.ndarray, **arguments: object) -> Any:
        """Run a method of `layers/voxproof_driver.py`. If Caffe dies, the error has the cause from its log."""
        request = {"call": method, "arguments": arguments, "shapes": [array.shape for array in arrays]}
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            for array in arrays:
                self._process.stdin.write(np.ascontiguousarray(array, np.float32).data)
            self._process.stdin.flush()
        if answer := self._process.stdout.readline():
            return json.loads(answer)
        status = self._process.wait()
        cause = _CAUSE.search(self._log.read_bytes()[self._log_start :].decode(errors="replace"))
        ending = f"it was killed by signal {-status}" if status < 0 else f"it exited with status {status}"
        raise VoxproofError(f"Caffe stopped: {cause[1] if cause else ending}")


@contextmanager
def start_driver(caffe: Caffe, folder: Path) -> Iterator[Driver]:
    """A driver that works in `folder`, and adds Caffe's output to `caffe.log` there."""
    log = folder / "caffe.log"
    command = [caffe.python, shipped("layers") / "voxproof_driver.py"]
    with log.open("ab") as output:
        process: Any = subprocess.Popen(
            command, cwd=folder, env=caffe.environment(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=output
        )
    try:
        yield Driver(process, log)
    finally:
        process.kill()
        with suppress(BrokenPipeError):
            process.stdin.close()
        process.stdout.close()
        process.wait()
