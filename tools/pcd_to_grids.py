#!/usr/bin/env python3
"""Step 3, clouds to voxel grids: `tools/pcd_to_grids.py SRC DST.npy|.h5|.lmdb [--size 32]`."""

from voxproof.cli import main

if __name__ == "__main__":
    main("voxelize")
