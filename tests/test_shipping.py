"""A pruned forest works wherever an unpruned one does."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import shap
import skops.io
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier

import mdep

X, Y = load_wine(return_X_y=True)
X = X.astype(np.float32)


@pytest.fixture(scope="module")
def small():
    forest = RandomForestClassifier(max_depth=3, random_state=0).fit(X[::2], Y[::2])
    return mdep.prune(forest, X[::2], Y[::2], oob=True, max_size=7, random_state=0)


def test_onnx(small):
    onnxruntime = pytest.importorskip("onnxruntime")
    from skl2onnx import to_onnx

    graph = to_onnx(small, X[:1], options={"zipmap": False}).SerializeToString()
    runner = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    labels, probabilities = runner.run(None, {"X": X})
    assert np.array_equal(labels, small.predict(X))
    np.testing.assert_allclose(probabilities, small.predict_proba(X), atol=1e-6)


def test_skops(small):
    stored = skops.io.dumps(small)
    foreign = skops.io.get_untrusted_types(data=stored)
    assert all(name.startswith("sklearn.") for name in foreign)
    assert np.array_equal(
        skops.io.loads(stored, trusted=foreign).predict_proba(X), small.predict_proba(X)
    )


def test_a_process_without_mdep(small):
    script = (
        "import pickle, sys; sys.modules['mdep'] = sys.modules['numba'] = None;"
        "model, X = pickle.load(sys.stdin.buffer);"
        "pickle.dump(model.predict_proba(X), sys.stdout.buffer)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script], input=pickle.dumps((small, X))
    )
    assert np.array_equal(pickle.loads(output), small.predict_proba(X))


def test_shap_values_add_up(small):
    explainer = shap.TreeExplainer(small)
    totals = explainer.shap_values(X).sum(axis=1) + explainer.expected_value
    np.testing.assert_allclose(totals, small.predict_proba(X), atol=1e-6)
