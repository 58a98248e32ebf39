#!/usr/bin/env python3
"""Build examples/cpp against conda-forge's ONNX Runtime, and hold it to an export's test vectors and to `classify`.

usage: tools/check_cpp.py [MODEL [DATA]]

With a data set, it also reports how many of its test objects get the label that `classify` gives them.
"""

import asyncio
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import rattler

import voxproof
from voxproof.io import index
from voxproof.paths import caffe_folder
from voxproof.scan.loading import load_cloud

SOURCE = Path(__file__).parents[1] / "examples" / "cpp" / "classify.cpp"
LEAST_AGREEMENT = 0.99


async def install(prefix: Path) -> None:
    wanted, machine = ["onnxruntime-cpp * *_cpu"], rattler.VirtualPackage.detect()
    await rattler.install(
        await rattler.solve(["conda-forge"], wanted, virtual_packages=machine), prefix, show_progress=False
    )


def build(program: Path) -> None:
    prefix = caffe_folder().with_name("onnxruntime")
    if not (prefix / "lib" / "libonnxruntime.so").exists():
        asyncio.run(install(prefix))
    headers = next(prefix.rglob("onnxruntime_cxx_api.h")).parent
    # The library needs the newer C++ runtime that comes with it.
    linking = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lonnxruntime"]
    subprocess.run(
        ["c++", "-std=c++17", "-Wall", "-Werror", SOURCE, "-isystem", headers, *linking, "-o", program], check=True
    )


def answers(*command: object) -> list[list[str]]:
    output = subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout
    return [line.split("\t") for line in output.splitlines()]


def main(model: str = "scan", data: str = "") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, program = voxproof.export(model, Path(scratch, "model")), Path(scratch, "classify")
        build(program)
        expected = json.loads((folder / "test" / "expected.json").read_text())
        for case in expected["cases"]:
            hints = [word for name in ("metres", "floor") if name in case for word in (f"--{name}", case[name])]
            ((_, _, *scores),) = answers(program, folder, *hints, folder / "test" / case["points"])
            wanted = case["prob"] + case.get("unknown", [])
            np.testing.assert_allclose(np.array(scores, float), wanted, atol=expected["tolerance"])
        print(f"The C++ program gives the answers of all {len(expected['cases'])} test vectors.")
        if data:
            clouds = [load_cloud(item).points for item in index(data).test]
            files = [Path(scratch, f"{number}.xyz") for number in range(len(clouds))]
            for file, points in zip(files, clouds, strict=True):
                np.savetxt(file, points, "%.9g")
            with voxproof.load_model(model) as loaded:
                ours = [each.label for each in loaded.classify_many(clouds)]
            same = np.equal([line[1] for line in answers(program, folder, *files)], ours)
            print(f"It agrees with `classify` on {same.sum()} of {len(same)} test objects.")
            sys.exit(bool(same.mean() < LEAST_AGREEMENT))


if __name__ == "__main__":
    main(*sys.argv[1:])
