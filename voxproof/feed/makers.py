"""Other processes that make examples, since augmenting a small cloud holds the interpreter's lock most of the time.

`multiprocessing` would run the user's script again in each, and refuses to start any within a Dask worker.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from queue import SimpleQueue
from typing import Any

from voxproof.errors import VoxproofError


def _send(stream: Any, content: bytes) -> None:
    stream.write(content)
    stream.flush()


def _stop(process: Any) -> None:
    process.kill()
    process.wait()
    process.stdout.close()
    with suppress(BrokenPipeError):
        process.stdin.close()


@contextmanager
def in_processes[Job, Result](function: Callable[[Job], Result], count: int) -> Iterator[Callable[[Job], Result]]:
    """A stand-in for a picklable `function`, which `count` threads can call at once. Each process keeps its own copy.

    The processes end with the block, or with this process.
    """
    command, idle = [sys.executable, "-P", "-m", __name__], SimpleQueue[tuple[Any, bytes]]()
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    environment |= {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL")}

    def call(job: Job) -> Result:
        process, unsent = idle.get()
        try:
            _send(process.stdin, unsent + pickle.dumps(job))
            result, error = pickle.load(process.stdout)
        except BrokenPipeError, EOFError, pickle.UnpicklingError:
            status = process.wait()
            ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
            raise VoxproofError(f"a process that makes batches {ending}") from None
        finally:
            idle.put((process, b""))
        if error:
            raise error
        return result

    with ExitStack() as stack:
        pickled = pickle.dumps(function)
        for _ in range(count):
            # In a session of its own, it does not hear a Ctrl-C, after which training still finishes its step.
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            process = subprocess.Popen(command, env=environment, start_new_session=True, **pipes)
            stack.callback(_stop, process)
            idle.put((process, pickled))
        yield call


def _serve() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A job scheduler sends it to every process.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    logging.disable()  # Each process would repeat the warnings about the data's files.
    with suppress(EOFError, pickle.UnpicklingError):
        function = pickle.load(sys.stdin.buffer)
        while True:
            job = pickle.load(sys.stdin.buffer)
            try:
                answer = function(job), None
            except (VoxproofError, OSError, MemoryError) as error:
                answer = None, error  # type: ignore[assignment]
            _send(sys.stdout.buffer, pickle.dumps(answer, pickle.HIGHEST_PROTOCOL))


if __name__ == "__main__":
    _serve()
