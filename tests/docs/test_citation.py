from pathlib import Path

import yaml

import voxproof


def test_the_citation_names_this_release():
    citation = yaml.safe_load((Path(__file__).parents[2] / "CITATION.cff").read_text("utf-8"))
    assert citation["version"] == voxproof.__version__
