"""The HTML page and `show`, beside Matplotlib alone. The pictures are alike in content only, so none is compared."""

from functools import partial

import voxproof
from benchmarks.inputs import Inputs
from benchmarks.peers import pictures, scripts
from benchmarks.timing import VOXPROOF, Workspace, command, script
from voxproof.report.page import write_report
from voxproof.report.show import show

_PEER = "Matplotlib"


def _pages(bench: Workspace, inputs: Inputs, api: str, command_line: str) -> None:
    runs, out = [inputs.run(recipe) for recipe in ("adaptive-binary-32", "robust")], inputs.new(".html")
    for run in runs:
        voxproof.evaluate(run, inputs.dataset, draws=1)
    for given, some in (("1 run", runs[:1]), ("2 runs", runs)):
        bench.compare(api, given, partial(write_report, some, out), {_PEER: partial(pictures.report, some, out)}, None)
    ours = partial(command, *VOXPROOF, "report", runs[0], "--out", out)
    bench.compare(command_line, "1 run", ours, {_PEER: partial(script, "report", out, runs[0])}, None)


def run(bench: Workspace, inputs: Inputs) -> None:
    if bench.wants(*(works := ("`write_report()`", "`voxproof report`"))):
        _pages(bench, inputs, *works)
    out = inputs.new(".png")
    for given, points in inputs.clouds.items():
        path = inputs.file(points)
        bench.compare("`show()`", given, partial(show, path, out), {_PEER: partial(scripts.show, path, out)}, None)
    ours = partial(command, *VOXPROOF, "show", path, "--out", out)
    bench.compare("`voxproof show`", given, ours, {_PEER: partial(script, "show", path, out)}, None)
