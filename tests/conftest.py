import os

import pytest

from voxproof.engines.caffe.install import MISSING, find_caffe


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["VOXPROOF_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def caffe():
    return find_caffe() or pytest.fail(MISSING)
