"""Timing several ways to do one job, in turns."""

import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks.inputs import Inputs
from benchmarks.results import Goal
from voxproof.errors import VoxproofError
from voxproof.parallel import cores

type Work = Callable[[], Any]

_MOST_ROUNDS, _ENOUGH_SECONDS = 7, 4


class Contest(NamedTuple):
    """`agree` judges our result and a peer's. Times are divided by `steps`, for a loop over frames or batches."""

    ours: Work
    peers: Mapping[str, Work]
    agree: Callable[[Any, Any], object]
    steps: int = 1


@dataclass(frozen=True)
class Job:
    """One row of the page. `prepare` makes its inputs, which is not timed."""

    work: str
    given: str
    prepare: Callable[[Inputs], Contest]
    goal: Goal = field(default_factory=Goal)

    @property
    def name(self) -> str:
        return f"{self.work}, {self.given}"


def command(*words: object, **environment: object) -> str:
    """Run a program, and return what it printed."""
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, env=variables)
    if done.returncode:
        raise VoxproofError(f"failed: {' '.join(map(str, words))}\n{done.stderr[-2000:]}")
    return done.stdout


def voxproof_command(*words: object, **environment: object) -> str:
    return command(sys.executable, "-m", "voxproof", "--quiet", *words, **environment)


def script(name: str, *words: object) -> str:
    """Run a function of `peers/scripts.py` in a new process."""
    return command(sys.executable, "-m", "benchmarks.peers.scripts", name, *words)


def _cpu_clock() -> float:
    """Of this process and all its descendants."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    # The clock that clock_getcpuclockid(3) gives, which is finer than the ticks in /proc.
    living = (time.clock_gettime(~child.pid << 3 | 2) for child in psutil.Process().children(recursive=True))
    return time.process_time() + ended.ru_utime + ended.ru_stime + sum(living)


def _processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((each.partition(": ")[2] for each in lines if each.startswith("model name")), "a processor")


class Stopwatch:
    """With `once`, the round that checks the results is the only one."""

    def __init__(self, cpu_time: bool, once: bool = False) -> None:
        self._clock, self._once = _cpu_clock if cpu_time else time.perf_counter, once
        machine = f"{cores()} core{'s' * (cores() > 1)} of {_processor()}"
        self.conditions = f"{machine}, in {'CPU' if cpu_time else 'wall'} time"

    def _round(self, works: list[Work]) -> tuple[list[float], list[Any]]:
        seconds, results = [], []
        for work in works:
            start = self._clock()
            results.append(work())
            seconds.append(self._clock() - start)
        return seconds, results

    def time(self, job: Job, inputs: Inputs) -> tuple[float, dict[str, float]]:
        """Our median seconds, and each peer's, the fastest first. The first round compiles, and does not count."""
        with inputs.resources:
            contest = job.prepare(inputs)
            works = [contest.ours, *contest.peers.values()]
            first, (ours, *theirs) = self._round(works)
            for name, result in zip(contest.peers, theirs, strict=True):
                if not contest.agree(ours, result):
                    raise VoxproofError(f"our result and that of {name} differ")
            rounds = [first] if self._once else []
            while not self._once and len(rounds) < _MOST_ROUNDS and sum(map(sum, rounds)) < _ENOUGH_SECONDS:
                rounds.append(self._round(works)[0])
        seconds, *others = (
            float(f"{statistics.median(each) / contest.steps:.3g}") for each in zip(*rounds, strict=True)
        )
        return seconds, dict(sorted(zip(contest.peers, others, strict=True), key=lambda peer: peer[1]))
