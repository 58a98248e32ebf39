"""What is measured besides the trials: scans, sweeps, size pruning, and size alone."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from voxproof.corrupt import Corruption
from voxproof.encode.descriptors import DESCRIPTORS, nearest_neighbour_scores
from voxproof.feed.checks import dataset_fingerprint
from voxproof.inference.model import Model, load_model
from voxproof.io import Dataset, Item, Points
from voxproof.papers import size
from voxproof.papers.fusion.data import Scans
from voxproof.papers.fusion.measured import OnScans, Pruning, SizeAlone, Sweep
from voxproof.papers.fusion.schedules import MVCNN, SWEEP
from voxproof.papers.stored import FORMAT
from voxproof.papers.trials import Result, Trial, Workspace, brief
from voxproof.parallel import run_jobs
from voxproof.progress import track
from voxproof.scan.loading import load_cloud
from voxproof.seeding import digest, generator
from voxproof.study.measuring import measure
from voxproof.study.results import Evaluation, Row
from voxproof.study.scoring import Sampling, score_items


def _labels(items: Sequence[Item]) -> np.ndarray:
    return np.array([item.label for item in items])


def _each(function: Callable[[Points, np.random.Generator], np.ndarray], items: Sequence[Item]) -> np.ndarray:
    rows = run_jobs(lambda item: function(load_cloud(item).points, generator("describe", item.key)), items)
    return np.array(list(track(rows, "Describing", len(items), "objects")))


def _boxes(items: Sequence[Item]) -> np.ndarray:
    return _each(lambda points, _: size.upright_box(points), items)


def _class_accuracy(scores: np.ndarray, items: Sequence[Item]) -> float:
    return Row.of(None, _labels(items), scores.argmax(axis=1)[:, None], scores.shape[1]).class_accuracy


@dataclass(frozen=True)
class Measurer:
    """Each method keeps its result in the workspace's `results` folder, and reuses one that is current."""

    workspace: Workspace
    clouds: Dataset
    trials: dict[str, Trial]
    nets: dict[str, Result]

    def _model(self, name: str) -> Model:
        return load_model(
            self.workspace.run_folder(self.trials[name]), self.workspace.engine, self.workspace.precision, units="m"
        )

    def _key(self, tested: Dataset, names: Iterable[str], *settings: object) -> str:
        data = dataset_fingerprint(self.clouds), dataset_fingerprint(tested, ["test"])
        return digest(data, [self.nets[name].key for name in names], settings)

    def _evaluation(self, name: str, tested: Dataset, corruptions: Sequence[Corruption], draws: int) -> Evaluation:
        with self._model(name) as model:
            evaluation = measure(model, tested.test, corruptions, Sampling(draws))
        return brief(evaluation)

    def on_scans(self, name: str, scans: Scans) -> OnScans:
        key = self._key(scans.dataset, [name])
        if found := OnScans.current(self.workspace.results, key, name):
            return found
        evaluation = self._evaluation(name, scans.dataset, (), 1)
        stored = OnScans(format=FORMAT, key=key, evaluation=evaluation, simulated=scans.simulated)
        return stored.save(self.workspace.results, name)

    def sweep(self, name: str, draws: int) -> Sweep:
        key = self._key(self.clouds, [name], [each.to_json() for each in SWEEP], draws)
        if found := Sweep.current(self.workspace.results, key, name):
            return found
        evaluation = self._evaluation(name, self.clouds, SWEEP, draws)
        return Sweep(format=FORMAT, key=key, evaluation=evaluation).save(self.workspace.results, name)

    def size_alone(self) -> SizeAlone:
        key = self._key(self.clouds, ())
        if found := SizeAlone.current(self.workspace.results, key):
            return found
        train, test, classes = self.clouds.train, self.clouds.test, len(self.clouds.classes)
        boxes = _boxes(train), _boxes(test)
        inputs = {"longest side": [each.max(axis=1, keepdims=True) for each in boxes], "three sides": boxes}
        accuracies = {
            name: _class_accuracy(size.size_scores(known, _labels(train), sizes, classes), test)
            for name, (known, sizes) in inputs.items()
        }
        return SizeAlone(format=FORMAT, key=key, by_input=accuracies).save(self.workspace.results)

    def pruning(self, scans: Scans) -> Pruning:
        key = self._key(scans.dataset, [MVCNN])
        if found := Pruning.current(self.workspace.results, key):
            return found
        train, classes, tests = self.clouds.train, len(self.clouds.classes), (self.clouds.test, scans.dataset.test)
        labels, scores = _labels(train), {}
        for name, describe in DESCRIPTORS.items():
            known = _each(describe, train)
            scores[name] = [nearest_neighbour_scores(known, labels, _each(describe, x), classes) for x in tests]
        with self._model(MVCNN) as model:
            scores[MVCNN] = [score_items(model, items) for items in tests]
        known = _boxes(train)
        allowed = [size.plausible(known, labels, _boxes(items), classes) for items in tests]
        accuracies = {
            name: tuple(
                _class_accuracy(each, items)
                for plain, fits, items in zip(both, allowed, tests, strict=True)
                for each in (plain, size.pruned(plain, fits))
            )
            for name, both in scores.items()
        }
        return Pruning(format=FORMAT, key=key, by_method=accuracies, simulated=scans.simulated).save(
            self.workspace.results
        )
