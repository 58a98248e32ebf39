"""Classifying 100,000 points, once loaded and from a new process: `python benchmarks/classify.py MODEL`."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import VOXPROOF, print_header, print_machine, print_row, run, seconds

import voxproof


def main() -> None:
    name = sys.argv[1]
    points = np.random.default_rng(0).normal(size=(100_000, 3)).astype(np.float32)
    print_machine()
    print_header(("Work", "Median time"))
    with voxproof.load_model(name) as model:
        model.classify(points)
        print_row("`Model.classify`, once loaded", f"{1000 * seconds(lambda: model.classify(points), 200):.1f} ms")
    with TemporaryDirectory() as scratch:
        voxproof.write_cloud(cloud := Path(scratch, "cloud.pcd"), points)
        for title, arguments in (("classify", ("classify", cloud, "--model", name)), ("--help", ("--help",))):
            times = [run(*VOXPROOF, *arguments).seconds for _ in range(6)]
            print_row(f"`voxproof {title}`, from a new process", f"{np.median(times[1:]):.2f} s")


if __name__ == "__main__":
    main()
