# SPDX-License-Identifier: Apache-2.0
"""Arrays, buffer kernels and raw streams, and the examples that `gatemill new` writes."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import gatemill as gm
import numpy as np
import pytest


@pytest.fixture(scope="module")
def folder(sim, tmp_path_factory):
    path = tmp_path_factory.mktemp("kernel") / "vadd"
    gm.new_kernel(path, style="buffers", lang="c")
    return path


@pytest.fixture
def card(folder):
    with gm.Device(f"sim?kernel={folder}") as device:
        yield device


@pytest.mark.parametrize("lang", ["c", pytest.param("verilog", marks=pytest.mark.rig)])
@pytest.mark.parametrize("style", ["stream", "buffers"])
def test_the_example_of_each_template_passes(style, lang, sim, gatemill, tmp_path):
    gatemill("new", tmp_path / "mine", "--style", style, "--lang", lang)
    words = ["make", "-C", tmp_path / "mine", "python", f"PYTHON={sys.executable}"]
    assert "PASSED" in subprocess.check_output(words, text=True)


def test_a_kernel_adds_what_was_synced(card, rng):
    kernel = card.kernel("vadd")
    assert card.kernel() is kernel is gm.Device(card.uri).kernel(kernel.unit)
    names = [argument["name"] for argument in kernel.signature]
    assert str(kernel.signature).startswith("vadd(")
    assert names[0] in card._repr_html_()
    a, b, out = (card.allocate((8, 16), "uint32") for _ in range(3))
    a[:], b[:] = rng.integers(1, 1000, (2, 8, 16))
    a.sync_to_device()
    b[2:4].sync_to_device()
    report = kernel.start(a, b, **dict(zip(names[2:], (out, np.int32(128)), strict=True))).wait()
    assert report.seconds > 0
    assert not out.any()
    out.sync_from_device()
    b[:2] = b[4:] = 0
    assert np.array_equal(out, a + b)
    assert a.bank in [bank["name"] for bank in card.banks]


@pytest.mark.parametrize("part", [np.s_[1:3], np.s_[:, 2], np.s_[::-2, 1::3], np.s_[2, 3, ...]])
def test_a_slice_syncs_its_elements_and_no_others(part, card):
    array, expected = card.allocate((5, 7), "int16"), np.zeros((5, 7))
    expected[part] = 9
    array[:] = 9
    array[part].T.sync_to_device()
    array.sync_from_device()
    assert np.array_equal(array, expected)
    array[:] = 1
    array[part].sync_from_device()
    assert np.array_equal(array, np.maximum(expected, 1))


def test_arrays_behave_as_numpy_and_outlive_their_device(folder):
    with gm.Device(f"sim?kernel={folder}") as device:
        array = device.allocate(6, [("x", "f4"), ("y", "u2")])["x"]
    del device
    array += 2
    array.sync_to_device()
    assert type(array * 2) is type(pickle.loads(pickle.dumps(array))) is np.ndarray
    assert type(array.sum()) is np.float32
    assert array.sum() == 12


def test_wrong_arguments_are_refused(card):
    kernel, array = card.kernel("vadd"), card.allocate(64)
    for arguments, message in [
        ((array, array, array), "4 arguments"),
        ((np.zeros(64, "u4"), array, array, 64), "Device.allocate"),
        ((array[16:], array, array, 16), "whole array"),
        ((array.copy(), array, array, 64), "a copy"),
        ((array, array, array, 2**70), "does not fit"),
        ((card.allocate(64, "f4"), array, array, 64), "float"),
    ]:
        with pytest.raises(gm.UsageError, match=message):
            kernel.call(*arguments)
    with pytest.raises(gm.GatemillError, match="vadd"):
        card.kernel("vsub")
    with pytest.raises(gm.UsageError, match="length"):
        card.allocate(-1)


def test_threads_share_one_kernel(card):
    def double(value):
        a, b, out = (card.allocate(32) for _ in range(3))
        for array in (a, b):
            array[:] = value
            array.sync_to_device()
        card.kernel("vadd").call(a, b, out, 32)
        out.sync_from_device()
        return int(out[31])

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(double, range(20))) == list(range(0, 40, 2))


def test_an_edited_kernel_is_not_served_by_the_old_handle(card, folder):
    assert gm.Device(card.uri)._share() is card._share()
    next(folder.rglob("vadd.c")).touch()
    assert gm.Device(card.uri)._share() is not card._share()


def test_the_engine_loops_a_stream_back(sim, rng):
    data = rng.normal(size=(100, 6))
    with gm.Device(sim) as device:
        stream = device.stream()
        assert np.array_equal(stream.transfer(data.T, dtype=data.dtype), data.T.ravel())
        stream.write(b"abc")
        stream.write(np.array([1, 2], "<u2"))
        assert bytes(stream.read(3)) == b"abc"
        assert stream.read(1, "<u2") == 1
        assert bytes(stream.read_some()) == b"\2\0"
        assert stream.info.bytes_written == data.nbytes + 7
    with pytest.raises(gm.UsageError, match="closed"):
        stream.flush()


def test_a_cell_that_is_run_again_gets_a_fresh_stream(sim, tmp_path):
    gm.new_kernel(tmp_path / "mine", lang="c")
    uri = f"sim:ac701?kernel={tmp_path / 'mine'}"
    first = gm.Device(uri).stream()
    second = gm.Device(uri).stream(timeout=0.02)
    with pytest.raises(gm.UsageError, match="closed"):
        first.flush()
    with pytest.raises(TimeoutError):
        second.read(1)
    second.reset()
    assert second.transfer(bytes(second.info.in_bytes)).size == second.info.out_bytes
