#!/usr/bin/env python3
"""A noisy test set: `tools/add_noise.py SIGMA SRC DST [--noise-axis xyz] [--seed N]`."""

from voxproof.cli import main

if __name__ == "__main__":
    main("corrupt", "--noise")
