"""Small things that several test files need."""

import os
import signal
import subprocess
import sys
import time

import numpy as np

from voxproof.nets import schema
from voxproof.nets.recipes import recipe
from voxproof.nets.weights import read_weights

VOXPROOF = [sys.executable, "-m", "voxproof"]


def tree_bytes(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def small_solver(folder, dropout=True, edit=lambda net: None, **fields):
    """The paper's net and solver as a user's files, on 12³ grids and batches of 4."""
    small = recipe("adaptive-binary-32").shrunk()
    net, solver = small.net(), small.solver()
    for layer in net.layer:
        if layer.type == "Dropout" and not dropout:
            layer.dropout_param.dropout_ratio = 0
    edit(net)
    solver.MergeFrom(schema.SolverParameter(**{"net": "net.prototxt", "max_iter": 6, "test_interval": 3, **fields}))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "net.prototxt").write_text(schema.to_text(net))
    (folder / "solver.prototxt").write_text(schema.to_text(solver))
    return folder / "solver.prototxt"


def last_weights(run):
    weights = read_weights(run.folder / f"snapshot_iter_{run.record.done}.caffemodel.h5")
    return np.concatenate([blob.ravel() for name in sorted(weights) for blob in weights[name]])


def wait_until(condition, process=None):
    """Give up after two minutes, so that a hang fails the test instead of stalling the suite."""
    for _ in range(24_000):
        if condition() or (process and process.poll() is not None):
            return
        time.sleep(0.005)
    raise AssertionError("gave up waiting")


def interrupt(command, ready, delay, how=signal.SIGKILL):
    """Signal a command and its children `delay` seconds after `ready()`. Returns its status and standard error."""
    with subprocess.Popen(
        list(map(str, command)), stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        wait_until(ready, process)
        time.sleep(delay)
        if process.poll() is None:
            os.killpg(process.pid, how)
        errors = process.communicate(timeout=120)[1]
    return process.returncode, errors
