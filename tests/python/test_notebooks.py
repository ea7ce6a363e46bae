# SPDX-License-Identifier: Apache-2.0
"""The notebooks of examples/, run from top to bottom. Their own assertions check the results."""

from pathlib import Path

import nbclient
import nbformat
import pytest

NOTEBOOKS = Path(__file__).parents[2] / "examples" / "notebooks"
# With the richest kind of output that each must show.
SHOWS = {"kmeans_study": "image/png", "network_to_vhdl": "text/html", "own_kernel": "text/html"}


def test_notebooks_are_stored_without_outputs():
    assert {path.stem for path in NOTEBOOKS.glob("*.ipynb")} == set(SHOWS)
    for path in NOTEBOOKS.glob("*.ipynb"):
        assert not any(cell.get("outputs") for cell in nbformat.read(path, 4).cells)


@pytest.mark.rig
@pytest.mark.parametrize("name", SHOWS)
def test_notebook_runs(name, sim, monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", 4)
    nbclient.execute(notebook, cwd=NOTEBOOKS, timeout=900)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any(SHOWS[name] in output.get("data", {}) for output in outputs)
    # A display that fails is only reported, and the cell passes.
    assert not [output for output in outputs if output.output_type == "error"]
