"""What a user waits for: the import, the first call, and Ctrl-C."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import real_pool, timed

WHOLE_PROCESS = """
import sys, numpy
pool = numpy.load(sys.argv[1]).values()
{call}
"""
OURS = "import mdep; mdep.select(*pool, random_state={seed}, progress=False)"
SIDES = {  # in the order that they run, so the last finds what the first compiled
    "mdep": OURS,
    "peer": "from benchmarks.peers import run_pymoo; run_pymoo(*pool, {seed})",
    "cached": OURS,
}
FIRST_CALL = """
import json, time
start = time.perf_counter()
import sklearn.ensemble, pandas, numba
libraries = time.perf_counter()
import mdep
imported = time.perf_counter()
from sklearn.datasets import load_breast_cancer
X, y = load_breast_cancer(return_X_y=True)
forest = sklearn.ensemble.RandomForestClassifier(random_state=0).fit(X[::2], y[::2])
votes = mdep.member_predictions(forest, X[1::2]).argmax(axis=2)
ready = time.perf_counter()
{call}
first = time.perf_counter()
{call}
print(json.dumps({{
    "libraries": libraries - start,
    "mdep": imported - libraries,
    "call": first - ready,
    "next call": time.perf_counter() - first,
}}))
"""
LONG_SEARCH = """
import mdep
from benchmarks.common import large_pool
pool = large_pool(100_000, 1000)
mdep.select(*pool, mdep.MDEP(n_generations=2), n_jobs=2)  # to compile
try:
    print("searching", flush=True)
    mdep.select(*pool, mdep.MDEP(n_generations=10**6), n_jobs=2, progress=False)
except KeyboardInterrupt:
    print("stopped", flush=True)
"""


def run_python(cache: str, *arguments: str) -> bytes:
    """Run a new Python on one thread, with its compiled code in the folder `cache`."""
    threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    environment = {**os.environ, **threads, "NUMBA_CACHE_DIR": cache}
    return subprocess.check_output([sys.executable, *arguments], env=environment)


def first_ever() -> dict[str, Any]:
    """Alternate between whole processes of ours, with an empty cache, and of pymoo."""
    n_runs = 7
    seconds: dict[str, list[float]] = {side: [] for side in SIDES}
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "pool.npz"), *real_pool("spambase"))
        for seed in range(n_runs):
            for side, taken in seconds.items():
                call = SIDES[side].format(seed=seed)
                arguments = "-c", WHOLE_PROCESS.format(call=call), str(path)
                taken.append(timed(run_python, f"{folder}/{seed}", *arguments)[0])
    medians = {f"{side}_seconds": np.median(taken) for side, taken in seconds.items()}
    return {"runs": n_runs, **medians}


def start_up() -> dict[str, Any]:
    """Time calls in a process with an empty cache, and then in another, five times."""
    calls = {
        "select": "votes, y[1::2]",
        "prune": "forest, X[1::2], y[1::2]",
        "compress": "forest, X[::2], y[::2]",
    }
    runs: dict[str, list[dict[str, float]]] = {}
    for name, arguments in [*calls.items()] * 5:
        script = FIRST_CALL.format(call=f"mdep.{name}({arguments}, progress=False)")
        with tempfile.TemporaryDirectory() as cache:
            for state in ["empty cache", "cached"]:
                output = json.loads(run_python(cache, "-c", script))
                runs.setdefault(f"{name}, {state}", []).append(output)
    with tempfile.TemporaryDirectory() as cache:
        seconds = timed(run_python, cache, "-m", "mdep", "compile")[0]
        n_bytes = sum(path.stat().st_size for path in Path(cache).rglob("*.nb?"))
    return {
        "mdep compile": {"seconds": seconds, "bytes": n_bytes},
        **{
            name: {part: np.median([run[part] for run in found]) for part in found[0]}
            for name, found in runs.items()
        },
    }


def interruption() -> dict[str, Any]:
    """Time how long the large case takes to stop after Ctrl-C."""

    def hear_ctrl_c() -> None:  # a shell's background jobs ignore it
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [sys.executable, "-c", LONG_SEARCH]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, preexec_fn=hear_ctrl_c
    ) as process:
        assert process.stdout is not None
        process.stdout.readline()
        time.sleep(1)
        start = time.perf_counter()
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == b"stopped\n"
        return {"seconds": time.perf_counter() - start}
