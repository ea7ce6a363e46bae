# SPDX-License-Identifier: Apache-2.0
"""read_table, read_parts and write_table."""

import gc

import gatemill as gm
import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def table(rng, tmp_path):
    frame = pd.DataFrame(rng.normal(size=(250, 3)), columns=["a", "b", "c"])
    frame["kind"], frame["code"] = rng.choice(["x", "é"], 250), rng.choice([-1, 7, 10], 250)
    frame.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv", frame


def test_columns_and_labels_are_those_of_pandas(table):
    path, frame = table
    rows = gm.read_table(path, columns="2-3")[5:]
    gc.collect()  # a view must keep the library's memory
    assert np.array_equal(rows, frame[["b", "c"]][5:])
    for label in ("kind", "code"):
        rows, labels = gm.read_table(path, columns=["c", "a"], label_column=label, rows=100)
        assert np.array_equal(rows, frame[["c", "a"]][:100])
        assert labels.tolist() == frame[label][:100].tolist()


def test_scaling_does_not_wrap_small_integers(save):
    path = save("bytes", np.array([[0, 255]], np.uint8))
    assert gm.read_table(path).dtype == np.uint8
    assert gm.read_table(path, offset=[1, 5], scale=0.5).tolist() == [[-0.5, 125]]


def test_parts_make_up_the_table(table):
    path, frame = table
    parts = list(gm.read_parts(path, 100, columns="1-3", label_column="kind"))
    assert [len(rows) for rows, _ in parts] == [100, 100, 50]
    assert np.array_equal(np.vstack([rows for rows, _ in parts]), frame[["a", "b", "c"]])
    assert np.hstack([labels for _, labels in parts]).tolist() == frame["kind"].tolist()


def test_written_tables_read_back_exactly(rng, tmp_path):
    rows = rng.normal(size=(20, 3))
    gm.write_table(tmp_path / "rows.csv", rows.T)
    assert np.array_equal(np.loadtxt(tmp_path / "rows.csv", delimiter=","), rows.T)
    gm.write_table(tmp_path / "column.npy", rows[:, 1])
    assert np.array_equal(np.load(tmp_path / "column.npy"), rows[:, 1])


def test_a_bad_table_names_its_place(table):
    with pytest.raises(gm.InputError, match=r"table\.csv.*line 2"):
        gm.read_table(table[0])
    with pytest.raises(gm.UsageError, match="rows must be"):
        gm.read_table(table[0], rows=-1)
