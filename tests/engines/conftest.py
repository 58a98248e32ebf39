import pytest


@pytest.fixture(scope="session")
def real_caffe(caffe, tmp_path_factory):
    from engines.comparison import RealCaffe  # imports torch, which the Caffe engine's tests do without

    runner = RealCaffe(caffe, tmp_path_factory.mktemp("caffe") / "log")
    yield runner
    runner.close()
