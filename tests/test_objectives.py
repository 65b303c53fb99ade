"""The compiled scorers against the plain formulas and scikit-learn's metrics."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn import metrics

from mdep.kernels import scoring
from mdep.kernels.scorer import Scorer
from mdep.kernels.scoring import ThreadedScorer
from mdep.methods.problem import make_problem
from mdep.metrics.scoring import error_and_ratio, find_metric
from mdep.objectives import margins
from mdep.objectives.out_of_bag import estimate_pairs, quadratic_error
from mdep.support.bits import flips_of, pack, unpack
from mdep.support.examples import simulated_pool, simulated_probabilities
from mdep.votes.reading import make_votes


def random_masks(n_members, seed, count=12):
    generator = np.random.default_rng(seed)
    masks = generator.random((count, n_members)) < np.linspace(0, 1, count)[:, None]
    masks[np.arange(count), generator.integers(n_members, size=count)] = True
    return masks


def make_scorer(votes, name=None):
    return scoring.make_scorer(votes, find_metric(name, votes))


def plain(votes, mask, name=None):
    return error_and_ratio(votes, find_metric(name, votes), mask)


@pytest.mark.parametrize("n_members", [1, 2, 7, 63, 64, 65, 127, 128, 300])
@pytest.mark.parametrize("n_rows", [1, 2, 63, 512, 513, 1300])
def test_two_classes_equal_the_papers_formulas(n_members, n_rows):
    generator = np.random.default_rng([n_members, n_rows])
    y = generator.choice([-1, 1], n_rows)
    is_right = generator.random((n_rows, n_members)) < generator.uniform(
        0.3, 1.2, (n_rows, 1)
    )
    predictions = np.where(is_right, 1, -1) * y[:, None]
    masks = random_masks(n_members, 0)
    expected = [margins.objectives(predictions, y, mask) for mask in masks]
    for given in [predictions, np.eye(2)[(predictions + 1) // 2]]:
        problem = make_problem(make_votes(given, y, classes=[-1, 1]))
        np.testing.assert_allclose(
            problem.evaluate(masks), expected, rtol=1e-9, atol=1e-9
        )


@pytest.mark.parametrize("n_members", [3, 64, 130])
@pytest.mark.parametrize("n_classes", [2, 3, 9])
@pytest.mark.parametrize("kind", ["labels", "soft", "mixed"])
@pytest.mark.parametrize("weighted", ["", "rows", "members"])
def test_extensions_equal_their_plain_forms(n_members, n_classes, kind, weighted):
    given, y = simulated_probabilities(400, n_members, n_classes, seed=n_members)
    if kind == "labels":
        given = given.argmax(axis=2)
    elif kind == "mixed":
        given[50:] = np.eye(n_classes)[given[50:].argmax(axis=2)]
    generator = np.random.default_rng(1)
    votes = make_votes(given, y).weighted(
        generator.random(400) if weighted == "rows" else None,
        generator.integers(1, 4, n_members) if weighted == "members" else None,
    )
    masks = random_masks(n_members, 2)
    expected = [plain(votes, mask) for mask in masks]
    np.testing.assert_allclose(
        make_scorer(votes).score(pack(masks)), expected, rtol=1e-5
    )


@pytest.mark.parametrize(
    "given", [simulated_pool(9000, 600), simulated_pool(3000, 500, 4)]
)
def test_votes_that_span_several_blocks(given):
    votes = make_votes(*given)
    assert len(list(votes.blocks())) > 1
    masks = random_masks(votes.n_members, 0, count=4)
    expected = [plain(votes, mask) for mask in masks]
    scorer = make_scorer(votes)
    np.testing.assert_allclose(scorer.score(pack(masks)), expected)
    with ThreadPoolExecutor(2) as helpers:
        threaded = ThreadedScorer(scorer, helpers, 3).score(pack(masks))
    assert np.array_equal(threaded, scorer.score(pack(masks)))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_whole_and_fractional_rows_mix_across_blocks_and_in_flips(n_classes):
    given, y = simulated_probabilities(3000, 900, n_classes)
    is_whole = np.arange(3000) % 7 > 0
    given[is_whole] = np.eye(n_classes)[given[is_whole].argmax(axis=2)]
    votes = make_votes(given, y)
    assert len(list(votes.blocks())) > 1
    scorer, masks = make_scorer(votes), random_masks(900, 0, count=4)
    expected = [plain(votes, mask) for mask in masks]
    np.testing.assert_allclose(scorer.score(pack(masks)), expected, rtol=1e-5)
    members = np.arange(0, 900, 30)
    for subset in pack(np.arange(900) < np.array([[32], [33]])):
        afresh = scorer.score(flips_of(subset, members))[:, 0]
        np.testing.assert_allclose(scorer.flip_errors(subset, members), afresh)


@pytest.mark.parametrize("n_members", [127, 128, 512, 4095, 4096, 32_767])
def test_squared_leads_do_not_overflow(n_members):
    """Each row's lead is all but the largest that its type of number can hold."""
    y = np.arange(1100) % 3
    predictions = np.repeat(y[:, None], n_members, axis=1).astype(np.int8)
    predictions[::2, :2] = 0
    predictions[:, 2] = (y + 1) % 3
    votes, mask = make_votes(predictions, y), np.ones(n_members, bool)
    found = make_scorer(votes).score(pack(mask[None]))[0]
    np.testing.assert_allclose(found, plain(votes, mask), rtol=1e-4)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_scorings_are_scikit_learns(n_classes):
    probabilities, y = simulated_probabilities(200, 9, n_classes)
    weights = np.arange(200) % 4
    masks = random_masks(9, 0, count=4)
    votes = make_votes(probabilities, y).weighted(weights)
    for mask in masks:
        mean = probabilities[:, mask].mean(axis=1)
        chance = mean[:, 1] if n_classes == 2 else mean
        options = {"sample_weight": weights}
        squares = ((mean - np.eye(n_classes)[y]) ** 2).sum(axis=1)
        expected = {
            "accuracy": 1 - metrics.accuracy_score(y, mean.argmax(1), **options),
            "balanced_accuracy": 1
            - metrics.balanced_accuracy_score(y, mean.argmax(1), **options),
            "neg_log_loss": metrics.log_loss(y, mean, **options),
            "neg_brier_score": metrics.brier_score_loss(y, chance, **options)
            if n_classes == 2
            else np.average(squares, weights=weights),
            "roc_auc": 1
            - metrics.roc_auc_score(y, chance, multi_class="ovr", **options),
        }
        for name, loss in expected.items():
            found = make_scorer(votes, name).score(pack(mask[None]))[0]
            assert found[0] == pytest.approx(loss)
            assert plain(votes, mask, name) == pytest.approx(found, rel=1e-5)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_regression_equals_its_plain_form(offset):
    generator = np.random.default_rng(0)
    y = 3 * generator.normal(size=300) + offset
    predictions = y[:, None] + generator.normal(size=(300, 65))
    rows = generator.integers(3, size=300)
    members = generator.uniform(0.5, 2, 65)
    votes = make_votes(predictions, y, "regression").weighted(rows, members)
    for mask in random_masks(65, 0):
        mean = np.average(predictions[:, mask], axis=1, weights=members[mask])
        for name in ["mean_squared_error", "mean_absolute_error"]:
            loss = getattr(metrics, name)(y, mean, sample_weight=rows)
            found = make_scorer(votes, f"neg_{name}").score(pack(mask[None]))[0]
            np.testing.assert_allclose(
                found, plain(votes, mask, f"neg_{name}"), rtol=1e-5
            )
            assert found[0] == pytest.approx(loss, rel=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("simulate", [simulated_pool, simulated_probabilities])
def test_flips_and_descents_equal_scoring_afresh(n_classes, simulate):
    scorer = make_scorer(make_votes(*simulate(700, 70, n_classes)))
    members = np.arange(70)
    sizes = [0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 33, 64, 70]
    for subset in pack(members < np.array(sizes)[:, None]):
        expected = scorer.score(flips_of(subset, members))[:, 0]
        np.testing.assert_allclose(scorer.flip_errors(subset, members), expected)
    fast = scorer.descend(subset, members)
    slow = Scorer.descend(scorer, subset, members)
    np.testing.assert_allclose(fast, slow)


@pytest.mark.parametrize("n_members", [300, 70_000])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_vote_sums_do_not_overflow(n_members, n_classes):
    y = np.array([0, 1, n_classes - 1, 1])
    predictions = np.repeat([[0], [1], [n_classes - 1], [0]], n_members, axis=1)
    values = make_problem(make_votes(predictions, y)).evaluate(
        np.ones((1, n_members), bool)
    )
    np.testing.assert_allclose(values, [[0.25, 2, n_members]])


@pytest.mark.parametrize("is_even", [True, False])
def test_out_of_bag_equals_its_plain_form(is_even):
    probabilities, y = simulated_probabilities(150, 6, 3)
    probabilities[:, :2] = probabilities[::-1, :1]  # two members that are truly poor
    generator = np.random.default_rng(0)
    chances = np.full(150, 0.4) if is_even else generator.uniform(0.02, 0.8, 150)
    unseen = generator.random((150, 6)) < chances[:, None]
    weights = generator.integers(1, 4, 150)
    chances = np.ones(150) if is_even else chances
    pairs = estimate_pairs(probabilities - np.eye(3)[y, None], unseen, weights, chances)
    assert np.ptp(pairs.diagonal()) > 0.1  # not all of it has been shrunk away
    votes, masks = make_votes(probabilities, y).weighted(weights), random_masks(6, 0)
    problem = make_problem(votes, unseen=unseen, chances=None if is_even else chances)
    expected = [quadratic_error(pairs, mask) for mask in masks]
    np.testing.assert_allclose(problem.evaluate(masks)[:, 0], expected)


def test_with_every_row_out_of_bag_the_estimate_is_the_brier_score():
    probabilities, y = simulated_probabilities(500, 20)
    problem = make_problem(
        make_votes(probabilities, y), unseen=np.ones((500, 20), bool)
    )
    brier = metrics.brier_score_loss(y, probabilities.mean(axis=1)[:, 1])
    assert problem.evaluate(np.ones((1, 20), bool))[0, 0] == pytest.approx(brier)


@pytest.mark.parametrize("n_members", [1, 63, 64, 65, 300])
def test_packing_round_trips(n_members):
    masks = random_masks(n_members, 0)
    assert np.array_equal(unpack(pack(masks), n_members), masks)
