import gc
import os
import sys
from dataclasses import replace
from pathlib import Path

import pytest

gc.set_threshold(100_000)  # importing and compiling make many objects that last
os.environ["MPLBACKEND"] = "agg"
if "PYTEST_XDIST_WORKER" in os.environ:  # the workers fill the cores already
    os.environ["OMP_NUM_THREADS"] = "1"


def pytest_collection_finish():
    """Spare the collector of cycles from walking every imported library again."""
    gc.freeze()


@pytest.fixture
def data_folder():
    """The folder of ARFF files, for tests that need the papers' data."""
    folder = os.environ.get("MDEP_DATA")
    if not folder:
        pytest.skip("set MDEP_DATA to a folder of the papers' ARFF files")
    return Path(folder)


@pytest.fixture
def large_folder(data_folder):
    if not (data_folder / "large").is_dir():
        pytest.skip("MDEP_DATA has no folder of large tables")
    return data_folder / "large"


@pytest.fixture
def close_figures():
    import matplotlib.pyplot as plt

    yield
    plt.close("all")


@pytest.fixture
def terminal(capsys, monkeypatch):
    """Capture the error stream, as if someone were watching it."""
    monkeypatch.setattr(type(sys.stderr), "isatty", lambda _: True)
    return capsys


@pytest.fixture
def quick_fits(monkeypatch):
    """Compress with fewer rows and sweeps, where quality is not the point."""
    from mdep.distillation.hyperparameters import HYPERPARAMETERS

    for name, settings in HYPERPARAMETERS.items():
        quick = replace(
            settings,
            n_synthetic=2000,
            few_rows=4000,
            most_sweeps=2,
            refit_sweeps=2,
            n_drawn=1000,
            matching_passes=8,
        )
        monkeypatch.setitem(HYPERPARAMETERS, name, quick)
