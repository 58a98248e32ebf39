"""What a net is and how it was trained, as flat settings that can be compared."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from voxproof.errors import VoxproofError, errors_about
from voxproof.feed import param_str
from voxproof.feed.settings import Sources
from voxproof.nets import graph, shapes
from voxproof.nets.portable import plain
from voxproof.nets.schema import Message, NetParameter, SolverParameter, read_prototxt
from voxproof.seeding import digest

# Fields that change no result, or that the run's record holds.
_IDLE = {"net", "random_seed", "max_iter", "display", "test_iter", "average_loss", "test_initialization"}
_WIRING = {"name", "type", "bottom", "top", "include", "exclude", "python_param", "input_param", "reshape_param"}
_SEEDED_LINES = re.compile(r"^\s*(param_str|random_seed|max_iter):.*\n?", re.MULTILINE)


@dataclass(frozen=True)
class Design:
    """A model's net, feed and solver.

    Args:
        settings: Values by name, such as "solver base_lr". The seed and the data's place are left out.
        layers: For each layer, its type under "", and its fields.
        parameters: How many numbers training fits, or None for a net whose shapes cannot be worked out.
        text: A hash of the files without their seeds. It also covers fields that only Caffe knows.
    """

    settings: dict[str, str] = field(default_factory=dict)
    layers: dict[str, dict[str, str]] = field(default_factory=dict)
    parameters: int | None = None
    text: str = ""


def _flat(value: Any, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from _flat(each, f"{name} {key}".strip())
    elif isinstance(value, list | tuple) and any(isinstance(each, Mapping) for each in value):
        for number, each in enumerate(value, 1):
            yield from _flat(each, f"{name} {number}")
    elif isinstance(value, list | tuple):
        yield name, ", ".join(text for each in value for _, text in _flat(each, ""))
    else:
        yield name, str(value).lower() if isinstance(value, bool) else str(value).removesuffix(".0")


def _fields(message: Message) -> dict[str, Any]:
    def value_of(about: Any, value: Any) -> Any:
        if about.message_type:
            return _fields(value)
        if about.enum_type:
            return about.enum_type.values_by_number[value].name
        return float(str(np.float32(value))) if isinstance(value, float) else value

    return {
        about.name: [value_of(about, each) for each in value] if about.is_repeated else value_of(about, value)
        for about, value in message.ListFields()
    }


def _layer(layer: Message) -> dict[str, str]:
    found = {"": layer.type}
    for name, value in _fields(layer).items():
        if name not in _WIRING:
            found |= _flat(value, "" if name.endswith("_param") else name)
    return found


def _feed_settings(layer: Message, name: str) -> Iterator[tuple[str, str]]:
    feed = graph.feed_of(layer)
    nowhere = Sources(("",) * len(feed.sources.paths), (), feed.sources.shares, feed.sources.hints)
    keys = json.loads(param_str.write(feed.replace(sources=nowhere, seed=0)))
    yield from _flat({key: value for key, value in keys.items() if key not in ("source", "split")}, name)


def design_of(net_path: Path, solver_path: Path | None = None) -> Design:
    """Read a training net or a deployed one, and perhaps its solver. No code that they name is run."""
    net = plain(read_prototxt(net_path, NetParameter, skip_unknown=True))
    settings: dict[str, str] = {}
    with errors_about(net_path):
        if graph.data_layers(net):
            settings |= dict(_feed_settings(graph.data_layer(net, "TRAIN"), "feed"))
        trained = graph.with_inputs(net, "TRAIN")
        text = "".join(path.read_text("utf-8") for path in (net_path, solver_path) if path)
    if solver_path:
        solver = read_prototxt(solver_path, SolverParameter, skip_unknown=True)
        fields = {key: value for key, value in _fields(solver).items() if key not in _IDLE and "snapshot" not in key}
        settings |= dict(_flat(fields, "solver"))
    parameters = None
    with suppress(VoxproofError, ArithmeticError, LookupError, ValueError):
        parameters = shapes.count_parameters(trained)
    layers = {layer.name: _layer(layer) for layer in trained.layer if layer.type != "Input"}
    return Design(settings, layers, parameters, digest(_SEEDED_LINES.sub("", text)))
