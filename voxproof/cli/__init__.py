"""The command line: arguments in, text out. Commands import the library when they run, so that `--help` is quick."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
import threading
from contextlib import suppress

from click.exceptions import ClickException, Exit

from voxproof.cli import data, frames, inspecting, machine, measuring, models, results, training
from voxproof.cli.common import app
from voxproof.errors import UserCodeError, VoxproofError
from voxproof.progress import end_progress, write_line

__all__ = ["app", "data", "frames", "inspecting", "machine", "main", "measuring", "models", "results", "training"]

_INTERRUPTED, _PIPE_CLOSED = 130, 141


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        write_line(prefix + record.getMessage())


def main(*command: str) -> None:
    """Run the process's arguments, after `command` if one is given."""
    # Importing Numba makes many lasting objects, and searching them for garbage is a third of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    log = logging.getLogger("voxproof")
    log.handlers, log.propagate = [_Stderr()], False
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A file's name need not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    usual_hook, sys.unraisablehook = sys.unraisablehook, _repeat_lost_interrupt
    status = _run([*command, *sys.argv[1:]])
    with suppress(OSError):
        end_progress()
    if status != _INTERRUPTED:  # Otherwise a second Ctrl-C may come while Python waits for its threads.
        sys.unraisablehook = usual_hook
    sys.exit(_flush(status))


def _repeat_lost_interrupt(lost: sys.UnraisableHookArgs) -> None:
    """Python prints and drops a Ctrl-C that comes within a callback or a destructor, of which Numba has many."""
    if not isinstance(lost.exc_value, KeyboardInterrupt):
        sys.__unraisablehook__(lost)
    elif threading.main_thread().is_alive():
        with suppress(RuntimeError):  # Python is ending anyway.
            threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()


def _run(arguments: list[str]) -> int | str | None:
    """The exit status, or the line that says what went wrong."""
    try:
        # Click's own `main` would give Ctrl-C and a closed pipe the status of any other failure.
        with app.make_context("voxproof", arguments) as context:
            return app.invoke(context)
    except Exit as stop:
        return stop.exit_code
    except ClickException as mistake:
        mistake.show()
        return mistake.exit_code
    except SystemExit as stop:
        return stop.code
    except BaseException as error:
        if (status := _status_of(error)) is None:
            raise
        return status


def _status_of(error: BaseException) -> int | str | None:
    """None for a fault in the code, whose traceback is wanted."""
    if isinstance(error, VoxproofError):
        return f"error: {error}"
    if _was_interrupted(error):
        return _INTERRUPTED
    if isinstance(error, UserCodeError):
        return error.report()
    if isinstance(error, BrokenPipeError):
        return _PIPE_CLOSED
    if isinstance(error, OSError):
        return f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error.strerror or error}"
    return "error: out of memory" if isinstance(error, MemoryError) else None


def _was_interrupted(error: BaseException | None) -> bool:
    """Within compiled code or an import, Ctrl-C comes out as another exception."""
    return isinstance(error, KeyboardInterrupt) or (error is not None and _was_interrupted(error.__context__))


def _flush(status: int | str | None) -> int | str | None:
    """Write what is left of the output. If Python failed to at exit, it would print its own complaint."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            status = status or _status_of(error)
    return status
