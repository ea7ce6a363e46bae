# SPDX-License-Identifier: Apache-2.0
"""A perceptron's weights as plain data, and training them on a device."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from ._device import Device, share
from ._errors import STOPPED
from ._handle import Handle, interruptibly
from ._library import gm
from ._report import Report, of_run
from ._rows import Array, address, as_rows, view
from ._sources import class_list
from ._structs import PROGRESS, gm_train_options, gm_train_report

# The arrays of gm_perceptron_state, by name. It is empty before any training.
State = dict[str, Array]
_WORK_A_WEIGHT = 100  # an update, at its slowest, in multiplications of a prediction


def _arrays(perceptron: Handle) -> State:
    """Views of the perceptron's own memory."""
    state = gm.perceptron_inspect(perceptron)
    shapes = {
        "weights": (state.outputs, state.inputs + 1),
        "offset": (state.inputs,),
        "scale": (state.inputs,),
        "is_standardised": (1,),
    }
    return {name: np.ctypeslib.as_array(getattr(state, name), shapes[name]) for name in shapes}


def restore(state: State, inputs: int, classes: Array) -> Handle:
    perceptron = Handle(gm.perceptron_create, gm.perceptron_free, inputs, class_list(classes))
    for name, array in _arrays(perceptron).items():
        array[...] = state.get(name, array)
    return perceptron


def train(
    state: State,
    rows: Array,
    labels: Array,
    classes: Array,
    device: Device | str | None,
    settings: dict[str, Any],
) -> tuple[State, Report]:
    """Carries on from `state`, with indices into `classes`. `settings` fill gm_train_options."""
    rows, indices, handle = as_rows(rows), np.ascontiguousarray(labels, np.int32), share(device)
    perceptron = restore(state, rows.shape[1], classes)
    options, report, stopped = gm_train_options(**settings), gm_train_report(), threading.Event()
    work = rows.size * len(classes) * (options.epochs or 10) * _WORK_A_WEIGHT
    if work > handle.brief_work:
        options.progress = PROGRESS(lambda _context, _share: STOPPED if stopped.is_set() else 0)
    interruptibly(
        lambda: gm.perceptron_train(
            perceptron, handle, view(rows), address(indices), options, report
        ),
        stopped.set,
        work <= handle.brief_work,
    )
    learnt = {name: array.copy() for name, array in _arrays(perceptron).items()}
    return learnt, of_run(report.run, epochs=report.epochs, loss=report.loss)
