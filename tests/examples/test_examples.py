# SPDX-License-Identifier: Apache-2.0
"""The example programs, on the shipped models and the Fashion-MNIST test images."""

import gzip
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from sklearn.metrics import pairwise_distances_argmin

MODELS = Path(__file__).parents[2] / "examples" / "fashion"
DATA = Path("/usr/share/datasets/fashion-mnist")
IMAGES = DATA / "t10k-images-idx3-ubyte.gz"


def read_idx(path, header_bytes):
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header_bytes)


@pytest.fixture(scope="module")
def pixels():
    return read_idx(IMAGES, 16).reshape(-1, 784).astype(np.float32)


@pytest.fixture(scope="module")
def network_labels(pixels):
    session = onnxruntime.InferenceSession(MODELS / "fashion.onnx")
    return session.run(None, {session.get_inputs()[0].name: pixels})[-1].argmax(axis=1)


@pytest.fixture
def example(build):
    def call(name, *arguments):
        program = build / "examples" / name
        return subprocess.run([program, *arguments], capture_output=True, text=True, check=False)

    return call


def test_classify_prints_the_labels_of_onnx_runtime(example, network_labels):
    process = example("classify", MODELS / "fashion.onnx", IMAGES, "cpu")
    assert process.returncode == 0, process.stderr
    assert np.mean(np.array(process.stdout.split(), int) == network_labels) >= 0.999


def test_classify_passes_on_the_message_of_a_failure(example, tmp_path):
    process = example("classify", MODELS / "fashion.onnx", tmp_path / "absent.csv", "cpu")
    assert (process.returncode, process.stdout) == (1, "")
    assert "absent.csv" in process.stderr


def test_demo_prints_the_true_accuracies(gatemill, pixels, network_labels):
    process = gatemill("demo", "-d", "emu")

    classes = read_idx(DATA / "t10k-labels-idx1-ubyte.gz", 8)
    centroids = np.load(MODELS / "centroids.npy").astype(np.float64)
    nearest = pairwise_distances_argmin(pixels.astype(np.float64), centroids)
    printed = [float(text) for text in re.findall(r"^  \S+ +([\d.]+)% ", process.stdout, re.M)]
    assert printed[:2] == pytest.approx([100 * np.mean(network_labels == classes)] * 2, abs=0.1)
    assert printed[2:] == pytest.approx([100 * np.mean(nearest == classes)] * 2, abs=0.005)


def test_demo_needs_no_data_set(gatemill, tmp_path):
    printed = gatemill(
        "demo", "-d", "emu", "--data", "none", "--report", tmp_path / "r.json"
    ).stdout
    assert "images are made up" in printed
    assert "2000 of 2000 labels are the same (promised: all)" in printed
    runs = json.loads((tmp_path / "r.json").read_text())["runs"]
    assert [run["device"] for run in runs] == ["emu", "cpu"] * 2
    assert min(run["accuracy"] for run in runs) > 0.6


def test_demo_names_a_folder_without_the_images(gatemill, tmp_path):
    assert str(tmp_path) in gatemill("demo", "-d", "emu", "--data", tmp_path, status=1).stderr
