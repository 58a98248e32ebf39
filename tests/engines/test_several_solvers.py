"""The data layer where Caffe trains on several cards, played by real Caffe on the CPU."""

import json
import subprocess

import numpy as np

from voxproof.encode import Grid
from voxproof.feed import param_str
from voxproof.feed.batches import BatchSource
from voxproof.feed.settings import Feed, Sources

START = """
import threading
import caffe, numpy as np
def batches(net, count):
    return [net.forward()["data"].copy() for _ in range(count)]
def new_net(phase=caffe.TRAIN):
    return caffe.Net("net.prototxt", phase)
"""


def numbers_served(caffe, clouds, folder, code):
    """The numbers of the batches that `code` leaves in `served`."""
    feed = Feed(sources=Sources((str(clouds),)), batch_size=3, encoding=Grid(size=8))
    python = f'module: "voxproof_layer" layer: "CloudData" param_str: {json.dumps(param_str.write(feed))}'
    (folder / "net.prototxt").write_text(
        f'layer {{ type: "Python" top: "data" top: "label" python_param {{ {python} }} }}'
    )
    command = [caffe.python, "-c", f"{START}{code}\nnp.save('served.npy', served)"]
    subprocess.run(command, cwd=folder, env=caffe.environment(), check=True, capture_output=True)
    source = BatchSource(feed)
    numbers = {source.batch(number)[0].tobytes(): number for number in range(9)}
    return [numbers[batch.tobytes()] for batch in np.load(folder / "served.npy")]


def test_a_solver_in_its_own_process_takes_its_turn_and_validates_on_everything(caffe, clouds, tmp_path):
    code = """
caffe.set_solver_count(3), caffe.set_solver_rank(1), caffe.set_multiprocess(True)
served = batches(new_net(), 3) + batches(new_net(caffe.TEST), 2)
"""
    assert numbers_served(caffe, clouds, tmp_path, code) == [1, 4, 7, 0, 1]


def test_solvers_in_threads_never_get_the_same_batch(caffe, clouds, tmp_path):
    code = """
del caffe.solver_rank  # as in NVCaffe
root, served = new_net(), []
threads = [threading.Thread(target=lambda: served.extend(batches(new_net(), 3))) for _ in range(2)]
for thread in threads:
    thread.start()
served.extend(batches(root, 3))
for thread in threads:
    thread.join()
"""
    assert sorted(numbers_served(caffe, clouds, tmp_path, code)) == list(range(9))
