"""The command line: arguments in, text out. Commands import the library when they run, so that `--help` is quick."""

import atexit
import gc
import logging
import sys

from voxproof.cli import data, machine, measuring, models, results
from voxproof.cli.common import app
from voxproof.errors import VoxproofError

__all__ = ["app", "data", "machine", "main", "measuring", "models", "results"]


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def main(*command: str) -> None:
    """Run the process's arguments, after `command` if one is given."""
    # Importing Numba makes many lasting objects, and searching them for garbage is a third of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    log = logging.getLogger("voxproof")
    log.handlers, log.propagate = [_Stderr()], False
    log.setLevel(logging.INFO)
    try:
        app([*command, *sys.argv[1:]], prog_name="voxproof")
    except VoxproofError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except MemoryError:
        sys.exit("error: out of memory")
