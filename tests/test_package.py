"""The layers, the import, the compiled cache, and waiting."""

import ast
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

import mdep
from mdep.commands import demo
from mdep.commands.main import main
from mdep.compression import fitting
from mdep.experiments import running
from mdep.kernels import leads
from mdep.learners import c45_classifier, c45_kernels
from mdep.support import display, lanes
from mdep.support.examples import simulated_pool
from mdep.support.jit import code_digest
from tests.tree_models import case

PACKAGE = Path(mdep.__file__).parent
GROUND = ["support", "rows", "metrics", "judging"]
CHOOSING = [
    *["evolve", "votes", "objectives", "kernels", "methods", "selection"],
    *["learners", "adapters", "pruning", "estimators"],
]
FITTING = ["trees", "formats", "distillation", "compression"]
ROOF = ["reports", "comparisons", "experiments", "tables", "paper", "plots", "commands"]
# A layer may import from those before it in its own list.
STACKS = [GROUND + CHOOSING, GROUND + FITTING, GROUND + CHOOSING + FITTING + ROOF]
NUMBA_PARTS = [[], ["types"], ["core", "event"]]  # and numba.extending


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = ["mdep", path.parent.name][: 3 - node.level] if node.level else []
            yield from (
                [*package, *filter(None, (node.module or "").split(".")), alias.name]
                for alias in node.names
            )


def test_a_layer_imports_only_from_those_below_it_and_never_from_the_other_wing():
    n_links = 0
    for path in PACKAGE.glob("*/*.py"):
        layer = path.parent.name
        stack = next(each for each in STACKS if layer in each)
        allowed = stack[: stack.index(layer) + 1]
        for parts in imports_of(path):
            n_links += parts[0] == "mdep"
            assert parts[0] != "mdep" or parts[1] in allowed, f"{path} imports {parts}"
            assert parts[0] not in ("nbdev", "fastcore"), path
            assert (
                parts[0] != "numba"
                or parts[1:3] in NUMBA_PARTS
                or (parts[1] == "extending" and not parts[2].startswith("_"))
            ), f"{path} imports {parts}"
            assert parts[0] != "sklearn" or not any(
                part.startswith("_") for part in parts
            ), path
        is_compiled = re.search(
            r"^@(kernel|\w*helper|template)", path.read_text("utf-8"), re.M
        )
        assert layer not in ("metrics", "objectives") or not is_compiled, path
    assert n_links > 100


def test_every_library_that_is_imported_is_declared():
    declared = {
        re.match(r"[\w-]+", line)[0]
        for line in metadata.requires("mdep")
        if "extra ==" not in line
    }
    imported = {
        parts[0] for path in PACKAGE.glob("*/*.py") for parts in imports_of(path)
    }
    # The boosting libraries are imported only for a user who has passed their models.
    libraries = imported - sys.stdlib_module_names - {"mdep"}
    libraries -= {"catboost", "lightgbm", "xgboost"}
    libraries.add("jinja2")  # pandas needs it for a Styler, and does not declare it
    assert {name.replace("sklearn", "scikit-learn") for name in libraries} == declared


def test_no_module_shares_a_public_name():
    assert not {path.stem for path in PACKAGE.rglob("*")} & set(mdep.__all__)


def python(script, folder, **environment):
    command = [sys.executable, "-c", script]
    return subprocess.check_output(
        command, cwd=folder, env={**os.environ, **environment}, text=True
    )


def test_the_import_is_light_and_needs_no_writable_folder(tmp_path):
    """A file stands wherever Numba would make a folder, which stops even root."""
    (blocked := tmp_path / "a file").touch()
    skipped = shutil.ignore_patterns("__pycache__")
    shutil.copytree(PACKAGE, tmp_path / "mdep", ignore=skipped)
    for layer in STACKS[-1]:
        (tmp_path / "mdep" / layer / "__pycache__").touch()
    script = """
import sys, numba.core.event, numpy
with numba.core.event.install_recorder("numba:compile") as compiles:
    import mdep
print(len(compiles.buffer), "matplotlib" in sys.modules)
print(mdep.support.bits.subset_totals(numpy.array([[5]], "u8"), numpy.ones(3)))
from mdep.commands.main import main
sys.stderr = sys.stdout
print(main(["compile"]))
"""
    places = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": blocked, "HOME": blocked}
    *answers, error, status = python(script, tmp_path, **places).splitlines()
    assert answers == ["0 False", "[2.]"] and status == "1"
    assert str(tmp_path / "mdep") in error and "NUMBA_CACHE_DIR" in error


