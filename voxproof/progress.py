"""Progress on standard error. It shows when the `voxproof` logger is at INFO, as it is under the command line."""

import logging
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, overload
from weakref import WeakSet

if TYPE_CHECKING:
    from tqdm import tqdm

log = logging.getLogger("voxproof")

SECONDS_BETWEEN_LINES = 20.0
_LINE = "{desc}: {n_fmt} of {total_fmt}{unit} in {elapsed}, {remaining} to go{postfix}"
_bars: WeakSet[tqdm] = WeakSet()


class _Lines:
    """Turns each state of a bar into a whole line, so that nothing that is printed next is glued to it."""

    def write(self, text: str) -> None:
        if line := text.strip():
            sys.stderr.write(f"{line}\n")

    def flush(self) -> None:
        sys.stderr.flush()


@overload
def track(items: None, description: str, total: int, unit: str, done: int = 0) -> tqdm: ...
@overload
def track[Item](items: Iterable[Item], description: str, total: int, unit: str, done: int = 0) -> Iterable[Item]: ...
def track(items: Iterable | None, description: str, total: int, unit: str, done: int = 0) -> Any:
    """A progress bar in a terminal. A pipe or a log file gets a plain line now and then, and none for a short job.

    Args:
        items: What to iterate over, or None to call `update()` instead.
        description: The activity, such as "Scanning".
        total: The number of steps.
        unit: What a step is, in the plural.
        done: The steps that an earlier command took.

    Example:
        `for path in track(paths, "Reading", len(paths), "files"): ...`
    """
    if items is not None and total == 1:  # There is no progress to show, and loading tqdm would slow a short command.
        return items
    from tqdm import tqdm

    style: dict[str, Any]
    if sys.stderr.isatty():
        style = {"mininterval": 0.2, "delay": 0.5, "dynamic_ncols": True}
    else:
        style = {"mininterval": SECONDS_BETWEEN_LINES, "delay": SECONDS_BETWEEN_LINES}
        style |= {"file": _Lines(), "bar_format": _LINE, "position": 0, "miniters": 1}
    hidden = not log.isEnabledFor(logging.INFO) or total == done
    bar = tqdm(items, description, total, initial=done, unit=f" {unit}", disable=hidden, maxinterval=60, **style)
    if not hidden:
        _bars.add(bar)
    return bar


def write_line(text: str) -> None:
    """Write to standard error, above any bar that is showing."""
    write = next((bar.write for bar in _bars), print)
    write(text, file=sys.stderr)


def end_progress() -> None:
    """Finish the bars of work that was cut short, so that a message starts on a line of its own."""
    for bar in list(_bars):
        bar.close()
