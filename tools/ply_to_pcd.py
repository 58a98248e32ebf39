#!/usr/bin/env python3
"""Step 2, meshes to ray-traced clouds: `tools/ply_to_pcd.py SRC DST [--preset paper] [--views]`."""

from voxproof.cli import main

if __name__ == "__main__":
    main("convert")
