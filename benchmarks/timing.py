"""Timing several ways to do one thing, in turns."""

import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks.results import GOAL, Peer, Row, line

Work = Callable[[], Any]
Agree = Callable[[Any, Any], object]
VOXPROOF = (sys.executable, "-m", "voxproof", "--quiet")
_OURS = "voxproof"
_TURN_SECONDS = 0.01
# Turns go round until both numbers of any pair are reached: rounds, and seconds.
_ENOUGH = ((7, 0), (3, 0.5), (1, 3))


def wall_seconds(work: Work, calls: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        work()
    return (time.perf_counter() - start) / calls


def _descendants_cpu() -> float:
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    # The clock that clock_getcpuclockid(3) gives, which is finer than the ticks in /proc.
    living = (time.clock_gettime(~child.pid << 3 | 2) for child in psutil.Process().children(recursive=True))
    return ended.ru_utime + ended.ru_stime + sum(living)


def cpu_seconds(work: Work, calls: int = 1) -> float:
    others, start = _descendants_cpu(), time.process_time()
    for _ in range(calls):
        work()
    return (time.process_time() - start + _descendants_cpu() - others) / calls


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((each.partition(": ")[2] for each in lines if each.startswith("model name")), "a processor")


def command(*words: object) -> str:
    """Run a program, and return what it printed."""
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"failed: {' '.join(map(str, words))}\n{done.stderr[-2000:]}")
    return done.stdout


def script(name: str, *words: object) -> str:
    """Run a function of `peers/scripts.py` in a new process."""
    return command(sys.executable, "-m", "benchmarks.peers.scripts", name, *words)


def close(ours: Any, theirs: Any, outliers: float = 0, tolerance: float = 1e-4) -> bool:
    """Arrays, or tuples of them, equal to `tolerance` of their greatest value but for a share of `outliers`."""
    if isinstance(ours, tuple):
        return all(close(a, b, outliers, tolerance) for a, b in zip(ours, theirs, strict=True))
    if np.shape(ours) != np.shape(theirs):
        return False
    return bool(np.mean(~np.isclose(ours, theirs, 0, tolerance * np.abs(ours).max())) <= outliers)


class Workspace:
    """Collects one group's rows."""

    def __init__(self, wanted: str, cpu_time: bool) -> None:
        self.rows: list[Row] = []
        self._wanted, self._seconds = wanted, cpu_seconds if cpu_time else wall_seconds
        self._conditions = f"one core of {processor()}, in {'CPU' if cpu_time else 'wall'} time"

    def wants(self, *works: str) -> bool:
        return any(self._wanted in work for work in works)

    def compare(
        self,
        work: str,
        given: str,
        ours: Work,
        peers: Mapping[str, Work],
        agree: Agree | None = close,
        goals: Mapping[str, float] | None = None,
        limit: float = 0,
    ) -> None:
        """Add a row. `agree` judges our result and each peer's, and `goals` has those that are not the usual one."""
        if not self.wants(work):
            return
        contenders = {_OURS: ours, **peers}
        answers: dict[str, Any] = {}
        first = {name: self._seconds(lambda: answers.update({name: each()})) for name, each in contenders.items()}  # noqa: B023
        for name in peers:
            if agree and not agree(answers[_OURS], answers[name]):
                sys.exit(f"{work}, {given}: our result and that of {name} differ")
        # A slow peer that cannot be the fastest is not run again.
        slow = {name for name in peers if first[name] > max(2, 3 * min(first[peer] for peer in peers))}
        times = first | self._in_turns({name: each for name, each in contenders.items() if name not in slow})
        rounded = {name: float(f"{seconds:.3g}") for name, seconds in times.items()}
        ranked = [
            Peer(name, rounded[name], (goals or {}).get(name, GOAL)) for name in sorted(peers, key=times.__getitem__)
        ]
        self.rows.append(Row(work, given, rounded[_OURS], ranked, limit, self._conditions))
        print(line(self.rows[-1]), flush=True)

    def _in_turns(self, contenders: Mapping[str, Work]) -> dict[str, float]:
        times: dict[str, list[float]] = {name: [] for name in contenders}
        rounds, spent = 0, 0.0
        while not any(rounds >= count and spent >= seconds for count, seconds in _ENOUGH):
            for name, each in contenders.items():
                calls = max(1, int(_TURN_SECONDS / times[name][-1])) if rounds else 1
                times[name].append(self._seconds(each, calls))
                spent += calls * times[name][-1]
            rounds += 1
        return {name: statistics.median(each) for name, each in times.items()}
