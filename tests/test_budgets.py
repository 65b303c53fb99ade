"""Caps on members, on depth, and on any cost of the finished model."""

import pickle
import re

import numpy as np
import pytest

import mdep
from mdep.formats.families import open_format
from mdep.support.wrappers import last_step
from tests.tree_models import QUICKLY, case, outputs, tree_sizes

pytestmark = [
    pytest.mark.usefixtures("quick_fits"),
    pytest.mark.filterwarnings("ignore:The result seems much worse"),
    pytest.mark.filterwarnings("ignore:The model's first"),
]
FAMILIES = [
    "forest",
    "pipeline",
    "gb three",
    "hgb",
    "xgb stopped",
    "xgb forest",
    "lgbm frame",
]


def depth_of(model):
    """Count the levels by the library's own word."""
    model = last_step(model)
    if hasattr(model, "estimators_"):
        members = model.estimators_
        return max(each.get_depth() for each in getattr(members, "flat", members))
    if hasattr(model, "_predictors"):
        return max(each.get_max_depth() for own in model._predictors for each in own)
    if hasattr(model, "booster_"):
        return model.booster_.trees_to_dataframe()["node_depth"].max() - 1
    return max(
        line.count("\t") for line in "".join(model.get_booster().get_dump()).split("\n")
    )


def nodes(model):
    return sum(tree_sizes(model))


@pytest.mark.parametrize("name", FAMILIES)
def test_every_cap_holds_and_replaces_the_default(name):
    model, X, y, *held = case(name)
    per_member = len(open_format(last_step(model)).ensemble.trees)
    for caps in [
        {"max_size": 3},
        {"max_depth": 3},
        {"max_size": 4, "max_depth": 2, "validation": held},
        {"max_size": 2, "max_depth": 1, "max_nodes": 12, "max_bytes": 10**6},
    ]:
        small = mdep.compress(model, X, y, **caps, **QUICKLY)
        assert len(tree_sizes(small)) <= per_member * caps.get("max_size", 20)
        assert depth_of(small) <= caps.get("max_depth", depth_of(model))
        assert nodes(small) <= caps.get("max_nodes", nodes(model))
        if len(caps) == 1 and "max_size" in caps:
            assert len(tree_sizes(small)) == 3 * per_member
    assert nodes(mdep.compress(model, X, y, max_size=18, **QUICKLY)) > nodes(model) / 8


@pytest.mark.parametrize("name", ["forest", "lgbm"])
def test_ample_caps_change_nothing(name):
    model, X, y, X_test, _ = case(name)
    caps = {"max_size": 20, "max_depth": depth_of(model), "max_cost": nodes(model)}
    whole = mdep.compress(model, X, y, costs=nodes, **caps, **QUICKLY)
    assert np.array_equal(outputs(whole, X_test), outputs(model, X_test))


def test_caps_hold_under_a_tolerance_and_a_certificate():
    model, X, y, *held = case("forest")
    for goal in [{"tolerance": 0.1}, {"max_disagreement": 0.15}]:
        small = mdep.compress(
            model, X, y, validation=held, max_size=3, max_depth=4, **goal, **QUICKLY
        )
        assert len(small) <= 3 and depth_of(small) <= 4


