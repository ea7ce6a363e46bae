# SPDX-License-Identifier: Apache-2.0
import itertools
import json

import numpy as np
import pytest
from circuits import Circuit


@pytest.fixture
def hdl(gatemill, save, tmp_path):
    """`gatemill hdl MODEL --calibrate ROWS OPTION...`, each time into a new folder."""
    numbers = itertools.count()

    def call(model, rows, *options, **keywords):
        folder = tmp_path / f"circuit{next(numbers)}"
        model = save("centroids", model) if isinstance(model, np.ndarray) else model
        rows = save("rows", rows) if isinstance(rows, np.ndarray) else rows
        report = folder.with_suffix(".json")
        words = [model, "--calibrate", rows, "-o", folder, "--report", report, *options]
        process = gatemill("hdl", *words, **keywords)
        if process.returncode:
            assert not folder.exists()
            return Circuit(folder, {}, process.stderr)
        return Circuit(folder, json.loads(report.read_text()), process.stdout + process.stderr)

    return call