def test_kernels_that_are_built_from_a_template_are_cached(tmp_path):
    script = """
import mdep
mdep.select([[0, 1, 1], [1, 0, 1]], [0, 1], mdep.MDEP("nsga2"))
mdep.minimize(lambda masks: masks, 2)
kernels = mdep.methods.population.breed_subsets, mdep.evolve.breeding.breed
print([len(kernel.dispatcher.stats.cache_hits) for kernel in kernels])
"""
    assert [python(script, tmp_path) for _ in range(2)][1] == "[1, 1]\n"


def test_a_kernels_hash_follows_the_constants_and_intrinsics_that_it_uses(monkeypatch):
    def digests():
        return [
            code_digest(own.function)
            for own in (c45_kernels.grow_nodes, leads.sum_panel)
        ]

    first = digests()
    monkeypatch.setattr(c45_kernels, "ROUNDING", 0.5)
    second = digests()
    monkeypatch.setattr(lanes.define_operator, "__defaults__", (1,))
    assert (np.equal([first, second], [second, digests()])).tolist() == [[0, 1], [1, 0]]


def test_the_cache_is_used_and_never_stale(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "mdep")
    script = """
import numpy
from mdep.evolve.loop import keep_rows
rows = numpy.array([[1.0], [2.0]])
keep_rows(rows, rows.copy(), numpy.array([1]))
print(rows[0, 0], len(keep_rows.dispatcher.stats.cache_hits))
"""
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert [python(script, tmp_path, **cache) for _ in range(2)] == [
        "2.0 0\n",
        "2.0 1\n",
    ]
    helper = tmp_path / "mdep" / "support" / "bits.py"
    unused = (
        helper.read_text()
        .replace('"""Copy', '"""Now copy')
        .replace("np.packbits", "np.ones")
    )
    assert "Now copy" in unused and "np.ones(" in unused
    helper.write_text(f"\n\n{unused}")
    assert python(script, tmp_path, **cache) == "2.0 1\n"
    helper.write_text(helper.read_text().replace("= source[", "= 10 * source["))
    assert python(script, tmp_path, **cache) == "20.0 0\n"


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file size")
def test_no_fault_of_the_cache_stops_a_call(tmp_path):
    script = """
import numpy
from mdep.support.bits import subset_sizes
sizes = subset_sizes(numpy.array([[7]], "u8"))
print(sizes, len(subset_sizes.dispatcher.stats.cache_hits))
"""
    full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9))"
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    assert python(full_disk + script, tmp_path, **cache) == "[3] 0\n"
    assert python(script, tmp_path, **cache) == "[3] 0\n"
    for pattern, length in [("*.nbi", 0), ("*.nbc", 100)]:
        (path,) = (tmp_path / "cache").rglob(pattern)
        os.truncate(path, length)
        assert python(script, tmp_path, **cache) == "[3] 0\n"
    assert python(script, tmp_path, **cache) == "[3] 1\n"  # and it has healed


@pytest.mark.parametrize(
    "method", ["mdep", mdep.PEP(n_iterations=500), "ea", "drep"], ids=str
)
def test_the_bar_shows_only_when_a_search_is_long(method, monkeypatch, terminal):
    for patience, progress, is_shown in [
        (3600, True, False),
        (-1, False, False),
        (-1, True, True),
    ]:
        monkeypatch.setattr(display, "PATIENCE_SECONDS", patience)
        mdep.select(*simulated_pool(50, 10), method, progress=progress)
        assert ("%|" in terminal.readouterr().err) == is_shown


def test_no_bar_is_written_to_a_file(monkeypatch, capsys):
    monkeypatch.setattr(display, "PATIENCE_SECONDS", -1)
    monkeypatch.setattr(running, "PATIENCE_SECONDS", 0)
    mdep.select(*simulated_pool(50, 10))
    mdep.experiment({"one": simulated_pool(90, 5)}, {"top": "top_k"}, n_splits=2)
    assert "%|" not in capsys.readouterr().err