COSTS = {
    "linear": lambda model: 500 + 3 * nodes(model),
    "root": lambda model: nodes(model) ** 0.5,
    "square": lambda model: float(nodes(model)) ** 2,
    "pages": lambda model: -(-len(pickle.dumps(model)) // 1024),
    "walked": lambda model: np.log2(tree_sizes(model)).sum(),
}


@pytest.mark.parametrize("name", ["forest values", "lgbm"])
@pytest.mark.parametrize("kind", COSTS)
def test_any_cost_is_met_in_a_few_calls_and_the_budget_is_used(name, kind):
    (model, X, y, *_), cost, calls = case(name), COSTS[kind], []

    def counted(each):
        calls.append(type(each))
        return cost(each)

    with pytest.raises(ValueError, match="max_cost=0 cannot be met") as caught:
        mdep.compress(model, X, y, costs=cost, max_cost=0, **QUICKLY)
    least = float(re.search(r"the least is ([\d.]+),", str(caught.value))[1])
    assert (
        cost(mdep.compress(model, X, y, costs=cost, max_cost=least, **QUICKLY)) <= least
    )
    cap = least + (cost(model) - least) / 4
    small = mdep.compress(model, X, y, costs=counted, max_cost=cap, **QUICKLY)
    assert 0.85 * cap <= cost(small) <= cap
    assert len(calls) <= 10 and set(calls) == {type(model)}


@pytest.mark.parametrize("seed", range(6))
def test_a_noisy_cost_is_coped_with(seed):
    """Readings vary by a tenth, and one in ten is interrupted."""
    (model, X, y, *_), generator, calls = case("lgbm"), np.random.default_rng(seed), []

    def timing(each):
        calls.append(generator.normal(1, 0.1) * (4 if generator.random() < 0.1 else 1))
        return (100 + nodes(each)) * calls[-1]

    small = mdep.compress(model, X, y, costs=timing, max_cost=400, **QUICKLY)
    assert 0.7 * 400 < 100 + nodes(small) < 1.2 * 400 and len(calls) <= 28


def test_two_costs_hold_together():
    model, X, y, *_ = case("forest")
    for cap, n_bytes in [(100, 50_000), (2000, 20_000)]:
        small = mdep.compress(
            model, X, y, costs=nodes, max_cost=cap, max_bytes=n_bytes, **QUICKLY
        )
        assert 0.8 < max(nodes(small) / cap, len(pickle.dumps(small)) / n_bytes) <= 1


def test_bad_caps_are_refused():
    model, X, *_ = case("forest")
    for options, cause in [
        ({"max_size": 0}, "max_size must be at least 1"),
        ({"max_depth": 0}, "max_depth must be at least 1"),
        ({"max_depth": 2.5}, "max_depth must be a whole number"),
        ({"max_size": [1, 2]}, "max_size must be a whole number"),
        ({"costs": nodes}, "go together"),
        ({"max_cost": 5}, "go together"),
        ({"costs": "nodes", "max_cost": 5}, "costs must be a function"),
        ({"costs": nodes, "max_cost": -1}, "max_cost must be at least 0"),
        ({"costs": nodes, "max_cost": np.nan}, "max_cost"),
        ({"costs": lambda _: None, "max_cost": 5}, "must return a finite number"),
        ({"costs": lambda _: np.nan, "max_cost": 5}, "must return a finite number"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            mdep.compress(model, X, **options, **QUICKLY)


def test_a_path_sweeps_any_cap(close_figures):
    model, X, y, *held = case("lgbm values")

    def path(**caps):
        return mdep.compression_path(model, X, y, validation=held, **caps, **QUICKLY)

    by_size = path(max_size=np.array([8, 1, 3]), max_depth=3)
    assert by_size.front["members"].tolist() == [1, 3, 8]
    assert (
        by_size.front["depth"].tolist()
        == [3, 3, 3]
        == [depth_of(by_size.model(row)) for row in range(3)]
    )
    assert by_size.plot().get_xlabel() == "members"
    assert by_size.plot(x="predict_seconds").lines[1].get_xdata().min() > 0
    assert path(max_depth=range(1, 3)).front["depth"].tolist() == [1, 2]
    by_cost = path(costs=nodes, max_cost=[30, 100]).front
    assert by_cost["cost"].equals(by_cost["nodes"]) and np.all(
        by_cost["cost"] <= [30, 100]
    )
    measured = path(costs=nodes, max_nodes=50).front
    assert measured["cost"].equals(measured["nodes"]) and len(measured) > 2
    assert measured["nodes"].max() <= 50
    with pytest.raises(ValueError, match="max_size lists no values"):
        path(max_size=[])
