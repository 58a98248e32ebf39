"""Progress on standard error. It shows when the `voxproof` logger is at INFO, as it is under the command line."""

import logging
import sys
from collections.abc import Iterable

from tqdm import tqdm

log = logging.getLogger("voxproof")


def track(items: Iterable | None, description: str, total: int, unit: str, done: int = 0) -> tqdm:
    return tqdm(
        items,
        desc=description,
        total=total,
        initial=done,
        unit=f" {unit}",
        disable=not log.isEnabledFor(logging.INFO) or total == done,
        # A log file gets a line now and then, and none for a short job.
        mininterval=0.2 if sys.stderr.isatty() else 20,
        maxinterval=60,
        delay=0.5,
        dynamic_ncols=True,
    )
