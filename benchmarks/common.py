"""Timing, peak memory and printing, for every benchmark."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from voxproof.parallel import cores

VOXPROOF = (sys.executable, "-m", "voxproof", "--quiet")


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    output: str


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median wall time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def run(*command: object) -> Cost:
    """A command's wall time, and the peak resident memory of its largest process."""
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9, output)


def print_machine() -> None:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next(line.partition(": ")[2] for line in lines if line.startswith("model name"))
    print(f"{model}, {cores()} cores\n", flush=True)


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(titles: Sequence[str]) -> None:
    print_row(*titles)
    print("|" + "---|" * len(titles))
