"""glTF files built byte by byte, whose geometry is known."""

import base64
import json
import struct

import numpy as np
import pytest

from voxproof.io import Cloud, holds_mesh
from voxproof.scan.convert import convert
from voxproof.scan.loading import load_points

SQUARE = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], "f4")
HALVES = [0, 1, 2, 0, 2, 3]
QUARTER_TURN_ABOUT_Z = [0, 0, 0.5**0.5, 0.5**0.5]
COMPONENTS = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "float32": 5126}


class Model:
    def __init__(self, positions=SQUARE, indices=HALVES, mode=4, **options):
        self.buffer, self.node = b"", {"mesh": 0}
        self.tree = {"asset": {"version": "2.0"}, "bufferViews": [], "accessors": [], "nodes": [self.node]}
        self.primitive = {"attributes": {"POSITION": self.accessor(positions, **options)}, "mode": mode}
        if indices is not None:
            self.primitive["indices"] = self.accessor(np.array(indices, "u2")[:, None])
        self.tree |= {"meshes": [{"primitives": [self.primitive]}], "scenes": [{"nodes": [0]}]}

    def view(self, array, **more):
        self.tree["bufferViews"].append(
            {"buffer": 0, "byteOffset": len(self.buffer), "byteLength": array.nbytes} | more
        )
        self.buffer += array.tobytes()
        return len(self.tree["bufferViews"]) - 1

    def accessor(self, array, **more):
        """Rows are padded, as they are where attributes are interleaved."""
        padded = np.pad(array, ((0, 0), (0, 1)), constant_values=9)
        self.tree["accessors"].append(
            {
                "bufferView": self.view(padded, byteStride=padded.strides[0]),
                "componentType": COMPONENTS[array.dtype.name],
                "count": len(array),
                "type": {1: "SCALAR", 3: "VEC3", 4: "VEC4", 16: "MAT4"}[array.shape[1]],
            }
            | more
        )
        return len(self.tree["accessors"]) - 1

    def gltf(self, uri=None):
        uri = uri or "data:application/octet-stream;base64," + base64.b64encode(self.buffer).decode()
        return json.dumps(self.tree | {"buffers": [{"uri": uri, "byteLength": len(self.buffer)}]})

    def glb(self):
        text = json.dumps(self.tree | {"buffers": [{"byteLength": len(self.buffer)}]}).encode()
        chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(self.buffer), b"BIN\0")
        return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks + self.buffer)) + chunks + self.buffer


def sparse():
    model = Model(SQUARE * np.float32([[1], [1], [5], [1]]))
    indices = {"bufferView": model.view(np.uint8([2])), "componentType": 5121}
    model.tree["accessors"][0]["sparse"] = {
        "count": 1,
        "indices": indices,
        "values": {"bufferView": model.view(SQUARE[2])},
    }
    return model


def nested():
    model = Model(SQUARE * 2)
    model.node |= {"scale": [0.5] * 3, "rotation": QUARTER_TURN_ABOUT_Z, "translation": [4, 0, 0]}
    model.tree["nodes"] += [{"children": [0], "matrix": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, -3, 0, 0, 1]}, {"mesh": 0}]
    model.tree |= {"scene": 1, "scenes": [{"nodes": [2]}, {"nodes": [1]}]}
    return model


def instanced():
    model = Model(indices=HALVES[:3])
    poses = {"TRANSLATION": [[0, 0, 0], [1, 1, 0]], "ROTATION": [[0, 0, 0, 1], [0, 0, 1, 0]]}
    attributes = {name: model.accessor(np.float32(values)) for name, values in poses.items()}
    model.node["extensions"] = {"EXT_mesh_gpu_instancing": {"attributes": attributes}}
    return model


def morphed():
    model = Model(SQUARE / 2)
    model.primitive["targets"] = [{"POSITION": model.accessor(SQUARE)}]
    model.tree["meshes"][0]["weights"] = [0.5]
    return model


