# SPDX-License-Identifier: Apache-2.0
"""Writes the sample for a new format of pickles. Earlier samples must never be made again."""

import pickle
from pathlib import Path

import gatemill
import numpy as np
from gatemill._pickles import FORMAT

rows = np.random.default_rng(0).normal(size=(40, 3)).round(2)
clf = gatemill.Perceptron().fit(rows, np.where(rows[:, 0] > rows[:, 1], "yes", "no"))
models = [
    gatemill.KMeans(3, random_state=0, device=gatemill.Device("emu")).fit(rows),
    clf,
    gatemill.load(rows[:4], offset=0.25, scale=2),
    gatemill.load(clf, calibrate=rows, device="emu"),
]
sample = {"rows": rows, "models": [(model, model.predict(rows)) for model in models]}
with open(Path(__file__).with_name(f"format{FORMAT}.pickle"), "xb") as file:
    pickle.dump(sample, file, protocol=4)
