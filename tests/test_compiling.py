"""The shortcuts through Numba, the time that compiling takes, and `mdep compile`."""

import itertools
import os
import pickle
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numba
import numpy as np
import pytest

import mdep
from mdep.support.bits import subset_sizes
from mdep.support.cache import Folders
from mdep.support.examples import simulated_pool
from mdep.support.jit import kernel
from mdep.support.linking import Kernel, link_into_callers, zeros
from tests.test_package import PACKAGE, python


def test_loops_count_as_pythons_do():
    def walk(start, stop, step):
        trail, last = 0, 99
        for last in range(start, stop, step):
            trail = 7 * trail + last + 9
        for number in range(stop):
            trail += number
        return trail, last

    compiled, ends = kernel(walk), range(-5, 6)
    for bounds in itertools.product(ends, ends, [-7, -2, -1, 1, 3]):
        assert compiled(*bounds) == walk(*bounds)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint32, np.float32])
def test_elements_are_found_in_any_layout(dtype):
    def shuffle(block, places):
        for row in range(block.shape[0]):
            for place in places:
                block[row, place, 1] = block[-1, 2, place]
                block[row][0, place] = place
        return block[1, -2, 0]

    compiled, places = kernel(shuffle), np.array([3, 0], np.uint8)
    numbers = np.random.default_rng(0).integers(3, size=(3, 4, 10)).astype(dtype)
    for lay_out in [np.copy, np.asfortranarray, lambda block: block.copy()[:, :, ::2]]:
        ours, plain = lay_out(numbers), lay_out(numbers)
        assert compiled(ours, places) == shuffle(plain, places)
        assert np.array_equal(ours, plain)


def test_a_users_own_numba_code_still_counts_from_the_end():
    mdep.select(*simulated_pool(40, 6))
    assert numba.njit(lambda row, place: row[place])(np.arange(5), -1) == 4


def test_bounds_can_be_checked_even_after_the_cache_is_filled(tmp_path):
    script = """
import numpy
from mdep.evolve.loop import keep_rows
rows = numpy.zeros((6, 1))[2:4]
for survivor in [1, 2, -1]:
    try:
        print(keep_rows(rows, rows, numpy.array([survivor])), end=" ")
    except IndexError:
        print("refused", end=" ")
"""
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert python(script, tmp_path, NUMBA_BOUNDSCHECK="0", **cache) == "None " * 3
    checked = python(script, tmp_path, NUMBA_BOUNDSCHECK="1", **cache)
    assert checked == "None refused refused "


def test_a_helper_may_not_hand_out_an_array():
    def same(row):
        return row

    def blank(size):
        return zeros(size, np.int8)

    def length(size):
        return len(blank(size))

    for function, borrows in [(same, True), (blank, False), (length, True)]:
        link_into_callers(function, borrows)
    with pytest.raises(TypeError, match="same returns an array"):
        kernel(lambda row: same(row))(np.zeros(3))
    with pytest.raises(TypeError, match="blank returns an array"):
        kernel(lambda size: length(size))(3)


def test_a_kernel_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(subset_sizes)) is subset_sizes


def test_with_no_home_nothing_is_kept_in_the_working_folder(monkeypatch):
    monkeypatch.setattr(os.path, "expanduser", lambda path: path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert Folders().own.is_relative_to(os.devnull)


def test_compiling_is_not_counted_in_a_methods_time(monkeypatch, tmp_path):
    """The clock jumps by an hour in each compilation, and by a day in each search."""
    jumps, read = [], time.perf_counter
    compile_plainly = Kernel.__base__.compile

    def compile_slowly(self, signature):
        jumps.append(3600)
        return compile_plainly(self, signature)

    class Slow(mdep.KeepAll):
        def search(self, problem):
            jumps.append(kernel(lambda: 86400)())
            return super().search(problem)

    monkeypatch.setattr(time, "perf_counter", lambda: read() + sum(jumps))
    monkeypatch.setattr(Kernel.__base__, "compile", compile_slowly)
    table = mdep.compare(*simulated_pool(60, 6), {"slow": Slow()}, n_splits=2).table
    assert table["seconds"]["slow"] // 3600 == 24

    predictions, y = simulated_pool(60, 6)
    mdep.experiment(
        {"set": (predictions, y)}, {"slow": Slow()}, n_splits=1, out=tmp_path
    )
    (stored,) = tmp_path.rglob("set*.json")
    assert '"seconds":864' in stored.read_text().replace(" ", "")


def test_after_mdep_compile_another_user_compiles_and_writes_nothing(tmp_path):
    installed = tmp_path / "installed"
    shutil.copytree(
        PACKAGE, installed / "mdep", ignore=shutil.ignore_patterns("__pycache__")
    )
    unset = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": ""}
    command = "from mdep.commands.main import main; main(['compile'])"
    said = python(command, installed, HOME=str(tmp_path / "builder"), **unset)
    assert str(installed / "mdep" / "__pycache__") in said
    script = (Path(__file__).parent / "every_route.py").read_text()
    assert python(script, installed, HOME=str(tmp_path / "user"), **unset) == "[]\n"
    assert not list(tmp_path.glob("*/.cache/mdep"))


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
