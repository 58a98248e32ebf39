"""The container of a glTF 2 model: its JSON, its buffers, and the arrays that accessors cut from them."""

import base64
import json
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from voxproof import limits
from voxproof.errors import VoxproofError

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_GLB_HEADER = struct.Struct("<4sIII4s")


class Document:
    """A .gltf or .glb file's content. Buffers in other files are looked for under `folder`, and nowhere else."""

    def __init__(self, content: bytes, folder: Path) -> None:
        self._folder, self._binary = folder, memoryview(b"")
        self._buffers: dict[int, bytes | memoryview] = {}
        if content.startswith(b"glTF"):
            _, version, total_bytes, json_bytes, _ = _GLB_HEADER.unpack_from(content)
            if version != 2:
                raise VoxproofError(f"glTF {version} is not supported; export the model as glTF 2")
            limits.check_held(total_bytes, len(content), "bytes")
            end = _GLB_HEADER.size + json_bytes
            content, self._binary = content[_GLB_HEADER.size : end], memoryview(content)[end + 8 :]
        self.tree: dict[str, Any] = json.loads(content)
        self._refuse_compression("extensionsRequired")

    def _refuse_compression(self, listed_in: str) -> None:
        """A file that only uses compression should hold plain data too, but not every exporter's does."""
        for extension in self.tree.get(listed_in, ()):
            if extension.endswith("_compression"):
                raise VoxproofError(
                    f"its meshes are compressed with {extension}, which voxproof cannot read; "
                    "export the model again without compression, as Blender does by default"
                )

    @classmethod
    def outline(cls, path: Path) -> Document:
        """A file's JSON, without reading the binary part of a .glb."""
        with path.open("rb") as file:
            head = file.read(_GLB_HEADER.size)
            if not head.startswith(b"glTF"):
                return cls(head + file.read(), path.parent)
            return cls(file.read(min(_GLB_HEADER.unpack(head)[3], path.stat().st_size)), path.parent)

    def entry(self, kind: str, number: int) -> dict[str, Any]:
        """One of the document's "nodes", "meshes" and so on."""
        if not 0 <= number < len(self.tree.get(kind, ())):
            raise IndexError(f"there is no number {number} among its {kind}")
        return self.tree[kind][number]

    def buffer_files(self) -> list[Path]:
        uris = (buffer.get("uri", "data:") for buffer in self.tree.get("buffers", ()))
        return [self._file(uri) for uri in uris if not uri.startswith("data:")]

    def array(self, number: int) -> np.ndarray:
        """An accessor's (count, width) values, with sparse changes made and normalised integers as fractions."""
        accessor = self.entry("accessors", number)
        count, width, sparse = accessor["count"], _WIDTHS[accessor["type"]], accessor.get("sparse")
        limits.check_limit(count, limits.MAX_POINTS, "values")
        dtype = np.dtype(_COMPONENTS[accessor["componentType"]])
        if "bufferView" in accessor:
            values = self._values(accessor, dtype, count, width)
        elif sparse:
            limits.check_limit(count, limits.MAX_IMPLIED_VALUES, "values that are not stored")
            values = np.zeros((count, width), dtype)
        else:
            self._refuse_compression("extensionsUsed")
            raise VoxproofError(f"accessor {number} has no data")
        if sparse:
            rows = self._values(sparse["indices"], _COMPONENTS[sparse["indices"]["componentType"]], sparse["count"], 1)
            values = values.copy()
            values[rows.ravel()] = self._values(sparse["values"], dtype, sparse["count"], width)
        return np.maximum(values / np.iinfo(dtype).max, -1) if accessor.get("normalized") else values

    def _values(self, place: dict[str, Any], dtype: Any, count: int, width: int) -> np.ndarray:
        view, size = self.entry("bufferViews", place["bufferView"]), np.dtype(dtype).itemsize
        content = memoryview(self._buffer(view["buffer"]))[view.get("byteOffset", 0) :][: view["byteLength"]]
        content, stride = content[place.get("byteOffset", 0) :], max(view.get("byteStride", 0), width * size)
        limits.check_held(count, (len(content) + stride - width * size) // stride, "values")
        return np.ndarray((count, width), dtype, content, 0, (stride, size))

    def _buffer(self, number: int) -> bytes | memoryview:
        if number not in self._buffers:
            uri = self.entry("buffers", number).get("uri")
            if uri is None:
                if number:  # Only the first buffer can be the binary part of a .glb.
                    self._refuse_compression("extensionsUsed")
                    raise VoxproofError(f"buffer {number} has no data")
                self._buffers[number] = self._binary
            elif uri.startswith("data:"):
                self._buffers[number] = base64.b64decode(uri.partition(",")[2])
            else:
                self._buffers[number] = self._file(uri).read_bytes()
        return self._buffers[number]

    def _file(self, uri: str) -> Path:
        name = Path(unquote(uri).replace("\\", "/"))
        if ":" in uri or name.is_absolute() or ".." in name.parts:
            raise VoxproofError(f"its buffer {uri[:60]!r} is outside its folder; export the model as one .glb file")
        if not (self._folder / name).is_file():
            raise VoxproofError(f"its buffer {uri[:60]!r} is missing; keep that file beside it")
        return self._folder / name
