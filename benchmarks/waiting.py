"""What a user waits for: the import, the first call, and Ctrl-C."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from typing import Any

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
print(json.dumps({{
    "libraries": libraries - start,
    "mdep": imported - libraries,
    "call": time.perf_counter() - ready,
}}))
"""
LONG_SEARCH = """
import mdep
from benchmarks.common import large_pool
pool = large_pool(100_000, 1000)
mdep.select(*pool, mdep.MDEP(n_generations=2))
try:
    print("searching", flush=True)
    mdep.select(*pool, mdep.MDEP(n_generations=10**6), n_jobs=2, progress=False)
except KeyboardInterrupt:
    print("stopped", flush=True)
"""


def start_up() -> dict[str, Any]:
    """Time a first call in a process with an empty cache, and then in another."""
    results = {}
    for name, call in [("select", "votes"), ("prune", "forest, X[1::2]")]:
        script = FIRST_CALL.format(call=f"mdep.{name}({call}, y[1::2])")
        with tempfile.TemporaryDirectory() as cache:
            environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
            for state in ["empty cache", "cached"]:
                output = subprocess.check_output(
                    [sys.executable, "-c", script], env=environment
                )
                results[f"{name}, {state}"] = json.loads(output)
    return results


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
