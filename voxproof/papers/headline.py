"""The README's picture: a cloud under corruption, and the paper's net beside `robust`."""

from matplotlib.figure import Figure

from voxproof.corrupt import Corruption
from voxproof.demo.furniture import piece
from voxproof.papers.occlusion.curves import THEIRS, draw_sweep
from voxproof.papers.occlusion.measured import Measured, Runs
from voxproof.papers.occlusion.published import AUTHORS
from voxproof.papers.occlusion.schedules import OCCLUSIONS
from voxproof.papers.occlusion.tables import BEST_NET
from voxproof.papers.trials import Result
from voxproof.report.figures import DPI, add_legend, colour, level_axis, line_style, style_axes
from voxproof.report.render import View, draw_cloud
from voxproof.scan.scanner import Scan, scan_mesh

_DAMAGE = {
    "clean": Corruption(kind="occlusion", level=0),
    "30 % occluded": Corruption(kind="occlusion", level=30),
    "2 % noise": Corruption(kind="relative-noise-xyz", level=2),
    "one sensor view": Corruption(kind="view", level=0),
}
_LEVELS = {"occlusion": OCCLUSIONS, "noise-xyz": (0.1, 1, 10)}


def headline(paper: Measured, robust: Result | None) -> Figure:
    figure = Figure((11, 3.9), dpi=DPI, layout="constrained")
    cells = figure.add_gridspec(2, 4, width_ratios=(1, 1, 2.1, 2.1))
    chair = scan_mesh(piece("chair", 0), Scan())
    for number, (title, corruption) in enumerate(_DAMAGE.items()):
        axes = figure.add_subplot(cells[divmod(number, 2)])
        axes.imshow(draw_cloud(corruption.apply(chair, seed=1), View(side=360)))
        axes.set_title(title, fontsize=9.5, pad=0)
        axes.set_axis_off()
    nets = {
        f"the paper's best net ({BEST_NET}), our run": paper.get(BEST_NET),
        "robust": Runs((robust,)) if robust else None,
    }
    for column, (kind, levels) in enumerate(_LEVELS.items(), 2):
        style_axes(axes := figure.add_subplot(cells[:, column]))
        level_axis(axes, kind, levels)
        theirs = AUTHORS[BEST_NET].curve(kind)
        axes.plot(list(theirs), list(theirs.values()), color=colour(0), markersize=4.5, **THEIRS)
        for number, runs in enumerate(nets.values()):
            if runs:
                draw_sweep(axes, runs, kind, levels, number)
    keys = [(name, line_style(number)) for number, name in enumerate(nets)]
    add_legend(figure, [keys[1], keys[0], ("as published", {"color": colour(0), **THEIRS})])
    return figure
