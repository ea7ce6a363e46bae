# SPDX-License-Identifier: Apache-2.0
"""The plot of a compiled model is sound SVG that shows what was measured."""

import math
from xml.etree import ElementTree

import pytest
from onnx_builder import Builder

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def plot(gatemill, rng, save, tmp_path):
    def call(model, *options):
        rows, picture = save("rows", rng.normal(size=(300, 6))), tmp_path / "plot.svg"
        outputs = ("-o", tmp_path / "model.gm", "--plot", picture)
        gatemill("compile", model, "--calibrate", rows, *outputs, *options)
        return ElementTree.parse(picture).getroot()

    return call


def texts(root):
    return {text.text: text for text in root.iter(f"{SVG}text")}


def chain(rng, layers):
    b = Builder(rng)
    tensor = "x"
    for _ in range(layers):
        tensor = b.op("Tanh", b.op("Gemm", tensor, b.normal(6, 6) / 3, b.normal(6)))
    return b, tensor


@pytest.mark.parametrize("layers", [2, 300])
def test_each_layer_has_a_dot_at_its_deviation(layers, rng, plot, tmp_path):
    b, output = chain(rng, layers)
    root = plot(b.save(tmp_path / "model.onnx", output), "--bits", 8)
    ticks = {
        float(label[:-1]): float(text.get("x"))
        for label, text in texts(root).items()
        if text.get("text-anchor") == "middle" and label[0].isdigit()
    }
    low, high = min(ticks), max(ticks)

    def place(percent):
        along = math.log(max(percent, low) / low) / math.log(high / low)
        return pytest.approx(ticks[low] + along * (ticks[high] - ticks[low]), abs=2)

    dots = list(root.iter(f"{SVG}circle"))
    assert len(dots) == layers
    for dot in dots:
        assert float(dot.get("cx")) == place(float(dot[0].text.split(": ")[-1][:-1]))
    assert float(texts(root)["tolerance 0.5%"].get("x")) == place(0.5)
    assert int(root.get("height")) < 1000


def test_names_stay_text(rng, plot, tmp_path):
    b, output = chain(rng, 2)
    b.nodes[0].name, b.nodes[2].name = "</text><g>&é", "encoder/" * 9 + "dense_1"
    root = plot(b.save(tmp_path / "model.onnx", output))
    assert "</text><g>&é" in texts(root)
    assert "…encoder/encoder/dense_1" in texts(root)
    assert not list(root.iter(f"{SVG}g"))


def test_centroids_show_the_redone_rows(rng, plot, save):
    root = plot(save("centroids", rng.normal(size=(4, 6))))
    assert {"K-means labels are exact", "redone rows", "warning above 2%"} <= set(texts(root))
