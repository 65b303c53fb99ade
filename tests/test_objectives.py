"""The compiled scorers against the plain formulas and scikit-learn's metrics."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn import metrics

from mdep.methods.problem import make_problem
from mdep.objectives import extensions, formulas
from mdep.objectives.scorer import Scorer
from mdep.objectives.scoring import ThreadedScorer, make_scorer
from mdep.support.bits import flips_of, pack, unpack
from mdep.support.examples import simulated_pool, simulated_probabilities
from mdep.votes.reading import make_votes


def random_masks(n_members, seed, count=12):
    generator = np.random.default_rng(seed)
    masks = generator.random((count, n_members)) < np.linspace(0, 1, count)[:, None]
    masks[np.arange(count), generator.integers(n_members, size=count)] = True
    return masks


def plain(votes, mask):
    errors = extensions.row_errors(extensions.vote_shares(votes, mask), votes.truth)
    ratio = extensions.weighted_ratio(
        extensions.subset_margins(votes, mask), votes.row_weights
    )
    return np.average(errors, weights=votes.row_weights), ratio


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
    expected = [formulas.objectives(predictions, y, mask) for mask in masks]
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
        for scoring, loss in expected.items():
            assert make_scorer(votes, scoring).score(pack(mask[None]))[
                0, 0
            ] == pytest.approx(loss)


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
        ratio = extensions.weighted_ratio(extensions.subset_margins(votes, mask), rows)
        for name in ["mean_squared_error", "mean_absolute_error"]:
            loss = getattr(metrics, name)(y, mean, sample_weight=rows)
            found = make_scorer(votes, f"neg_{name}").score(pack(mask[None]))[0]
            np.testing.assert_allclose(found, [loss, ratio], rtol=1e-5)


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


def test_out_of_bag_equals_its_definition():
    probabilities, y = simulated_probabilities(150, 6, 3)
    probabilities[:, :2] = probabilities[::-1, :1]  # two members that are truly poor
    generator = np.random.default_rng(0)
    unseen = generator.random((150, 6)) < 0.4
    weights = generator.integers(1, 4, 150)
    residuals = probabilities - np.eye(3)[y][:, None]
    difficulty = np.array(
        [
            np.sum(r[u].mean(axis=0) ** 2) if u.any() else 0
            for r, u in zip(residuals, unseen, strict=True)
        ]
    )
    difficulty -= np.average(difficulty, weights=weights * unseen.sum(axis=1) ** 2)

    def gram_on(allowed):
        gram = np.empty((6, 6))
        for t, u in np.ndindex(6, 6):
            rows = unseen[:, t] & unseen[:, u] & allowed
            products = (residuals[:, t] * residuals[:, u]).sum(axis=1) - difficulty / 2
            gram[t, u] = np.average(products[rows], weights=weights[rows])
        return gram

    is_even = np.arange(150) % 2 == 0
    off = ~np.eye(6, dtype=bool)
    correlation = np.corrcoef(gram_on(is_even)[off], gram_on(~is_even)[off])[0, 1]
    assert correlation > 0.1
    gram = gram_on(True)
    centre = np.where(off, gram[off].mean(), gram.diagonal().mean())
    gram = centre + 2 * correlation / (1 + correlation) * (gram - centre)
    problem = make_problem(
        make_votes(probabilities, y).weighted(weights), unseen=unseen
    )
    masks = random_masks(6, 0)
    expected = [mask @ gram @ mask / mask.sum() ** 2 for mask in masks]
    np.testing.assert_allclose(problem.evaluate(masks)[:, 0], expected)


@pytest.mark.parametrize("n_members", [1, 63, 64, 65, 300])
def test_packing_round_trips(n_members):
    masks = random_masks(n_members, 0)
    assert np.array_equal(unpack(pack(masks), n_members), masks)
