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

ROOT = Path(__file__).parents[1]


def run(path: Path, save: bool) -> str:
    """Run one notebook, and return what went wrong, if anything."""
    notebook = nbformat.read(path, as_version=4)
    cells = notebook.cells  # those that are run are changed in place
    notebook.cells = [cell for cell in cells if "#| eval: false" not in cell.source]
    with tempfile.TemporaryDirectory() as folder:
        sockets = {"transport": "ipc", "ip": f"{folder}/kernel"}
        client = NotebookClient(
            notebook,
            config=Config({"KernelManager": sockets if os.name == "posix" else {}}),
            record_timing=False,
            coalesce_streams=True,
            resources={"metadata": {"path": path.parent}},
        )
        try:
            client.execute()
        except CellExecutionError as error:
            return f"{path.relative_to(ROOT)}\n{error}"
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
