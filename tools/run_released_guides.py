"""Run the guides of every release, as they were, against today's package."""

from __future__ import annotations

import subprocess
import tarfile
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

from tools.run_notebooks import ROOT, run

RELEASES = {
    "0.1.0": "3f0c734",
    "0.2.0": "285cc6b",
    "0.3.0": "f4da7ff",
    "0.4.0": "c8b6a11",
}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for version, commit in RELEASES.items():
            archive = Path(folder, f"{version}.tar")
            command = ["git", "archive", "--output", str(archive), commit, "nbs"]
            subprocess.run(command, cwd=ROOT, check=True)
            with tarfile.open(archive) as files:
                files.extractall(Path(folder, version), filter="data")
        paths = sorted(Path(folder).glob("*/nbs/guide/*.ipynb"))
        with ProcessPoolExecutor() as processes:
            faults = list(filter(None, processes.map(run, paths, repeat(False))))
    if faults:
        raise SystemExit("\n".join(faults))
    print(f"{len(paths)} guides of {len(RELEASES)} releases ran.")


if __name__ == "__main__":
    main()
