"""The compiled parts of compression, against their plain forms and brute force."""

import itertools

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from mdep.trees import definitions as plain
from mdep.trees.cutting import Leaves, cut_to_fit, fit_values, pass_up
from mdep.trees.ensembles import LINKS, Ensemble
from mdep.trees.families import open_library
from mdep.trees.forests import read_tree, write_tree
from mdep.trees.growing import best_rung, weighted_sample
from mdep.trees.library import read_rows
from mdep.trees.losses import MeanLoss, SumLoss
from mdep.trees.nodes import make_nodes
from mdep.trees.questions import group_questions, make_ladders, take_survey
from mdep.trees.routing import Rows, node_sums, route
from tests.tree_models import case


def problem(seed, n_columns, most_leaves=30):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(200, 3)).astype(np.float32)
    X[generator.random(X.shape) < 0.1] = np.nan
    z = generator.normal(size=(200, n_columns)) + np.nan_to_num(X[:, :1])
    weights = generator.uniform(0.1, 2, 200)
    tree = DecisionTreeRegressor(max_leaf_nodes=most_leaves, random_state=0)
    tree.fit(X[:100], z[:100, 0], weights[:100])
    return tree, X, z, weights


def sums_for(nodes, X, z, weights):
    rows = Rows(np.ascontiguousarray(X.T), np.arange(3), np.zeros(0, np.uint32))
    table = np.column_stack([z * weights[:, None], weights]).astype(np.float32)
    return node_sums(nodes, route(nodes, rows), table)


@pytest.mark.parametrize("n_columns", [1, 2, 7])
@pytest.mark.parametrize("seed", range(5))
def test_the_compiled_cut_is_the_plain_one(seed, n_columns):
    tree, X, z, weights = problem(seed, n_columns)
    nodes = read_tree(tree).nodes
    holds = plain.rows_held(nodes, X)
    is_leaf = nodes["left"] < 0
    assert np.array_equal((holds & is_leaf[:, None]).argmax(axis=0), tree.apply(X))
    values = plain.node_means(nodes, holds * weights, z, 1.5)
    values = values.clip(0, 1) if n_columns == 1 else plain.onto_simplex(values)
    losses = plain.node_losses(holds * weights, z, values)
    sums, leaves = sums_for(nodes, X, z, weights), Leaves(1.5, 0.0, 1.0)
    np.testing.assert_allclose(fit_values(nodes, sums, leaves)[0], values, atol=1e-5)
    for most in [0, 1, 3, 10, 100]:
        cut = cut_to_fit(nodes, sums, leaves, most)
        cost, kept = plain.best_cut(nodes, losses, cut.price)
        assert cut.n_splits == len(kept) - 1 <= most
        assert cut.loss + weights @ np.sum(z**2, axis=1) == pytest.approx(
            cost - cut.price * cut.n_splits
        )


@pytest.mark.parametrize("seed", range(10))
def test_no_cut_costs_less(seed):
    tree, X, z, weights = problem(seed, 1, most_leaves=9)
    nodes = read_tree(tree).nodes
    sums = sums_for(nodes, X, z, weights)
    losses = fit_values(nodes, sums, Leaves(0.5, -np.inf, np.inf))[1]

    def cuts(index):
        yield [index]
        if nodes[index]["left"] >= 0:
            sides = (cuts(nodes[index][side]) for side in ["left", "right"])
            yield from (left + right for left, right in itertools.product(*sides))

    for price in [0.01, 1.0, 5.0]:
        least = min(losses[cut].sum() + price * (len(cut) - 1) for cut in cuts(0))
        assert pass_up(nodes, losses, price)[0][0] == pytest.approx(least)


@pytest.mark.parametrize("seed", range(5))
def test_the_cut_is_scikit_learns_cost_complexity_pruning(seed):
    tree, X, z, weights = problem(seed, 1)
    given, nodes = (X[:100], z[:100], weights[:100]), read_tree(tree).nodes
    cut = cut_to_fit(nodes, sums_for(nodes, *given), Leaves(0.0, -np.inf, np.inf), 9)
    theirs = tree.set_params(ccp_alpha=cut.price / weights[:100].sum()).fit(*given)
    ours = write_tree(tree, cut.tree, 3)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-6)
    np.testing.assert_allclose(
        ours.feature_importances_, theirs.feature_importances_, atol=1e-6
    )


def test_a_rewritten_tree_has_its_gini_figures():
    _, X, z, _ = problem(0, 3)
    tree = DecisionTreeClassifier(random_state=0).fit(X, z.argmax(axis=1))
    written = write_tree(tree, read_tree(tree), 3).tree_
    for name in ["impurity", "value", "n_node_samples", "max_depth"]:
        np.testing.assert_allclose(
            getattr(written, name), getattr(tree.tree_, name), atol=1e-12
        )


