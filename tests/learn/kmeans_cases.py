# SPDX-License-Identifier: Apache-2.0
"""Rows for the K-means tests, and the float64 reference."""

import functools
import gzip

import numpy as np
import pytest

BOARDS = ["sim:alveo-u55c", "sim:alveo-u50", "sim:ac701", "sim:de10-nano"]
CENSUS_LOW, CENSUS_HIGH = [0, 0, 1, 0, 0, 0, 0, 0], [8, 12, 13, 5, 5, 10, 6, 3]


def blobs(rng, count, columns):
    centres = 3 * rng.normal(size=(9, columns))
    return centres[rng.integers(9, size=count)] + rng.normal(size=(count, columns))


AWKWARD = {
    "census": lambda rng, n: rng.integers(CENSUS_LOW, CENSUS_HIGH, (n, 8), np.uint8),
    "floats": lambda rng, n: blobs(rng, n, 5).astype(np.float32),
    "near_4_million": lambda rng, n: (4e6 + 3 * blobs(rng, n, 3)).astype(np.float32),
    "above_32767": lambda rng, n: rng.integers(0, 2**16, (n, 3), np.uint16),
    "negative": lambda rng, n: rng.integers(-128, 100, (n, 11), np.int8),
    "wide_integers": lambda rng, n: rng.integers(-(10**8), 10**8, (n, 2)),
    "wild_scales": lambda rng, n: blobs(rng, n, 4) * [1e-9, 1, 30, 1e-3] + [0, 736_787, 0, 1],
}

CORPUS = {
    "spambase.csv": range(57),
    "higgs_7000.tsv": range(1, 29),
    "covertype_15120.csv": range(1, 55),
    "census1990_head.csv": range(1, 9),
    "t10k-images-idx3-ubyte.gz": None,
}


@functools.cache
def read_corpus(corpus, name):
    path = corpus / "data" / name
    if CORPUS[name] is None:
        pixels = np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=16)
        return pixels.reshape(-1, 784)[:2000]
    separator = "\t" if name.endswith("tsv") else ","
    return np.loadtxt(path, delimiter=separator, skiprows=1, usecols=CORPUS[name])


def require_device(build, device):
    if device.startswith("sim") and not any(build.glob("libgatemill-sim-*.so")):
        pytest.skip("this build has no simulator")


def assert_exact(labels, rows, centroids):
    """The least sum of squared differences, added up from the first column; the lowest on a tie."""
    squares = np.zeros((len(rows), len(centroids)))
    for values, column in zip(rows.T.astype(float), centroids.T.astype(float), strict=True):
        squares += np.square(values[:, None] - column)
    assert np.array_equal(labels, squares.argmin(axis=1))