@pytest.mark.skipif(os.name != "posix", reason="needs interval timers")
def test_an_interrupt_stops_a_large_c45_tree_and_changes_nothing(monkeypatch):
    X = np.random.default_rng(0).normal(size=(100_000, 10))
    sizes = []
    tree = mdep.C45Classifier().fit(X[:100, :3], X[:100, 0] > 0)
    grow = c45_classifier.grow_nodes

    def interrupted(training, *others):
        os.kill(os.getpid(), signal.SIGALRM)
        while not training.is_stopped[0]:
            time.sleep(0.01)
        sizes.append(len(nodes := grow(training, *others)))
        return nodes

    monkeypatch.setattr(c45_classifier, "grow_nodes", interrupted)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            tree.fit(X, X.sum(axis=1) > 0)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert sizes == [1] and tree.score(X[:100, :3], X[:100, 0] > 0) == 1


@pytest.mark.skipif(os.name != "posix", reason="needs interval timers")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("scoring", [None, "roc_auc"])
def test_an_interrupt_at_any_moment_ends_an_endless_search(n_classes, scoring):
    pool = simulated_pool(100, 40, n_classes)
    endless = mdep.MDEP(n_generations=10**9)
    mdep.select(*pool, mdep.MDEP(n_generations=2), scoring=scoring)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for attempt in range(40):
            with pytest.raises(KeyboardInterrupt):
                # It repeats, in case one lands in a finaliser that swallows it.
                signal.setitimer(signal.ITIMER_REAL, 0.01 + attempt / 10_000, 5)
                mdep.select(*pool, endless, scoring=scoring)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


@pytest.mark.skipif(os.name != "posix", reason="needs interval timers")
def test_an_interrupt_at_any_moment_ends_a_compression(monkeypatch, quick_fits):
    model, X, y, *_ = case("extra trees")
    mdep.compress(model, X, y)
    monkeypatch.setattr(fitting, "count_sweeps", lambda *_: 10**9)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for attempt in range(25):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.01 + attempt / 100, 5)
                mdep.compress(model, X, y, n_jobs=2, progress=False)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def test_with_numba_switched_off_the_answers_are_the_same(tmp_path):
    script = """
import dataclasses, warnings, mdep
from mdep.distillation.hyperparameters import HYPERPARAMETERS as TABLE
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from mdep.methods.registry import METHODS
from mdep.support.examples import simulated_pool
from mdep.support.examples import simulated_probabilities
warnings.simplefilter("error")
short = {"population_size": 20, "n_generations": 15}
methods = [mdep.MDEP(name, **short) for name in ["nsga3", "nsga2", "moead"]]
methods += [mdep.PEP(n_iterations=20), mdep.EA(n_evaluations=300), *list(METHODS)[3:-1]]
probabilities, y = simulated_probabilities(40, 10, 3)
for method in methods:
    print(mdep.select(*simulated_pool(40, 12), method, max_size=7, random_state=0))
for options in [{}, {"scoring": "roc_auc"}, {"costs": range(1, 11), "max_cost": 20}]:
    print(mdep.select(probabilities, y, methods[0], random_state=0, **options))
for name in ["neg_log_loss", "f1_macro"]:
    print(mdep.select(probabilities, y, "reduce_error", scoring=name, weighted=True))
values = probabilities[..., 0]
print(mdep.select(values, y, methods[0], task="regression", random_state=0))
X, y = load_wine(return_X_y=True)
forest = RandomForestClassifier(70, random_state=0).fit(X[::2], y[::2])
for rows, oob in [(slice(1, None, 2), False), (slice(0, None, 2), True)]:
    options = {"oob": oob, "max_size": 5, "random_state": 0}
    small = mdep.prune(forest, X[rows], y[rows], methods[0], **options)
    print([tree.random_state for tree in small])
for name, settings in TABLE.items():
    TABLE[name] = dataclasses.replace(settings, n_synthetic=200, most_sweeps=2)
small = mdep.compress(forest, X[::2], y[::2], max_nodes=60, random_state=0)
print(small.score(X[1::2], y[1::2]) > 0.8)
"""
    assert python(script, tmp_path, NUMBA_DISABLE_JIT="1") == python(script, tmp_path)


def test_the_demo(capsys, monkeypatch):
    monkeypatch.setattr(demo, "N_SPLITS", 1)
    assert main(["demo"]) == 0
    lines = {
        line.split()[0]: line.split()
        for line in capsys.readouterr().out.splitlines()
        if line
    }
    assert int(lines["full"][1]) == 100
    assert int(lines["pruned"][1]) <= 40
    errors = [float(lines[name][-1][:-1]) for name in ["compressed", "unchosen"]]
    assert errors[0] < errors[1]
