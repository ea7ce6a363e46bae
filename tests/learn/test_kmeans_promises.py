# SPDX-License-Identifier: Apache-2.0
"""K-means labels are exact and few rows are redone, on every device and through the command."""

import numpy as np
import pytest
from kmeans_cases import AWKWARD, CORPUS, assert_exact, blobs, read_corpus, require_device
from sklearn.cluster import KMeans


@pytest.fixture(params=["cpu", "emu", "sim"])
def device(request, build):
    require_device(build, request.param)
    return request.param


@pytest.fixture
def assign(run, device):
    def call(centroids, rows, *options, most_redone=0.02):
        result = run(centroids, rows, "-d", device, *options)
        assert_exact(result.outputs, rows, centroids)
        assert result.report["redone_rows"] <= most_redone * len(rows)
        assert ("warning" in result.summary) == (result.report["redone_rows"] > 0.02 * len(rows))
        return result

    return call


def fitted(rows, k):
    return KMeans(k, init="random", n_init=1, max_iter=5, random_state=0).fit(rows * 1.0)


@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_rows(kind, assign, rng):
    rows = AWKWARD[kind](rng, 2003)
    assign(fitted(rows, 9).cluster_centers_, rows)
    assign(rows[:9], rows)  # whole numbers then tie
    assign(rows[:9], rows[-1:], most_redone=1)


def test_points_near_4_million_get_the_labels_of_points_near_0(assign, rng):
    rows = (blobs(rng, 1001, 4) * 4).round().astype(np.float32) / 4
    near, far = (assign(rows[:6] + shift, rows + shift) for shift in np.float32([0, 4e6]))
    assert np.array_equal(near.outputs, far.outputs)


def test_repeated_centroids_go_to_the_lowest_index(assign, rng):
    rows = blobs(rng, 999, 3)
    assert assign(np.tile(rows[:4], (3, 1)), rows).outputs.max() == 3


@pytest.mark.parametrize("kind", ["census", "floats"])
def test_values_past_the_calibrated_range_are_redone(kind, assign, device, rng):
    calibration = AWKWARD[kind](rng, 1000)
    rows = calibration[:200].astype(float)
    rows[:, 1] += np.geomspace(0.01, 1e30, 200) * rng.choice([-1, 1], 200)
    result = assign(calibration[:5], rows, "--calibrate", calibration, most_redone=1)
    assert device == "cpu" or "column 2" in result.summary


@pytest.mark.parametrize("name", CORPUS)
@pytest.mark.parametrize("k", [2, 24])
def test_real_tables(name, k, corpus, assign, device):
    rows = read_corpus(corpus, name)
    centroids = fitted(rows, k).cluster_centers_
    assign(centroids, rows[:: rows.size // 100_000 + 1] if device == "sim" else rows)
