"""Files written by other programs give what those programs read in them."""

import csv
from pathlib import Path

import numpy as np
import pytest

from voxproof.errors import VoxproofError
from voxproof.io import Mesh, holds_mesh, read

FORMATS = Path(__file__).parents[3] / "shared/data/formats"
EXPECTED = FORMATS / "expected.tsv"
ROWS = list(csv.reader(EXPECTED.read_text().splitlines()[1:], delimiter="\t")) if EXPECTED.exists() else []


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[0])
def test_file_gives_the_expected_values(row):
    name, count, triangles, low, high, refusal = row
    if refusal:
        with pytest.raises(VoxproofError, match=f"{name}: {refusal}"):
            read(FORMATS / name)
        return
    geometry = read(FORMATS / name)
    points, faces = (geometry.vertices, geometry.faces) if isinstance(geometry, Mesh) else (geometry.points, [])
    assert (len(points), len(faces)) == (int(count), int(triangles))
    assert holds_mesh(FORMATS / name) == (int(triangles) > 0)
    np.testing.assert_allclose(points.min(axis=0), np.array(low.split(), float), rtol=1e-5)
    np.testing.assert_allclose(points.max(axis=0), np.array(high.split(), float), rtol=1e-5)
