import pytest

from voxproof.errors import VoxproofError
from voxproof.io import read


@pytest.fixture
def load(tmp_path):
    """Read `content` as the file `name`."""

    def load(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read(path)

    return load


@pytest.fixture
def refusal(load, tmp_path):
    """The cause for which `content` is refused, after checking that the message is one line and names the file."""

    def refusal(name, content):
        with pytest.raises(VoxproofError) as caught:
            load(name, content)
        (line,) = str(caught.value).splitlines()
        assert line.startswith(f"{tmp_path / name}: ")
        return line.removeprefix(f"{tmp_path / name}: ")

    return refusal
