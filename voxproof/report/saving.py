"""Figures as files. A file says what made it, so that nothing else is ever written over."""

import base64
import io
import re
import struct
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from voxproof.errors import errors_about
from voxproof.io.atomic import require_replaceable, write_bytes
from voxproof.settings import require_choice

DPI = 110
# The widths and first heights, in pixels, of the figures that release 0.2.0 wrote with no mark.
_UNMARKED = {"show": ((640,), 670), "plot_robustness": ((770, 1056, 1210), 407)}
_PILLOW_FIELDS = {"jpg": "comment", "jpeg": "comment", "gif": "comment", "tif": "description", "tiff": "description"}


def _metadata(file_type: str, mark: str) -> dict[str, Any]:
    if file_type in ("webp", "avif"):
        return {"pil_kwargs": {"xmp": mark.encode()}}
    if file_type in _PILLOW_FIELDS:
        return {"pil_kwargs": {_PILLOW_FIELDS[file_type]: mark}}
    return {} if file_type in ("raw", "rgba") else {"metadata": {"Software" if file_type == "png" else "Creator": mark}}


def figure_bytes(figure: Figure, file_type: str = "png", mark: str = "", outlines: bool = True) -> bytes:
    """A figure's file. PDF and PostScript embed TrueType fonts. Without `outlines`, an SVG's text stays text."""
    content, options = io.BytesIO(), _metadata(file_type, mark) if mark else {}
    fonts: dict[Any, Any] = {"pdf.fonttype": 42, "ps.fonttype": 42, "svg.fonttype": "path" if outlines else "none"}
    with matplotlib.rc_context(fonts):
        figure.savefig(content, format=file_type, **options)
    return content.getvalue()


def svg_with_font(figure: Figure) -> bytes:
    """An SVG whose text can be edited, with the letters that it needs embedded as a TrueType font."""
    from fontTools import subset, ttLib
    from matplotlib import font_manager

    svg = figure_bytes(figure, "svg", outlines=False).decode()
    path = font_manager.findfont(font_manager.FontProperties())
    options = subset.Options(layout_features=[], hinting=False)
    options.drop_tables += ["FFTM"]
    cutter, content = subset.Subsetter(options), io.BytesIO()
    with ttLib.TTFont(path, fontNumber=0) as font:
        cutter.populate(text=svg + "&<>\"'")
        cutter.subset(font)
        font.save(content)
    source = f"url(data:font/ttf;base64,{base64.b64encode(content.getvalue()).decode()}) format('truetype')"
    rule = f"@font-face{{font-family:'{font_manager.get_font(path).family_name}';src:{source}}}"
    return svg.replace("</style>", f"{rule}</style>", 1).encode()


def _pixels(content: bytes) -> tuple[float, float]:
    """The size at `DPI` of a PNG, SVG or PDF file that Matplotlib wrote, and else zeros."""
    if b"Matplotlib v" not in content:
        return 0, 0
    if content.startswith(b"\x89PNG"):
        return struct.unpack(">II", content[16:24]) if b"pHYs" + struct.pack(">I", 4331) in content else (0, 0)
    found = re.search(rb'(?:viewBox="|/MediaBox \[ )0 0 (\d+\.?\d*) (\d+\.?\d*)', content)
    return (float(found[1]) * DPI / 72, float(found[2]) * DPI / 72) if found else (0, 0)


def _is_unmarked_own(path: Path, maker: str) -> bool:
    """Whether release 0.2.0 wrote it: by Matplotlib, at just our size, and in a plot with our translucent lines."""
    content = path.read_bytes()
    (width, height), (widths, least) = _pixels(content), _UNMARKED[maker]
    if not any(abs(width - each) < 0.01 for each in widths):
        return False
    if maker == "show":
        return least <= height < least + 200
    # A row of panels is 341 pixels high, and a line of the legend 22.
    sized = any((height - least - 341 * rows + 1.1) % 22 < 2.2 for rows in range(int(height - least + 1) // 341 + 1))
    return sized and (content.startswith(b"\x89PNG") or b"#e8e8e8" in content or b"/ca 0.15" in content)


def save_figure(figure: Figure, path: Path, maker: str = "") -> None:
    """Write a figure. The suffix chooses the format, such as .png, .svg or .pdf.

    With a `maker`, "show" or "plot_robustness", only a file of that maker's is replaced. Without one, the caller
    answers for the path.
    """
    mark, file_type = maker and f"made by voxproof {maker}", path.suffix[1:].lower()
    with errors_about(path):
        # PGF would hand the labels to LaTeX.
        require_choice("the suffix", file_type, sorted(FigureCanvasBase.get_supported_filetypes().keys() - {"pgf"}))
        guarded = maker and not (path.is_file() and _is_unmarked_own(path, maker))
    if guarded:
        require_replaceable(path, mark, "choose another name")
    with errors_about(path):
        write_bytes(path, figure_bytes(figure, file_type, mark))
