"""Run notebooks from top to bottom, each in a fresh Jupyter kernel."""

from __future__ import annotations

import argparse
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from traitlets.config import Config

from tools.pages import needs_of

ROOT = Path(__file__).parents[1]
SET_UP = """
import gc, logging, os, warnings
gc.set_threshold(100_000)  # importing and compiling make many objects that last
os.environ["TQDM_DISABLE"] = "1"  # or a slow machine would store progress bars
logging.getLogger("mdep").disabled = True  # no page should store its notice
warnings.simplefilter("error", RuntimeWarning)
del gc, logging, os, warnings
"""


def run(path: Path, save: bool) -> str:
    """Run one notebook, and return what went wrong, if anything.

    It runs in an empty folder, unless its page says that it reads stored files.
    """
    notebook = nbformat.read(path, as_version=4)
    cells = notebook.cells  # those that are run are changed in place
    code = [cell for cell in cells if cell.cell_type == "code"]
    reads_files = needs_of([cell.source for cell in code], path.parent)[1]
    notebook.cells = [nbformat.v4.new_code_cell(SET_UP)]
    for cell in code:
        if path.name == "reference.ipynb":  # whose examples stand alone
            notebook.cells.append(nbformat.v4.new_code_cell("%reset -f"))
        if "#| eval: false" not in cell.source:
            notebook.cells.append(cell)
    if not code:
        return ""
    with tempfile.TemporaryDirectory() as folder:
        sockets = {"transport": "ipc", "ip": f"{folder}/kernel"}
        client = NotebookClient(
            notebook,
            config=Config({"KernelManager": sockets if os.name == "posix" else {}}),
            record_timing=False,
            shutdown_kernel="immediate",
            coalesce_streams=True,
            resources={"metadata": {"path": path.parent if reads_files else folder}},
        )
        try:
            client.execute()
        except CellExecutionError as error:
            return f"{path}\n{error}"
    if save:
        notebook.cells = cells
        nbformat.write(notebook, path)
    return ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", default=[""], help="parts of paths")
    parser.add_argument("--save", action="store_true", help="store the outputs")
    options = parser.parse_args()
    paths = [
        path
        for path in sorted(ROOT.glob("nbs/**/*.ipynb"))
        if ".ipynb_checkpoints" not in path.parts
        and any(part in path.relative_to(ROOT).as_posix() for part in options.only)
    ]
    if not paths:
        parser.error(f"no notebook matches {options.only}")
    with ProcessPoolExecutor() as processes:
        faults = [
            fault for fault in processes.map(run, paths, repeat(options.save)) if fault
        ]
    if faults:
        raise SystemExit("\n".join(faults))
    print(f"{len(paths)} notebooks ran.")


if __name__ == "__main__":
    main()
