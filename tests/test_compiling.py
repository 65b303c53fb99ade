"""The first call, the time that compiling takes, and `mdep compile`."""

import os
import pickle
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from numba.core import event

import mdep
from mdep.support.bits import subset_sizes
from mdep.support.examples import simulated_pool
from mdep.support.jit import NOTICE, kernel
from tests.test_package import python


def test_only_the_first_process_says_that_it_compiles(tmp_path):
    script = """
import gc, sys, numba, numpy, mdep
sys.stderr = sys.stdout
numba.njit(lambda: 1)()
print("a user's own is not announced")
mdep.support.bits.subset_sizes(numpy.array([[7]], "u8"))
mdep.support.bits.subset_totals(numpy.array([[5]], "u8"), numpy.ones(3))
print(gc.isenabled())
"""
    first, later = (
        python(script, tmp_path, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)
    )
    assert first.splitlines()[1:] == [NOTICE, "True"]
    assert later.splitlines()[1:] == ["True"]


def test_a_kernel_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(subset_sizes)) is subset_sizes


def test_compiling_is_not_counted_in_a_methods_time(monkeypatch, tmp_path, request):
    """The clock jumps by an hour in each compilation, and by a day in each search."""
    jumps, read = [], time.perf_counter

    class Delay(event.Listener):
        def on_start(self, compilation):
            jumps.append(3600)

        def on_end(self, compilation):
            pass

    class Slow(mdep.KeepAll):
        def search(self, problem):
            jumps.append(kernel(lambda: 86400)())
            return super().search(problem)

    monkeypatch.setattr(time, "perf_counter", lambda: read() + sum(jumps))
    event.register("numba:compile", delay := Delay())
    request.addfinalizer(lambda: event.unregister("numba:compile", delay))
    table = mdep.compare(*simulated_pool(60, 6), {"slow": Slow()}, n_splits=2).table
    assert table["seconds"]["slow"] // 3600 == 24

    predictions, y = simulated_pool(60, 6)
    mdep.experiment(
        {"set": (predictions, y)}, {"slow": Slow()}, n_splits=1, out=tmp_path
    )
    (stored,) = tmp_path.rglob("set*.json")
    assert '"seconds":864' in stored.read_text().replace(" ", "")


@pytest.mark.slow
def test_after_mdep_compile_a_copy_of_its_folder_spares_all_compiling(tmp_path):
    """This is the container recipe. One file is damaged beforehand."""
    built, copied = str(tmp_path / "built"), str(tmp_path / "copied")
    python("import mdep; mdep.select([[0, 1]], [0], 'all')", ".", NUMBA_CACHE_DIR=built)
    os.truncate(next(Path(built).rglob("*score_hard_votes*.nbc")), 0)
    command = "from mdep.commands.main import main; main(['compile'])"
    assert f"is in {built}." in python(command, tmp_path, NUMBA_CACHE_DIR=built)
    shutil.move(built, copied)
    script = (Path(__file__).parent / "every_route.py").read_text()
    assert python(script, tmp_path, NUMBA_CACHE_DIR=copied) == "[]\n"


def test_mdep_compile_says_when_it_cannot_do_its_job(tmp_path):
    (blocked := tmp_path / "a file").touch()
    for variable, value, cause in [
        ("NUMBA_DISABLE_JIT", "1", "NUMBA_DISABLE_JIT is set"),
        ("NUMBA_CACHE_DIR", str(blocked), "a file"),
    ]:
        result = subprocess.run(
            [sys.executable, "-m", "mdep", "compile"],
            env={**os.environ, variable: value},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 1 and cause in result.stderr
        assert "Traceback" not in result.stderr
