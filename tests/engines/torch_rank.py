"""One rank under torchrun. Arguments: a solver's text, then the stem of each job's files."""

import sys
from pathlib import Path

import numpy as np
from torch import distributed

from voxproof.engines.torch.net import Net
from voxproof.engines.torch.solver import Solver
from voxproof.nets import schema
from voxproof.nets.weights import read_weights, write_weights

distributed.init_process_group("gloo")
rank, ranks = distributed.get_rank(), distributed.get_world_size()
for name in sys.argv[2:]:
    param = schema.parse(Path(f"{name}.prototxt").read_text(), schema.NetParameter, name)
    net = Net(param, "TRAIN", weights=read_weights(Path(f"{name}.caffemodel.h5")))
    solver = Solver(schema.parse(sys.argv[1], schema.SolverParameter, name), net)
    arrays = np.load(f"{name}.npz")
    batches = zip(arrays["data"], arrays["label"], strict=True)
    losses = [solver.step([{"data": data[rank::ranks], "label": label[rank::ranks]}]) for data, label in batches]
    np.save(f"{name}-{rank}.npy", losses)
    write_weights(Path(f"{name}-{rank}.caffemodel.h5"), net.weights())
distributed.destroy_process_group()
