# SPDX-License-Identifier: Apache-2.0
"""Models as skl2onnx, PyTorch, tf2onnx and the corpus's exporters wrote them."""

import gzip
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_oracle import assert_within, expected_outputs
from skl2onnx import to_onnx
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

EXPORTED = sorted((Path(__file__).parent / "exported").glob("*.onnx"))
CORPUS = """mlp_acasxu_matlab18 mlp_cartpole_tanh_torch21 mlp_dubins_tf2onnx
    mlp_external_data_torch211/mlp mlp_heart_scaler_skl2onnx mlp_iris_float64_string_labels
    mlp_iris_torch25 mlp_jet_keras mlp_jet_torch03 mlp_mnist_256x2_torch13 mlp_mnist_leaky_torch111
    mlp_mnist_sigmoid_keras2onnx mlp_stroke_skl2onnx mlp_unicycle_conv_matlab20 mlp_acc_matlab18
    mlp_jet_bn_torch03"""


@pytest.fixture
def rows(rng):
    return rng.normal(size=(200, 5)) * [1, 10, 0.1, 3, 1] + [0, 500, 2, -7, 0]


def export(estimator, rows, tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(to_onnx(estimator, rows[:1], target_opset=17), path)
    return path


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("classes", [[0, 1], [-1, 1], [3, 10, 2**31 - 1], ["low", "mid", "é"]])
def test_classifier(classes, dtype, rows, run, gatemill, save, tmp_path):
    rows = rows.astype(dtype)
    targets = np.array(classes)[rows[:, 0].argsort().argsort() * len(classes) // len(rows)]
    network = MLPClassifier((7,), learning_rate_init=0.05, max_iter=30, random_state=0)
    pipeline = make_pipeline(StandardScaler(), network).fit(rows, targets)
    path = export(pipeline, rows, tmp_path)
    for device in ("cpu", "emu"):
        labels = gatemill("run", path, save("rows", rows), "-d", device).stdout.split()
        assert labels == [str(label) for label in pipeline.predict(rows)]
        values = run(path, rows, "--emit", "values", "-d", device).outputs
        assert values.dtype == dtype
        assert_within(values, pipeline.predict_proba(rows), device)


@pytest.mark.parametrize(
    "steps",
    [
        [MinMaxScaler()],
        [SimpleImputer(), RobustScaler(), PCA(3, whiten=True)],
        [
            make_column_transformer(
                (StandardScaler(), [3, 1]), (MinMaxScaler(), [0]), ("passthrough", [4])
            )
        ],
    ],
)
def test_regressor(steps, rows, run, tmp_path):
    network = MLPRegressor(hidden_layer_sizes=(7,), activation="tanh", max_iter=5, random_state=0)
    pipeline = make_pipeline(*steps, network).fit(rows, rows[:, 0])
    values = run(export(pipeline, rows.astype(np.float32), tmp_path), rows).outputs
    assert_within(values, pipeline.predict(rows)[:, None], "cpu")


@pytest.mark.parametrize("scaled", [False, True])
def test_kmeans(scaled, rows, run, tmp_path):
    steps = [StandardScaler()] * scaled + [KMeans(4, n_init=1, random_state=0)]
    pipeline = make_pipeline(*steps).fit(rows)
    path = export(pipeline, rows, tmp_path)
    for device in ("cpu", "emu"):
        assert run(path, rows, "-d", device).outputs.tolist() == pipeline.predict(rows).tolist()


def spell_out_erfc(model):
    """ONNX Runtime refuses the Erfc that tf2onnx writes."""
    for node in list(model.graph.node):
        if node.op_type == "Erfc":
            result, node.op_type, node.output[0] = node.output[0], "Erf", "erf"
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(1), "one"))
            model.graph.node.append(helper.make_node("Sub", ["one", "erf"], [result]))
    return model


@pytest.mark.parametrize("path", EXPORTED, ids=lambda path: path.stem)
def test_exported(path, rng, run):
    rows = rng.normal(0, 2, (400, 6)).astype(np.float32)
    *labels, expected = expected_outputs(spell_out_erfc(onnx.load(path)), rows)
    for device in ("cpu", "emu"):
        assert_within(run(path, rows, "--emit", "values", "-d", device).outputs, expected, device)
    if labels:
        assert run(path, rows).outputs.tolist() == labels[0].ravel().tolist()


def modernise(model):
    """Makes the batch dynamic, and has opset 6, which ONNX Runtime refuses, say the same in 9."""
    first = model.graph.input[0].type.tensor_type.shape.dim[0]
    if first.dim_value > 1:
        first.dim_param = "rows"
    if model.opset_import[0].version != 6:
        return
    model.opset_import[0].version = 9
    model.graph.output[0].type.tensor_type.ClearField("shape")
    for node in model.graph.node:
        kept = [entry for entry in node.attribute if entry.name not in ("broadcast", "is_test")]
        node.ClearField("attribute")
        node.attribute.extend(kept)
    gemm = next(node for node in model.graph.node if node.op_type == "Gemm")
    source, gemm.input[0] = gemm.input[0], "flat"
    model.graph.node.append(helper.make_node("Flatten", [source], ["flat"]))


@pytest.mark.parametrize("name", CORPUS.split())
def test_corpus(name, corpus, devices, rng, run):
    path = corpus / "onnx" / f"{name}.onnx"
    model = onnx.load(path)
    weights = {tensor.name for tensor in model.graph.initializer}
    port = next(value for value in model.graph.input if value.name not in weights)
    width = np.prod([axis.dim_value for axis in port.type.tensor_type.shape.dim[1:]])
    rows = rng.normal(size=(500, width))
    if width == 784:
        images = gzip.decompress((corpus / "data" / "t10k-images-idx3-ubyte.gz").read_bytes())
        rows = np.frombuffer(images, np.uint8, 500 * 784, offset=16).reshape(-1, 784) / 255
    rows = rows.astype(np.float32)
    modernise(model)
    expected = expected_outputs(model, rows)[-1]
    for device in devices:
        values, report, _ = run(path, rows, "--emit", "values", "-d", device)
        assert_within(values, expected, device)
        assert report["redone_rows"] < 0.02 * len(rows)


def test_corpus_kmeans(corpus, devices, rng, run):
    path = corpus / "onnx" / "kmeans_iris.onnx"
    rows = rng.uniform(0, 8, (500, 4)).astype(np.float32)
    labels = expected_outputs(onnx.load(path), rows)[0].ravel().tolist()
    assert set(labels) == {0, 1, 2}
    for device in devices:
        assert run(path, rows, "-d", device).outputs.tolist() == labels
