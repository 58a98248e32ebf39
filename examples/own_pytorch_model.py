"""A small PyTorch point net, trained on `TorchDataset` and compared with the shipped `robust` in one report.

    python examples/own_pytorch_model.py DATA OUT

DATA needs ModelNet10's classes, since those are what `robust` knows.
"""

import sys
from pathlib import Path

import torch
from torch import nn

import voxproof

ENCODING = voxproof.PointSet(points=512)


class PointNet(nn.Sequential):
    """It takes (batch, 3, 1, points), and gives a score for each class."""

    def __init__(self, classes: int) -> None:
        shared = [(nn.Conv2d(a, b, 1), nn.BatchNorm2d(b), nn.ReLU()) for a, b in ((3, 32), (32, 64), (64, 128))]
        head = nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, classes)
        super().__init__(*(layer for block in shared for layer in block), *head)


def main(data: str, out: str, epochs: str = "10") -> None:
    torch.manual_seed(0)
    training = voxproof.TorchDataset(
        data, "train", ENCODING, augment={"mirror": True, "stretch": 0.15, "occlusion": 40}
    )
    loader = torch.utils.data.DataLoader(training, 32, shuffle=True, num_workers=1, persistent_workers=True)
    model = PointNet(len(training.classes))
    optimiser = torch.optim.AdamW(model.parameters(), 2e-3)
    for _ in range(int(epochs)):
        for points, labels in loader:
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(points), labels).backward()
            optimiser.step()

    mine = voxproof.evaluate(model, data, encoding=ENCODING, draws=2, name="my point net")
    ours = voxproof.evaluate("robust", data, draws=2)
    print(mine, ours, sep="\n\n")
    files = [Path(out, "mine.json"), Path(out, "robust.json")]
    mine.save(files[0])
    ours.save(files[1])
    voxproof.write_report(files, Path(out, "report.html"))


if __name__ == "__main__":
    main(*sys.argv[1:])
