#!/usr/bin/env python3
"""Step 1, meshes to binary PLY: `tools/off_to_ply.py SRC DST`."""

from voxproof.cli import main

if __name__ == "__main__":
    main("to-ply")
