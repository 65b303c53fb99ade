"""Programs written against a release, and what they stored, keep working."""

import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import mdep
from mdep.commands.main import make_parser
from mdep.methods.registry import METHODS
from tests.make_fixtures import FIXTURES, X, Y, behaviour, signatures
from tests.test_package import python

RELEASES = sorted(path.name for path in FIXTURES.iterdir() if path.is_dir())
FOLDERS = sorted(
    path.parent.relative_to(FIXTURES).as_posix()
    for path in FIXTURES.glob("*/*/run.json")
)


def test_the_public_names_and_signatures_are_pinned():
    current = signatures()
    for name, pinned in json.loads((FIXTURES / "signatures.json").read_text()).items():
        placed = [own for own in pinned if not own.startswith("*")]
        for old, new in zip(placed, current[name][: len(placed)], strict=True):
            assert old in (new, new.split("=")[0]), name  # it may gain a default
        rest = {own.split("=")[0]: own for own in current[name][len(placed) :]}
        for old in pinned[len(placed) :]:  # keywords, in any order
            new = rest.pop(old.split("=")[0])
            assert old in (new, new.split("=")[0]), name
        assert all("=" in added for added in rest.values()), name
    released = (
        "mdep pep ea reduce_error kappa complementarity margin_distance drep dhcep "
        "top_k best_individual all"
    )
    assert set(released.split()) <= set(METHODS)


def test_the_commands_are_pinned():
    line = "reproduce --quick --tasks sonar vote --splits 2 --jobs 1 --out here"
    assert vars(make_parser().parse_args(line.split())) == {
        "verb": "reproduce",
        "quick": True,
        "tasks": ["sonar", "vote"],
        "splits": 2,
        "jobs": 1,
        "out": "here",
    }
    for verb in ["demo", "compile"]:
        assert make_parser().parse_args([verb]).verb == verb


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.skipif(np.__version__ < "2", reason="the fixtures hold NumPy 2's pickles")
@pytest.mark.parametrize("release", RELEASES)
def test_pickles_open_and_behave_as_they_did(release, close_figures):
    objects = pickle.loads((FIXTURES / release / "objects.pickle").read_bytes())
    expected = json.loads((FIXTURES / release / "objects.json").read_text())
    assert {name: behaviour(thing) for name, thing in objects.items()} == expected
    for name in ["selection", "comparison"]:
        assert repr(objects[name]) and objects[name].plot().has_data()
    assert objects["cepcv"].partial_fit(X, Y).score(X, Y) > 0.9
    # scikit-learn cannot clone an estimator that an older version of it stored.
    objects["classifier"].estimator.estimator = LogisticRegression()
    assert objects["classifier"].fit(X, Y).score(X, Y) > 0.9
    predictions = mdep.member_predictions(objects["cepcv"].estimator_, X)
    if "blend" in objects:
        assert objects["blend"].predict(predictions).shape == Y.shape
        assert objects["path"].plot().has_data()
    for name in METHODS.keys() & objects.keys():
        assert len(mdep.select(predictions, Y, objects[name]).indices)


def test_an_old_address_opens_in_a_process_that_has_not_imported_mdep(tmp_path):
    script = r"""
import pickle
print(pickle.loads(b"cmdep.models.icbp\nICBPClassifier\n.").__module__)
"""
    assert python(script, tmp_path) == "mdep.learners.icbp\n"


@pytest.mark.parametrize("name", FOLDERS)
def test_results_folders_open_whole(name, tmp_path):
    folder = shutil.copytree(FIXTURES / name, tmp_path / "results")
    expected = pd.read_csv(FIXTURES / f"{name}.csv")
    pd.testing.assert_frame_equal(mdep.load_results(folder), expected)


@pytest.mark.parametrize(
    ("release", "message"),
    [("0.1.0", "other code: revision was 1"), ("0.2.0", "other (settings|versions)")],
)
def test_a_reproduction_on_cart_is_not_mixed_with_one_on_c45(
    release, message, tmp_path, caplog
):
    folder = shutil.copytree(FIXTURES / release / "results", tmp_path / "results")
    settings = {"tasks": ["heart-statlog", "spambase"], "n_splits": 1}
    assert mdep.reproduce(folder, **settings).equals(mdep.load_results(folder))
    assert "every tree is CART" in caplog.text
    (folder / "spambase.json").unlink()
    with pytest.raises(ValueError, match=message):
        mdep.reproduce(folder, **settings)
    assert [path.name for path in folder.glob("s*.json")] == []
