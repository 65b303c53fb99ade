"""Every notebook runs, in a process of its own.

The processes are forked with the libraries already imported, which saves minutes.
`tools/run_notebooks.py` does the same in real Jupyter kernels.
"""

import __future__

import json
import multiprocessing
import os
import re
import warnings
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "nbs"
NOTEBOOKS = [
    path.relative_to(FOLDER).as_posix()
    for path in sorted(FOLDER.glob("**/*.ipynb"))
    if ".ipynb_checkpoints" not in path.parts
]


def run_cells(path):
    os.chdir(path.parent)
    warnings.simplefilter("error", RuntimeWarning)
    namespace = {"__name__": "__main__"}
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    postponed = __future__.annotations.compiler_flag
    for number, cell in enumerate(cells):
        source = "".join(cell["source"])
        if cell["cell_type"] == "code" and "#| eval: false" not in source:
            exec(
                compile(source, f"{path.name}, cell {number}", "exec", postponed),
                namespace,
            )


@pytest.fixture(scope="session")
def processes():
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["mdep", "matplotlib.pyplot", "sklearn.datasets", "pytest"]
    )
    return context


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_it_runs(name, processes):
    process = processes.Process(target=run_cells, args=[FOLDER / name])
    process.start()
    process.join()
    assert process.exitcode == 0


def test_a_title_cell_holds_no_prose():
    """nbdev would leave it out of the page."""
    for name in NOTEBOOKS:
        title = json.loads((FOLDER / name).read_text(encoding="utf-8"))["cells"][0]
        assert re.fullmatch(r"# .*\n\n> .*", "".join(title["source"])), name


def test_no_notebook_stores_a_warning_or_a_local_path():
    assert len(NOTEBOOKS) > 50
    for name in NOTEBOOKS:
        for cell in json.loads((FOLDER / name).read_text(encoding="utf-8"))["cells"]:
            for output in cell.get("outputs", []):
                assert (
                    output["output_type"] != "error" and output.get("name") != "stderr"
                ), name
                output.get("data", {}).pop("image/png", None)
                assert not re.search(
                    r"/(home|root|tmp|Users)/|site-packages", str(output)
                ), name


@pytest.mark.usefixtures("data_folder", "close_figures")
def test_the_guides_cell_that_needs_the_papers_data(tmp_path, monkeypatch):
    text = (FOLDER / "guide" / "10_experiments.ipynb").read_text(encoding="utf-8")
    cells = ["".join(cell["source"]) for cell in json.loads(text)["cells"]]
    (tmp_path / "nbs").symlink_to(FOLDER)
    monkeypatch.chdir(tmp_path)
    source = "\n".join(
        cell for cell in cells if "class Close" in cell or "eval: false" in cell
    )
    exec(source.replace("CloseCalls()})", "CloseCalls()}, n_splits=2)"), {})
    assert (tmp_path / "table.tex").read_text().count(r"$\pm$") == 3 * 5
