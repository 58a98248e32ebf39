#!/usr/bin/env python3
"""An occluded test set: `tools/add_occlusion.py PERCENT SRC DST [--seed N]`."""

from voxproof.cli import main

if __name__ == "__main__":
    main("corrupt", "--occlusion")
