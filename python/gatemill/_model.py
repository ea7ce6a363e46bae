# SPDX-License-Identifier: Apache-2.0
"""Models, and running them."""

from __future__ import annotations

import ctypes
import functools
import os
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _display, _pickles, _sources
from ._circuit import Circuit
from ._device import Device, OpenDevice, share
from ._errors import GatemillError, InputError, UsageError
from ._handle import interruptibly
from ._library import Path, count, emit_code, gm, positive, text
from ._report import Report
from ._rows import TYPES, Array, as_rows, is_dask, named_classes, strings, view
from ._session import LABEL_TYPE, Session, run_shortcut
from ._sources import Source
from ._structs import (
    gm_advice,
    gm_advise_options,
    gm_compile_options,
    gm_layer_info,
    gm_model_info,
    gm_model_options,
    gm_model_source,
    gm_session_options,
    plain,
)
from ._tables import read_table

_FLOAT_FIELDS = ("name", "kind", "function", "inputs", "outputs", "parameters")


class Results(NamedTuple):
    """What Model.run gives. Labels or values are None where the model has none."""

    labels: Array | None
    values: Array | None
    flags: Array  # true for each row that the device could not vouch for


class Model:
    """A network or centroids on a device, from `load`. It never changes, and threads may share it.

    Calling it gives the values, or for K-means the labels.
    """

    __module__ = "gatemill"

    def __init__(
        self,
        source: Source,
        device: Device | str | None = None,
        bits: int | None = None,
        redo: bool = True,
        timeout: float | None = None,
    ) -> None:
        self._source, self._handle = source, source.handle
        self._settings: dict[str, Any] = {
            "device": device,
            "bits": bits,
            "redo": redo,
            "timeout": timeout,
        }
        gm.model_describe(self._handle, info := gm_model_info())
        self.info = Report(info.as_dict())
        self._gives_values = not info.is_kmeans
        self._inputs: int = info.inputs
        classes = self._named_classes() if source.classes is None else source.classes
        is_plain = classes is None or (
            classes.dtype.kind in "iu" and np.array_equal(classes, np.arange(len(classes)))
        )
        self._names = None if is_plain else classes
        self._forget_sessions()
        _models.add(self)

    def _named_classes(self) -> Array | None:
        if self.info.is_kmeans and not gm.model_class_name(self._handle, 0):
            return None
        names = [gm.model_class_name(self._handle, index) for index in range(self.info.classes)]
        return named_classes(list(map(plain, names))) if names and all(names) else None

    # ---- Running

    def _forget_sessions(self) -> None:
        # A call takes a session for itself, so threads run side by side and Ctrl-C hits only one.
        self._idle: list[Session] = []
        self._last: Session | None = None
        self._device: OpenDevice | None = None

    def _new_session(self) -> Session:
        settings = self._settings
        self._device = device = self._device or share(settings["device"])
        bits, timeout = count("bits", settings["bits"]), positive("timeout", settings["timeout"])
        options = gm_session_options(bits, not settings["redo"], timeout)
        return Session(device, self._handle, self.info, options)

    def _accept(self, data: Any) -> Array:
        wanted = self._source.feature_names
        if wanted and hasattr(data, "columns") and list(map(str, data.columns)) != wanted:
            raise InputError(f"the model was fitted on the columns {wanted}; pass these, in order")
        return as_rows(data, self._inputs)

    def _room(self, rows: int, values: bool) -> Array:
        if values:
            return np.empty((rows, self.info.outputs), TYPES[self.info.value_type])
        return np.empty(rows, LABEL_TYPE)

    def _run_on_workers(self, data: Any, values: bool) -> Any:
        from ._dask import map_rows

        method = functools.partial(Model._run, self, values=values)
        return map_rows(method, data, self._room(0, values), self._source.feature_names)

    def _convert_and_run(self, session: Session, data: Any, values: bool) -> Any:
        rows = self._accept(data)
        result = self._room(len(rows), values)
        session.run(rows, *((None, result) if values else (result,)))
        return result[0] if self._inputs > 1 and np.ndim(data) == 1 else result

    def _run(self, data: Any, values: bool) -> Any:
        if type(data) is not Array and is_dask(data):
            return self._run_on_workers(data, values)
        try:
            session = self._idle.pop()
        except IndexError:
            session = self._new_session()
        try:
            result = run_shortcut(session.shortcuts[values], data)
            if result is False:
                result = self._convert_and_run(session, data, values)
        except GatemillError:
            self._idle.append(session)
            raise
        self._last = session
        self._idle.append(session)
        return result

    def __call__(self, X: Any) -> Any:
        return self._run(X, True) if self._gives_values else self.predict(X)

    def predict(self, X: Any) -> Any:
        """Each row's class or cluster. For a scikit-learn estimator, what its predict gives."""
        if self._source.predicts == "labels":
            return self._name(self._run(X, False))
        values = self._run(X, True)
        if self._source.predicts == "tags":
            return (values > 0.5).astype(int)
        return values[..., 0] if self.info.outputs == 1 else values

    def _name(self, labels: Any) -> Any:
        if self._names is None:
            return labels
        if is_dask(labels):
            return labels.map_blocks(self._names.take, meta=self._names[:0])
        return self._names[labels]

    def run(self, X: Any) -> Results:
        """Labels, values and flags from one pass. With redo=False, flagged rows may be wrong."""
        rows, info = self._accept(X), self.info
        has_labels = info.is_kmeans or info.outputs > 1 or self.layers[-1]["function"] == "sigmoid"
        labels = self._room(len(rows), False) if has_labels else None
        values = self._room(len(rows), True) if self._gives_values else None
        flags = np.empty(len(rows), bool)
        try:
            session = self._idle.pop()
        except IndexError:
            session = self._new_session()
        session.run(rows, labels, values, flags)
        self._last = session
        self._idle.append(session)
        return Results(self._name(labels) if has_labels else None, values, flags)

    @property
    def report(self) -> Report:
        """Of the last call. It is empty before the first."""
        return self._last.report if self._last else Report()

    def advise(
        self,
        rows: int,
        board: str,
        data: Any = None,
        *,
        units: int | None = None,
        emit: str | None = None,
    ) -> Report:
        """Whether a call of so many rows is faster on the board, and what limits it there.

        `data` is rows like those. The board's times are modelled, and the processor's measured.
        """
        options, advice = (
            gm_advise_options(text(board), count("rows", rows, most=2**63)),
            gm_advice(),
        )
        options.units, options.emit = count("units", units), emit_code(emit)
        options.bits = count("bits", self._settings["bits"])
        if data is not None:
            options.sample = ctypes.pointer(view(self._accept(data)))
        interruptibly(lambda: gm.advise(self._handle, options, advice))
        fields = advice.as_dict()
        best, costs = fields.pop("best"), fields.pop("costs")[: fields.pop("cost_count")]
        return Report(
            fields,
            source="modelled",
            board_seconds=best["seconds"],
            **{name: best[name] for name in ("limit", "units", "cycles")},
            costs=_display.Listing("By units (modelled)", map(plain, costs)),
        )

    # ---- Other models from this one

    def to(self, device: Device | str | None) -> Model:
        """The same model on another device."""
        return Model(self._source, **{**self._settings, "device": device})._prepared()

    def compile(
        self, calibrate: Any, *, bits: int | None = None, tolerance: float | None = None
    ) -> Model:
        """A copy whose number formats are fixed from these rows."""
        settings = {**self._settings, "bits": bits or self._settings["bits"]}
        return load(self, calibrate=calibrate, tolerance=tolerance, **settings)

    def _prepared(self) -> Model:
        self._idle.append(self._new_session())
        return self

    def _copy_source(self) -> Source:
        return self._source._replace(handle=_sources.restore(_sources.snapshot(self._handle)))

    # ---- Files

    def save(self, path: Path) -> None:
        """Writes a .gm file. The model must have been compiled."""
        gm.model_save(self._handle, text(path))

    def to_hdl(self, folder: Path | None, calibrate: Any, **options: Any) -> Circuit:
        """Compiles the model into its own circuit, and writes that unless `folder` is None.

        The options are those of `gatemill hdl`: lang, name, family, tolerance, clock, dsp, emit,
        softmax and depth.
        """
        circuit = Circuit(self._handle, self._accept(_rows_from(calibrate)), **options)
        if folder is not None:
            circuit.write(folder)
        return circuit

    def plot(self, path: Path | None = None) -> _display.Plot:
        """A compiled model's deviation from the float one, layer by layer, as SVG."""
        return _display.plot(lambda target: gm.model_plot(self._handle, text(target)), path)

    def __getstate__(self) -> dict[str, Any]:
        source = {**self._source._asdict(), "handle": _sources.snapshot(self._handle)}
        return _pickles.stamped({"source": source, "settings": self._settings})

    def __setstate__(self, state: dict[str, Any]) -> None:
        content = _pickles.opened(state)
        source = {**content["source"], "handle": _sources.restore(content["source"]["handle"])}
        Model.__init__(self, Source(**source), **content["settings"])

    # ---- What it is

    @property
    def classes(self) -> Array:
        """What `predict` chooses from."""
        return np.arange(self.info.classes) if self._names is None else self._names.copy()

    @property
    def layers(self) -> _display.Listing:
        """Each layer's shape and, once compiled, its number formats and deviation."""
        entries = []
        for index in range(self.info.layers):
            gm.model_describe_layer(self._handle, index, layer := gm_layer_info())
            fields = layer.as_dict()
            shown = fields if self.info.is_compiled else _FLOAT_FIELDS
            entries.append({name: fields[name] for name in shown})
        return _display.Listing("Layers", entries)

    def _summary(self) -> str:
        info = self.info
        if info.is_kmeans:
            shape = f"{info.outputs} centroids of {info.inputs} columns"
        else:
            widths = [info.inputs, *(layer["outputs"] for layer in self.layers)]
            shape = f"{'-'.join(map(str, widths))} network"
        compiled = f", compiled for {info.input_bits}-bit rows" if info.is_compiled else ""
        return shape + compiled + (f", on {self._device.uri}" if self._device else "")

    def __repr__(self) -> str:
        return f"<Model: {self._summary()}>"

    def _repr_html_(self) -> str:
        page = _display.records(self._summary(), self.layers)
        if not self.info.is_compiled:
            return page
        names = "calibration_rows", "tolerance", "deviation", "label_agreement", "redone_share"
        measured = [(name, self.info[name]) for name in names]
        page += _display.table("Measured on the calibration rows", measured)
        return page if self.info.is_kmeans else page + "<svg" + self.plot().partition("<svg")[2]


