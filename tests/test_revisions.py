"""A stored benchmark says what code made it."""

import json
import shutil

import pytest

from benchmarks.revisions import RESULTS, ROOT, code_hash

FUNCTIONS = ["benchmarks.compression.compression_time", "benchmarks.c45.against_j48"]


def test_every_stored_benchmark_names_its_revision():
    for path in RESULTS.glob("*.json"):
        revision = json.loads(path.read_text())["revision"]
        assert revision["commit"] and len(revision["code"]) == 16, path
        assert code_hash(revision["function"]) != code_hash("benchmarks.speed.nothing")


@pytest.mark.parametrize(
    ("file", "old", "new", "changes"),
    [
        ("distillation/hyperparameters.py", "13_000", "14_000", [True, False]),
        (
            "distillation/hyperparameters.py",
            '"""The settings',
            '"""All',
            [False, False],
        ),
        ("learners/c45_kernels.py", "25.0", "26.0", [False, True]),
    ],
)
def test_only_the_code_that_it_reaches_makes_it_stale(
    file, old, new, changes, tmp_path
):
    for folder in ["mdep", "benchmarks", "tests"]:
        skipped = shutil.ignore_patterns("__pycache__", "fixtures")
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=skipped)
    text = (path := tmp_path / "mdep" / file).read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")
    assert [code_hash(own, tmp_path) != code_hash(own) for own in FUNCTIONS] == changes
