"""The link through which the committed prototxts find their data."""

import os
from pathlib import Path

from voxproof.settings import require


def link_clouds(folder: Path, link: Path = Path("data/clouds")) -> None:
    """Point the link that the committed prototxts read at `folder`."""
    if link.exists() and link.samefile(folder):
        return
    require(link.is_symlink() or not link.exists(), f"{link} is not a link, so it is left as it is")
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(os.path.relpath(folder.resolve(), link.parent.resolve()))
