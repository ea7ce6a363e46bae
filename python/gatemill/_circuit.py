# SPDX-License-Identifier: Apache-2.0
"""One model as its own circuit."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _display
from ._handle import Handle, interruptibly
from ._library import Path, count, emit_code, gm, positive, text
from ._report import Report
from ._rows import Array, address, as_rows, view
from ._structs import gm_circuit_info, gm_circuit_layer_info, gm_circuit_options


def _with_size(fields: dict[str, Any]) -> dict[str, Any]:
    size = fields.pop("size")
    return {**fields, **size}


class Circuit:
    """From Model.to_hdl. Calling it gives the circuit's answer, from the netlist interpreter."""

    def __init__(
        self,
        model: Handle,
        rows: Array,
        *,
        lang: str | None = None,
        name: str | None = None,
        family: str | None = None,
        tolerance: float | None = None,
        clock: float | None = None,
        dsp: int = 0,
        emit: str | None = None,
        softmax: bool = False,
        depth: int | None = None,
    ) -> None:
        options = gm_circuit_options(
            name=text(name),
            language=text(lang),
            family=text(family),
            tolerance=positive("tolerance", tolerance or None),
            exact=tolerance == 0,
            clock_mhz=positive("clock", clock),
            multipliers=count("dsp", dsp, 0),
            emit=emit_code(emit),
            softmax=softmax,
            depth=count("depth", depth),
        )
        self._handle = interruptibly(
            lambda: Handle(gm.circuit_compile, gm.circuit_free, model, view(rows), options)
        )
        gm.circuit_describe(self._handle, info := gm_circuit_info())
        self.report = Report(_with_size(info.as_dict()))
        self.layers = _display.Listing("Layers", [])
        for index in range(info.layers):
            gm.circuit_describe_layer(self._handle, index, layer := gm_circuit_layer_info())
            self.layers.append(_with_size(layer.as_dict()))

    def write(self, folder: Path) -> None:
        """The circuit, its test bench and vectors, model.json and model_io.h: all or none."""
        interruptibly(lambda: gm.circuit_write(self._handle, text(folder)))

    def run(self, X: Any) -> tuple[Array, Array]:
        """The results, and which rows saturated."""
        rows = as_rows(X, self.report.inputs)
        results, saturated = np.empty((len(rows), self.report.outputs)), np.empty(len(rows), bool)
        interruptibly(
            lambda: gm.circuit_run(self._handle, view(rows), address(results), address(saturated))
        )
        return results[:, 0].astype(np.int32) if self.report.emits_labels else results, saturated

    def __call__(self, X: Any) -> Array:
        return self.run(X)[0]

    def __repr__(self) -> str:
        report = self.report
        return f"<Circuit: {report.source}, {report.adders} adders, {report.latency_cycles} cycles>"

    def _repr_html_(self) -> str:
        title = "Circuit (LUTs, flip-flops and clock are modelled)"
        return _display.table(title, list(self.report.items())) + self.layers._repr_html_()
