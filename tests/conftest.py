import os
from pathlib import Path

import pytest

os.environ["MPLBACKEND"] = "agg"


@pytest.fixture
def data_folder():
    """The folder of ARFF files, for tests that need the papers' data."""
    folder = os.environ.get("MDEP_DATA")
    if not folder:
        pytest.skip("set MDEP_DATA to a folder of the papers' ARFF files")
    return Path(folder)


@pytest.fixture
def close_figures():
    import matplotlib.pyplot as plt

    yield
    plt.close("all")
