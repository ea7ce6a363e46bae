# SPDX-License-Identifier: Apache-2.0
"""KMeans and Perceptron among scikit-learn's own tools."""

import copy
import pickle
from pathlib import Path

import gatemill as gm
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn import cluster
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

PICKLES = Path(__file__).parent / "pickles"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [gm.KMeans(), gm.Perceptron()], ids=repr)
def test_check_estimator(estimator):
    results = check_estimator(estimator, on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    # It shuffles the rows, and so changes a random start. scikit-learn's KMeans fails it too.
    failed.pop("check_sample_weight_equivalence_on_dense_data", None)
    assert not failed
    assert sum(result["status"] == "passed" for result in results) > 45
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize(
    "options", [{}, {"init": "random", "n_init": 3}, {"tol": 0, "max_iter": 4}]
)
def test_kmeans_follows_scikit_learn(options, device, blobs, rng):
    rows, weights = blobs[0], rng.uniform(size=1500) if "tol" in options else None
    ours = gm.KMeans(7, random_state=3, device=device, **options).fit(rows, sample_weight=weights)
    peer = cluster.KMeans(7, random_state=3, **options).fit(rows, sample_weight=weights)
    assert ours.report.iterations == ours.n_iter_ == peer.n_iter_
    assert ours.inertia_ == pytest.approx(peer.inertia_, rel=1e-6)
    np.testing.assert_allclose(ours.cluster_centers_, peer.cluster_centers_, atol=1e-5)
    assert np.array_equal(ours.labels_, peer.labels_)
    assert np.array_equal(ours.predict(rows[:100]), ours.labels_[:100])
    assert ours.report.rows == 100
    assert ours.report.device.startswith(device)
    np.testing.assert_allclose(ours.transform(rows), peer.transform(rows), atol=1e-5)
    assert ours.score(rows[:99]) == pytest.approx(peer.score(rows[:99]), rel=1e-6)


def test_weights_equal_repeated_rows_from_one_start(blobs, rng):
    rows, weights = blobs[0], rng.integers(4, size=1500)
    weighted = gm.KMeans(5, init=rows[:5], tol=0).fit(rows, sample_weight=weights)
    repeated = gm.KMeans(5, init=rows[:5], tol=0).fit(rows.repeat(weights, axis=0))
    np.testing.assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_)


def test_starts_are_those_of_scikit_learn(blobs):
    def start(rows, k, random_state):
        return rows[random_state.permutation(len(rows))[:k]]

    rows = blobs[0]
    ours, peer = (m.KMeans(6, init=start, random_state=1).fit(rows) for m in (gm, cluster))
    assert ours.inertia_ == pytest.approx(peer.inertia_)
    ours, peer = (m.kmeans_plusplus(rows, 6, random_state=1) for m in (gm, cluster))
    assert np.array_equal(ours[1], peer[1])


def test_predictions_follow_changed_centroids_and_devices():
    km = gm.KMeans.from_centroids([[0, 0], [5, 5]], device="cpu")
    row = np.array([[4.0, 4]])
    assert km.predict(row) == 1
    km.cluster_centers_[0] = 4
    assert km.predict(row) == 0
    km.set_params(device="emu").predict(row)
    assert km.report.device == "emu"


@pytest.mark.parametrize(
    "reach",
    [
        lambda km: km.cluster_centers_,
        lambda km: km.cluster_centers_[:, :],
        lambda km: np.asarray(memoryview(km.cluster_centers_)),
        lambda km: copy.copy(km).cluster_centers_,
    ],
)
@pytest.mark.parametrize("is_held", [False, True])
def test_no_edit_of_the_centroids_passes_unseen(reach, is_held):
    km = gm.KMeans.from_centroids([[0, 0], [5, 5]], device="cpu")
    held = reach(km) if is_held else None
    for place, label in [(0, 1), (4, 0), (9, 1)]:
        (held if is_held else reach(km))[0] = place
        assert [km.predict(np.array([[4.0, 4]])) for _ in range(4)] == [label] * 4


def test_assigned_centroids_may_be_a_view_of_the_users_array():
    km = gm.KMeans.from_centroids([[0, 0], [5, 5]], device="cpu")
    own = np.array([[4.0, 4, 0], [5, 5, 0]])
    km.cluster_centers_ = own[:, :2]
    for label in (0, 1):
        assert [km.predict(np.array([[4.0, 4]])) for _ in range(4)] == [label] * 4
        own[0] = 0


def test_a_failed_fit_leaves_no_stale_result(blobs):
    km = gm.KMeans(2).fit(blobs[0])
    with pytest.raises(ValueError, match="row 1, column 1 is NaN"):
        km.fit(np.full((5, 2), np.nan))
    with pytest.raises(NotFittedError):
        km.predict(np.zeros((1, 2)))


