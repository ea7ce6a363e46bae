# SPDX-License-Identifier: Apache-2.0
"""Shared handles, threads, fork and Ctrl-C."""

import multiprocessing
import os
import signal
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gatemill as gm
import numpy as np
import pytest

FASHION = Path(__file__).parents[2] / "examples/fashion/fashion.onnx"


def test_one_handle_serves_a_uri_until_its_last_user_goes(sim, monkeypatch):
    monkeypatch.setenv("GATEMILL_DEVICE", "sim:de10-nano")
    with gm.Device("sim:de10-nano") as device:
        handle = weakref.ref(device._share())
        net = gm.load([[0], [5]])
        assert gm.Device()._share() is handle() is net._device
    with pytest.raises(gm.UsageError, match="closed"):
        device.stream()
    assert net([4, 1]).tolist() == [1, 0]
    del net
    assert handle() is None
    short, full = gm.Device("sim"), gm.Device("sim:alveo-u55c")
    assert short._share() is full._share()


def test_threads_share_one_model_and_one_estimator(device, blobs):
    rows = blobs[0]
    km = gm.KMeans(5, device=device).fit(rows)
    net = gm.load(km, device=device)

    def work(first):
        part = slice(first, first + 100)
        return all(np.array_equal(m.predict(rows[part]), km.labels_[part]) for m in (km, net))

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(0, 1400, 25)))


def test_other_threads_run_during_a_call(sim, rng):
    net, rows = gm.load(FASHION, device=sim), rng.integers(256, size=(300, 784))
    with ThreadPoolExecutor(1) as pool:
        call, turns = pool.submit(net, rows), 0
        while not call.done():
            time.sleep(0.001)
            turns += 1
    assert call.result().shape == (300, 10)
    assert turns > 20


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_a_call_uses_the_same_objects(device, blobs):
    rows = np.tile(blobs[0], (1 if device == "sim" else 40, 1))
    km = gm.KMeans(5, random_state=0, device=gm.Device(device)).fit(rows)
    stop = threading.Event()

    def keep_busy():
        while not stop.is_set():
            assert np.array_equal(km.predict(rows), km.labels_)

    def child():
        labels = km.labels_
        assert np.array_equal(km.predict(rows), labels)
        assert np.array_equal(km.fit(rows).labels_, labels)

    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy)
        try:
            for _ in range(3):
                process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
                process.start()
                process.join(120)
                process.kill()
                assert process.exitcode == 0
        finally:
            stop.set()
    busy.result()


def assert_stops(call):
    """The call would take minutes. Ctrl-C must end it, and the work behind it."""

    def interrupt():
        while not any(thread.name == "gatemill" for thread in threading.enumerate()):
            time.sleep(0.01)
        time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        call()
    signal.signal(signal.SIGINT, before)
    for thread in threading.enumerate():
        if thread.name == "gatemill":
            thread.join(60)
            assert not thread.is_alive()


def test_ctrl_c_stops_a_run(rng):
    centroids = rng.normal(size=(65_536, 8))
    net = gm.load(centroids)
    assert_stops(lambda: net(np.zeros((100_000_000, 8), np.uint8)))
    assert net(centroids[:9]).tolist() == list(range(9))


def test_ctrl_c_stops_a_run_on_the_simulator(sim, rng):
    centroids = rng.normal(size=(8, 8))
    net = gm.load(centroids, calibrate=3 * rng.normal(size=(1000, 8)), device=sim)
    assert_stops(lambda: net(np.zeros((100_000_000, 8), np.uint8)))
    assert net(centroids).tolist() == list(range(8))


def test_ctrl_c_stops_a_fit(device, blobs):
    rows, labels = blobs
    km = gm.KMeans(5, n_init=10**8, device=device)
    assert_stops(lambda: km.fit(rows))
    assert km.set_params(n_init=1).fit(rows).report.converged
    clf = gm.Perceptron(max_iter=10**6, device=device)
    assert_stops(lambda: clf.fit(rows, labels))
    assert clf.set_params(max_iter=2).fit(rows, labels).score(rows, labels) > 0.8