_models: weakref.WeakSet[Model] = weakref.WeakSet()


def _forget_all_sessions() -> None:
    for model in _models:
        model._forget_sessions()


os.register_at_fork(after_in_child=_forget_all_sessions)


def _rows_from(given: Any) -> Any:
    return read_table(given) if isinstance(given, (str, os.PathLike)) else given


def _read(source: Any, variable: str | None, inputs: int | None, sample: Any) -> Source:
    """Where the file leaves the width of a row open, it is that of the `sample`."""
    if isinstance(source, Model):
        return source._copy_source()
    options = gm_model_options(text(variable), count("inputs", inputs))
    made = _sources.read(source, options)
    gm.model_describe_source(made.handle, facts := gm_model_source())
    if facts.least_inputs and not inputs and sample is not None:
        options.inputs = as_rows(sample).shape[1]
        return _sources.read(source, options)
    return made


def load(
    source: Any,
    *,
    device: Device | str | None = None,
    calibrate: Any = None,
    bits: int | None = None,
    tolerance: float | None = None,
    offset: Any = None,
    scale: Any = None,
    classes: Sequence[Any] | None = None,
    redo: bool = True,
    timeout: float | None = None,
    variable: str | None = None,
    inputs: int | None = None,
) -> Model:
    """Loads a model onto a device.

    `source` is a file (ONNX, MATLAB, .gm or a table of centroids), such a file's bytes, an array of
    centroids, or a fitted scikit-learn MLP, K-means or logistic regression, alone or after scalers.
    `calibrate` is typical rows, or a file of them, from which to fix the number formats. The other
    options are those of `gatemill run`.
    """
    if calibrate is None and tolerance is not None:
        raise UsageError("a tolerance needs rows to be measured on; pass calibrate= too")
    rows = _rows_from(calibrate)
    options = gm_compile_options(count("bits", bits), positive("tolerance", tolerance))

    def prepare() -> Source:
        made = _read(source, variable, inputs, rows)
        if offset is not None or scale is not None:
            if hasattr(source, "get_params"):
                raise UsageError("for an estimator, put a scaler in a Pipeline before it")
            _sources.set_scaling(made.handle, offset, scale)
        if classes is not None:
            gm.model_set_classes(made.handle, strings(list(map(str, classes))), len(classes))
            made = made._replace(classes=np.array(classes))
        if rows is not None:
            gm.model_compile(made.handle, view(Model(made)._accept(rows)), options)
        return made

    return Model(interruptibly(prepare), device, bits, redo, timeout)._prepared()