def test_too_few_distinct_rows_warn():
    with pytest.warns(ConvergenceWarning, match="distinct"):
        gm.KMeans(3).fit(np.ones((10, 2)))


@pytest.mark.parametrize(
    "estimator",
    [
        gm.KMeans(0),
        gm.KMeans(-1),
        gm.KMeans(2.5),
        gm.KMeans(max_iter=0),
        gm.KMeans(n_init="many"),
        gm.KMeans(tol=-1),
        gm.KMeans(init="best"),
        gm.KMeans(random_state=-1),
        gm.Perceptron(eta0=0),
        gm.Perceptron(batch_size=-2),
    ],
    ids=repr,
)
def test_bad_parameters_are_refused(estimator, blobs):
    with pytest.raises(gm.UsageError, match="must be"):
        estimator.fit(*blobs)


def test_grid_search_over_a_pipeline(device, blobs):
    rows, labels = pd.DataFrame(blobs[0][:300]).add_prefix("x"), blobs[1][:300]
    shared = gm.Device(device)
    pipeline = make_pipeline(
        StandardScaler(), gm.KMeans(random_state=0, device=shared), gm.Perceptron(device=shared)
    ).set_params(perceptron__max_iter=10)
    search = GridSearchCV(pipeline, {"kmeans__n_clusters": [1, 5]}, cv=2, error_score="raise")
    search.fit(rows, labels)
    assert search.best_params_ == {"kmeans__n_clusters": 5}
    assert search.best_score_ > 0.85
    assert clone(pipeline)[1].device._share() is shared._share()


def test_perceptron_learns_or_as_the_float64_recurrence_does(device):
    rows, labels = np.array([[0, 0], [0, 1], [1, 0], [1, 1.0]]), np.array([0, 1, 1, 1])
    inputs, weights = np.column_stack([rows, np.ones(4)]), np.zeros(3)
    for batch in [slice(0, 2), slice(2, 4)] * 200:
        out = 1 / (1 + np.exp(-inputs[batch] @ weights))
        weights -= 0.5 * inputs[batch].T @ ((out - labels[batch]) * out * (1 - out)) / 2
    published = {"batch_size": 2, "shuffle": False, "standardise": False, "device": device}
    clf = gm.Perceptron(max_iter=200, **published).fit(rows, labels)
    np.testing.assert_allclose([*clf.coef_[0], *clf.intercept_], weights, atol=0.02)
    expected = 1 / (1 + np.exp(-inputs @ weights))
    np.testing.assert_allclose(clf.predict_proba(rows)[:, 1], expected, atol=0.005)
    assert np.array_equal(clf.predict(rows), labels)


def test_partial_fit_carries_on_through_a_pickle(blobs):
    rows, labels = blobs
    whole = gm.Perceptron(max_iter=3, shuffle=False, batch_size=10).fit(rows, labels)
    stepwise = clone(whole)
    with pytest.raises(ValueError, match="classes must be passed"):
        stepwise.partial_fit(rows, labels)
    for _ in range(3):
        stepwise = pickle.loads(pickle.dumps(stepwise.partial_fit(rows, labels, range(5))))
    np.testing.assert_allclose(stepwise.coef_, whole.coef_, atol=1e-3)
    assert stepwise.n_iter_ == whole.n_iter_ == 3
    with pytest.raises(ValueError, match="none of"):
        stepwise.partial_fit(rows, labels + 1)


def test_perceptron_saves_what_onnx_runtime_opens(blobs, tmp_path):
    rows, labels = blobs[0] * 10 + 100, blobs[1] * 2
    clf = gm.Perceptron().fit(rows, labels)
    clf.save(tmp_path / "clf.onnx")
    peer = onnxruntime.InferenceSession(tmp_path / "clf.onnx")
    found, values = peer.run(None, {peer.get_inputs()[0].name: rows.astype(np.float32)})
    assert np.mean(found == clf.predict(rows)) >= 0.999
    np.testing.assert_allclose(1 / (1 + np.exp(-clf.decision_function(rows))), values, atol=1e-4)


def test_kmeans_plots(blobs):
    assert "<svg" in gm.KMeans(5).fit(blobs[0]).plot(blobs[0])._repr_svg_()


@pytest.mark.parametrize("path", sorted(PICKLES.glob("*.pickle")), ids=lambda path: path.name)
def test_pickles_of_earlier_releases_open(path):
    sample = pickle.loads(path.read_bytes())
    assert len(sample["models"]) == 4
    for model, expected in sample["models"]:
        assert np.array_equal(model.predict(sample["rows"]), expected)


def test_the_present_format_has_a_sample_and_a_newer_one_is_refused():
    state = gm.KMeans().__getstate__()
    assert (PICKLES / f"format{state['gatemill_format']}.pickle").exists()
    with pytest.raises(gm.InputError, match="upgrade"):
        gm.KMeans().__setstate__(state | {"gatemill_format": state["gatemill_format"] + 1})
