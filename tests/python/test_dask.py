# SPDX-License-Identifier: Apache-2.0
"""Dask arrays against the single-process result."""

import os
import pickle
import signal

import dask.array as da
import gatemill as gm
import numpy as np
import pytest
from distributed import Client, LocalCluster
from gatemill import _dask


def assert_same_fit(found, expected):
    assert found.n_iter_ == expected.n_iter_
    assert found.inertia_ == pytest.approx(expected.inertia_, rel=1e-7)
    np.testing.assert_allclose(found.cluster_centers_, expected.cluster_centers_, atol=1e-6)
    assert np.array_equal(np.asarray(found.labels_), expected.labels_)


def test_a_worker_is_killed_in_the_middle_of_a_fit(blobs, monkeypatch):
    rows = blobs[0]
    expected = gm.KMeans(8, random_state=0, device="emu").fit(rows)
    assert expected.n_iter_ > 3
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        Client(cluster) as client,
    ):
        combine, iterations, killed = _dask.combine, [], []

        def combine_and_kill(*arguments):
            iterations.append(None)
            if len(iterations) == 2:
                held = {worker: len(keys) for worker, keys in client.has_what().items()}
                killed.append(client.run(os.getpid)[max(held, key=held.get)])
                os.kill(killed[0], signal.SIGKILL)
            return combine(*arguments)

        monkeypatch.setattr(_dask, "combine", combine_and_kill)
        array = da.from_array(rows, chunks=(250, 3))
        found = gm.KMeans(8, random_state=0, device="emu").fit(array)
        assert killed[0] not in client.run(os.getpid).values()
        assert_same_fit(found, expected)
        assert found.report.rows == len(rows) * found.n_iter_
        assert np.array_equal(found.predict(array).compute(), expected.labels_)
        saved = pickle.dumps(found)
    assert np.array_equal(pickle.loads(saved).labels_, expected.labels_)


def test_uneven_partitions_and_weights(device, blobs, rng):
    rows, weights = blobs[0], rng.uniform(size=1500)
    array = da.from_array(rows, chunks=((700, 0, 3, 797), 6))
    expected = gm.KMeans(5, random_state=1, device=device).fit(rows, sample_weight=weights)
    found = gm.KMeans(5, random_state=1, device=device).fit(array, sample_weight=weights)
    assert_same_fit(found, expected)
    assert found.score(array) == pytest.approx(expected.score(rows))
    np.testing.assert_allclose(found.transform(array), expected.transform(rows), atol=1e-5)


def test_a_large_array_starts_from_a_sample_of_every_partition(blobs, monkeypatch):
    monkeypatch.setattr(_dask, "_SAMPLE_VALUES", 600)
    rows = blobs[0][np.argsort(blobs[1])]
    array = da.from_array(rows, chunks=300)
    found = gm.KMeans(5, n_init=3, random_state=0).fit(array[array[:, 0] < np.inf])
    assert found.inertia_ == pytest.approx(gm.KMeans(5, n_init=3).fit(rows).inertia_, rel=1e-3)


def test_only_the_workers_open_the_device(blobs):
    km = gm.KMeans.from_centroids(blobs[0][:3], device="absent")
    lazy = km.predict(da.from_array(blobs[0]))
    with pytest.raises(gm.UsageError, match="absent"):
        lazy.compute()


def test_perceptron_and_models(blobs):
    rows, labels = blobs[0], np.array(list("abcde"))[blobs[1]]
    array = da.from_array(rows, chunks=500)
    options = {"max_iter": 3, "batch_size": 10, "shuffle": False}
    expected, found = (gm.Perceptron(**options).fit(X, labels) for X in (rows, array))
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=2e-3)
    net = gm.load(found)
    for method in (found.predict, net.predict):
        assert np.array_equal(method(array).compute(), method(rows))
    for method in (found.predict_proba, found.decision_function, net):
        assert method(array).shape == (1500, 5)
        np.testing.assert_allclose(method(array).compute(), method(rows), atol=1e-5)