@pytest.mark.parametrize("seed", range(5))
def test_the_projection_is_the_nearest_point_of_the_simplex(seed):
    point = np.random.default_rng(seed).normal(size=5)
    found = minimize(
        lambda x: np.sum((x - point) ** 2),
        np.full(5, 0.2),
        bounds=[(0, 1)] * 5,
        constraints={"type": "eq", "fun": lambda x: x.sum() - 1},
        tol=1e-12,
    )
    np.testing.assert_allclose(plain.onto_simplex(point[None])[0], found.x, atol=1e-6)


@pytest.mark.parametrize("name", ["forest holes", "hgb", "xgb frame", "lgbm zeros"])
def test_a_rung_gives_the_answer_to_every_question_on_its_ladder(name):
    library = open_library(case(name).model)
    survey = take_survey(library.ensemble, np.random.default_rng(0))
    rows = read_rows(library, case(name).X_test, survey.features)
    ladders = make_ladders(group_questions(survey.asked, rows), rows)
    assert len(ladders.lengths) >= 6
    for questions, length, rungs in zip(*ladders[:3], strict=True):
        for number in range(length):
            stump = np.concatenate(
                [questions[number : number + 1], make_nodes([-1, -1])]
            )
            stump["left"][0], stump["right"][0] = 1, 2
            order, spans = route(stump, rows)
            assert np.array_equal(order[: spans[1, 1]], np.flatnonzero(rungs <= number))


@pytest.mark.parametrize(
    ("n_rows", "length"), [(400, 20), (400, 255), (9, 100), (30, 1)]
)
def test_the_best_rung_has_the_gain_that_it_claims(n_rows, length):
    generator = np.random.default_rng(0)
    for dice in range(0, 256, 15):
        rungs = generator.integers(length + 1, size=n_rows).astype(np.uint8)
        z, weights = generator.normal(size=n_rows), generator.uniform(0.5, 2, n_rows)

        def gain_of(number, rungs=rungs, z=z, weights=weights):
            sides = [side for side in (rungs <= number, rungs > number) if side.any()]
            kept = sum((weights @ (z * side)) ** 2 / (weights @ side) for side in sides)
            return kept - (weights @ z) ** 2 / weights.sum()

        pairs = np.column_stack([z * weights, weights]).astype(np.float32)
        tallies, held = np.empty((256, 2), np.float32), np.arange(n_rows)
        gain, number = best_rung(rungs, length, held, pairs, 1e-9, dice, tallies)
        assert 0 <= number < length
        assert gain == pytest.approx(gain_of(number), rel=1e-3, abs=1e-5)
        if length <= 20:
            assert gain == pytest.approx(max(map(gain_of, range(length))), rel=1e-3)


def test_a_weighted_sample_is_unbiased():
    generator = np.random.default_rng(0)
    table = generator.lognormal(size=(300, 2)).astype(np.float32)
    samples = [weighted_sample(table, 50, start) for start in np.arange(500) / 500]
    assert max(len(among) for among, _ in samples) <= 51
    mean = np.mean([scaled[among].sum(axis=0) for among, scaled in samples], axis=0)
    np.testing.assert_allclose(mean, table.sum(axis=0), rtol=0.02)


def test_a_mean_asks_for_the_plain_targets():
    generator = np.random.default_rng(0)
    targets, *outputs = generator.dirichlet(np.ones(3), (5, 20))
    loss = MeanLoss(Ensemble([[]], "simplex", np.zeros(3)), targets, np.ones(20), 4, 0)
    for each in outputs:
        loss.move(0, each - loss.stand_in())
    expected = plain.slot_targets(np.array(outputs), 1, targets)
    np.testing.assert_allclose(loss.table(0, outputs[1], 1)[:, :3], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("link", "n_outputs"), [("identity", 1), ("logit", 1), ("softmax", 3), ("log", 1)]
)
def test_a_sums_steps_lead_each_leaf_to_its_mean(link, n_outputs):
    generator = np.random.default_rng(0)
    groups = np.arange(40) % 2
    targets = generator.dirichlet([1, 2, 3], 40)[:, :n_outputs] ** (
        1 + 2 * groups[:, None]
    )
    targets /= targets.sum(axis=1, keepdims=True) if link == "softmax" else 1
    ensemble = Ensemble([[]] * n_outputs, link, np.full(n_outputs, 0.7), 0.3, power=1.5)
    loss, values = (
        SumLoss(ensemble, targets, np.ones(40), 1),
        np.zeros((n_outputs, 2, 1)),
    )
    for _, output in itertools.product(range(100), range(n_outputs)):
        own = values[output, groups]
        wanted, weights = loss.table(output, own, 1).T
        values[output, :, 0] = np.bincount(groups, wanted) / np.bincount(
            groups, weights
        )
        loss.move(output, values[output, groups] - own)
    leaves = np.hstack([loss.leaf_values(k, 0, each) for k, each in enumerate(values)])
    means = [targets[groups == group].mean(axis=0) for group in range(2)]
    np.testing.assert_allclose(LINKS[link](0.7 + 0.3 * leaves), means, atol=1e-4)
