"""Slips that are easy to make get a message that names the cause, or simply work."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import VotingRegressor
from sklearn.tree import DecisionTreeRegressor

import mdep
from mdep.experiments.tasks import paper_data
from mdep.support import checks
from mdep.support.examples import simulated_pool, simulated_probabilities
from tests.tree_models import case


@pytest.mark.parametrize("weighted", [False, True])
def test_ranks_and_scores_are_not_taken_for_classes(weighted):
    chances, y = simulated_probabilities(300, 5)
    table = pd.DataFrame(chances[:, :, 1])
    options = {"scoring": "neg_log_loss", "weighted": weighted, "random_state": 0}
    for scores in [table.rank(), (100 * table).round(), (10 * table).astype(int)]:
        with pytest.raises(ValueError, match=r"ranks or scores.*pct=True"):
            mdep.select(scores, y, **options)
    with pytest.raises(ValueError, match="ranks by the number of rows"):
        mdep.select(table.round(1).rank(), y, **options)
    assert mdep.select(table.rank(pct=True), y, **options).classes == [0, 1]


def test_many_classes_of_which_y_has_two_can_be_named():
    predictions = np.arange(120).reshape(40, 3) % 7
    selection = mdep.select(predictions, np.arange(40) % 2, "top_k", classes=range(7))
    assert len(selection.classes) == 7


def test_a_table_too_large_to_weigh_is_refused_before_the_search(monkeypatch):
    class Untouched(mdep.KeepAll):
        def search(self, problem):
            raise AssertionError("the search began")

    monkeypatch.setattr(checks, "memory_limit", lambda: 2**26)
    with pytest.raises(MemoryError, match="Weighing the members"):
        mdep.select(*simulated_pool(80_000, 50), Untouched(), weighted=True)


def test_a_table_as_text_has_no_markup():
    results = mdep.experiment(
        {"a & b": simulated_pool(90, 5)}, {"<x>": "top_k", "y": "all"}, n_splits=3
    )
    table = mdep.table(results)
    text = table.to_string()
    assert "a & b" in text and "<x>" in text and "strong" not in text
    assert "<strong>" in table.to_html() and "a &amp; b" in table.to_html()
    if hasattr(pd.io.formats.style.Styler, "to_typst"):
        assert r"[\<x\>]" in table.to_typst() and "strong" not in table.to_typst()


HEADER = "@relation r\n@attribute a numeric\n@attribute b {x,y}\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("% only a comment\n\n", "is empty"),
        ("a;b\n1;x\n", "semicolons"),
        (f"{HEADER}@data\n1;x\n", "semicolons"),
        ("a,b\n1,x\n", "not ARFF"),
        (HEADER, "not ARFF"),
        (f"{HEADER}@DATA\n", "no rows"),
        (f"{HEADER}@data\n{{0 1}}\n", "sparse"),
        (f"{HEADER}@data\n1,x\n2", "row 2 has too few"),
    ],
)
def test_a_file_that_is_not_arff_is_described(text, cause, tmp_path, monkeypatch):
    (tmp_path / "sonar.arff").write_text(text)
    monkeypatch.setenv("MDEP_DATA", str(tmp_path))
    with pytest.raises(OSError, match=rf"sonar\.arff.*{cause}"):
        paper_data("sonar")


@pytest.mark.parametrize("name", ["forest", "xgb booster"])
@pytest.mark.parametrize("call", [mdep.compare, mdep.select])
def test_a_model_in_the_place_of_predictions_is_sent_onwards(call, name):
    with pytest.raises(TypeError, match=r"mdep\.report") as caught:
        call(*case(name)[:3])
    assert len(str(caught.value)) < 300


def test_subset_takes_a_selection_and_its_weights():
    _, X, y, X_test, y_test = case("gb values")
    trees = [(str(n), DecisionTreeRegressor(max_depth=n)) for n in range(2, 9)]
    model = VotingRegressor(trees).fit(X, y)
    votes = mdep.member_predictions(model, X_test)
    for weighted in [False, True]:
        selection = mdep.select(votes, y_test, task="regression", weighted=weighted)
        small = mdep.subset(model, selection)
        np.testing.assert_allclose(small.predict(X_test), selection.predict(votes))
    with pytest.raises(ValueError, match="from 7 members, but model has 20"):
        mdep.subset(case("forest").model, selection)
    with pytest.raises(ValueError, match="gives each member a weight"):
        mdep.subset(model.estimators_, selection)