def skinned():
    model = Model(SQUARE + np.float32([0, 0, 3]))
    model.primitive["attributes"]["JOINTS_0"] = model.accessor(np.zeros((4, 4), "u1"))
    model.primitive["attributes"]["WEIGHTS_0"] = model.accessor(np.uint8([[255, 0, 0, 0]] * 4), normalized=True)
    unbind = np.float32([[1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, -3, 1]])
    model.tree["skins"] = [{"joints": [1], "inverseBindMatrices": model.accessor(unbind)}]
    model.tree["nodes"].append({"rotation": QUARTER_TURN_ABOUT_Z, "translation": [1, 0, 0]})
    model.node |= {"skin": 0, "scale": [100] * 3}
    return model


SQUARES = {
    "plain": Model(),
    "unindexed": Model(SQUARE[HALVES], None),
    "normalised": Model((SQUARE * 32767).astype("i2"), normalized=True),
    "whole numbers": Model(SQUARE.astype("u1")),
    "strip": Model(indices=[0, 1, 3, 2], mode=5),
    "fan": Model(indices=None, mode=6),
    **{make.__name__: make() for make in (sparse, nested, instanced, morphed, skinned)},
}


@pytest.mark.parametrize("suffix", ["glb", "gltf"])
@pytest.mark.parametrize("name", SQUARES)
def test_every_way_to_store_a_square_gives_it(load, name, suffix):
    mesh = load(f"a.{suffix}", getattr(SQUARES[name], suffix)())
    a, b, c = corners = mesh.vertices[mesh.faces].transpose(1, 0, 2)
    np.testing.assert_allclose(np.cross(b - a, c - a), [[0, 0, 1]] * 2, atol=1e-6)
    np.testing.assert_allclose(corners.mean(axis=(0, 1)), [0.5, 0.5, 0], atol=1e-6)
    assert (mesh.up, mesh.units) == ((0, 1, 0), None)


def test_points_are_a_cloud_that_is_loaded_upright(load, tmp_path):
    assert isinstance(load("a.glb", Model(indices=None, mode=0).glb()), Cloud)
    assert not holds_mesh(tmp_path / "a.glb")
    np.testing.assert_array_equal(load_points(tmp_path / "a.glb"), SQUARE[:, [0, 2, 1]])


def test_a_buffer_beside_the_file_is_read_and_a_change_to_it_is_seen(tmp_path):
    (source := tmp_path / "a.gltf").write_text(Model().gltf("my%20data.bin"))
    for height in (1, 2):
        (tmp_path / "my data.bin").write_bytes(Model(SQUARE * height).buffer)
        assert convert(source, tmp_path / "a.pcd").made == 1
        for path in (source, tmp_path / "a.pcd"):
            assert load_points(path)[:, 2].max() == pytest.approx(height, rel=0.01)


def test_faults_are_named(refusal):
    assert "'gone.bin' is missing" in refusal("a.gltf", Model().gltf("gone.bin"))
    assert "outside its folder" in refusal("a.gltf", Model().gltf("../other.bin"))
    assert "no faces or points" in refusal("a.glb", Model(mode=1).glb())
    assert "uses vertex 4" in refusal("a.glb", Model(indices=[0, 1, 4]).glb())
    assert "claims 9 values" in refusal("a.glb", Model(count=9).glb())
    looped = Model()
    looped.node["children"] = [0]
    assert "two parents" in refusal("a.glb", looped.glb())


@pytest.mark.parametrize("listed_in", ["extensionsRequired", "extensionsUsed"])
@pytest.mark.parametrize("extension", ["KHR_draco_mesh_compression", "EXT_meshopt_compression"])
def test_compression_is_named_and_its_bytes_are_never_taken_for_vertices(refusal, extension, listed_in):
    model = Model()
    model.tree[listed_in] = [extension]
    if "draco" in extension:
        del model.tree["accessors"][0]["bufferView"]
    else:
        model.tree["bufferViews"][0]["buffer"] = 1
    tree = json.loads(model.gltf())
    tree["buffers"].append({"byteLength": len(model.buffer)})
    assert f"compressed with {extension}" in refusal("a.gltf", json.dumps(tree))
