# SPDX-License-Identifier: Apache-2.0
"""Write the files in exported/ with PyTorch's two exporters and with tf2onnx.

The exporters are too large for the tests to install. In an environment of its own:

    pip install torch onnx onnxscript tensorflow-cpu tf2onnx
    python tests/import/export_models.py

Every model takes six features. The files in the repository came from the versions that
`producer_version` states in each.
"""

from pathlib import Path
from typing import Any

import keras
import onnx
import tensorflow as tf
import tf2onnx
import torch
from torch import nn

FOLDER = Path(__file__).parent / "exported"


class Residual(nn.Module):
    """Scales its input with buffers, reshapes by the batch size, and ends in a label."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.randn(6))
        self.register_buffer("spread", torch.rand(6) + 0.5)
        self.first, self.inner, self.last = nn.Linear(6, 5), nn.Linear(5, 5), nn.Linear(5, 3)

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        x = torch.relu(self.first((x.view(x.size(0), -1) - self.mean) / self.spread))
        logits = self.last(x + torch.tanh(self.inner(x)))
        return logits.argmax(1), logits.softmax(1)


class Columns(nn.Module):
    """Reads some of the columns, joins two branches, and gives one of its outputs."""

    def __init__(self) -> None:
        super().__init__()
        self.left, self.right, self.last = nn.Linear(2, 3), nn.Linear(3, 4), nn.Linear(7, 3)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        branches = [self.left(x[:, :2]).relu(), self.right(x[:, [5, 2, 3]]).tanh()]
        return self.last(torch.cat(branches, 1))[:, 1]


def stack(*activations: nn.Module) -> nn.Module:
    layers = [layer for activation in activations for layer in (nn.Linear(6, 6), activation)]
    return nn.Sequential(*layers, nn.Linear(6, 3))


def torch_models() -> dict[str, nn.Module]:
    normalisation = nn.BatchNorm1d(6)
    normalisation(torch.randn(32, 6) * 3 + 1)
    return {
        "classifier": nn.Sequential(
            nn.Flatten(), stack(normalisation, nn.ReLU(), nn.Dropout()), nn.LogSoftmax(1)
        ),
        "smooth": stack(nn.GELU(), nn.SiLU(), nn.ELU(), nn.SELU(), nn.Softplus()),
        "written_out": stack(nn.GELU("tanh"), nn.Mish(), nn.Softsign(), nn.CELU(0.7)),
        "piecewise": stack(nn.PReLU(6), nn.ReLU6(), nn.Hardswish(), nn.Hardsigmoid(), nn.PReLU()),
        "residual": Residual(),
        "columns": Columns(),
    }


def export_torch(name: str, model: nn.Module) -> None:
    for dynamo, opset in ((False, 13), (True, 20)):
        path = FOLDER / f"torch_{'dynamo' if dynamo else 'script'}_{name}.onnx"
        batch: dict[str, Any] = {"dynamic_axes": {"x": {0: "batch"}}}
        if dynamo:
            batch = {"dynamic_shapes": ({0: torch.export.Dim("batch")},), "external_data": False}
        torch.onnx.export(
            model.eval(),
            (torch.randn(2, 6),),
            path,
            input_names=["x"],
            opset_version=opset,
            dynamo=dynamo,
            **batch,
        )
        # Stack traces name the exporting machine's folders.
        saved = onnx.load(path)
        for node in saved.graph.node:
            node.ClearField("metadata_props")
        onnx.save(saved, path)


def keras_models() -> dict[str, tuple[tuple[int, ...], list[Any]]]:
    layers = keras.layers
    scaler = layers.Rescaling([1, 0.5, 0.3, 2, 1, 3], [1, 2, 0, -1, 0, 0.5])
    normalisation = layers.BatchNormalization(moving_mean_initializer="random_normal")

    def dense(activation: str | None, width: int = 6) -> Any:
        return layers.Dense(width, activation, bias_initializer="random_normal")

    smooth = [dense(name) for name in ("gelu", "swish", "elu", "selu", "softplus", "mish")]
    piecewise = [dense("relu6"), dense("hard_sigmoid"), dense("leaky_relu"), dense("softsign")]
    return {
        "classifier": (
            (6,),
            [scaler, dense("relu"), normalisation, layers.Dropout(0.2), dense("softmax", 3)],
        ),
        "image": ((2, 3), [layers.Rescaling(0.5, -1), layers.Flatten(), dense("sigmoid", 1)]),
        "smooth": ((6,), smooth),
        "piecewise": ((6,), [dense(None), layers.PReLU("random_normal"), *piecewise]),
    }


def export_keras(name: str, shape: tuple[int, ...], layers: list[Any]) -> None:
    model = keras.Sequential([keras.Input(shape), *layers])
    tf2onnx.convert.from_function(
        tf.function(model.__call__),
        [tf.TensorSpec((None, *shape), name="x")],
        output_path=str(FOLDER / f"keras_{name}.onnx"),
    )


def main() -> None:
    torch.manual_seed(1)
    keras.utils.set_random_seed(1)
    for name, (shape, layers) in keras_models().items():
        export_keras(name, shape, layers)
    for name, model in torch_models().items():
        export_torch(name, model)


if __name__ == "__main__":
    main()
