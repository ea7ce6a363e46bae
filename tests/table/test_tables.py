# SPDX-License-Identifier: Apache-2.0
"""The table reader and writer against NumPy and pandas."""

import gzip
import io
import os
import struct
import subprocess

import numpy as np
import pandas as pd
import pytest

CLEAN = np.array([[1.5, -2, 300], [4, 5.25, 6], [-7, 0.1, 9e-12]])
ROWS = "1.5,-2,300\n4,5.25,6\n-7,0.1,9e-12\n"
NUMBER_TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def npy_header(shape):
    buffer = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer, header)
    return buffer.getvalue()


def idx(code, array):
    return bytes([0, 0, code, array.ndim]) + struct.pack(f">{array.ndim}I", *array.shape)


@pytest.fixture
def copy(build, tmp_path):
    """Runs copy_table on a file with this content, whose name says nothing of its format."""

    def call(content, output="copy.npy", *, piped=False, **options):
        content = content.encode() if isinstance(content, str) else content
        (tmp_path / "table").write_bytes(content)
        settings = [f"{name}={value}" for name, value in options.items()]
        return subprocess.run(
            [build / "copy_table", "-" if piped else "table", output, *settings],
            cwd=tmp_path,
            input=content if piped else None,
            env=os.environ | {"GATEMILL_THREADS": "3"},
            capture_output=True,
            check=False,
            timeout=120,
        )

    return call


@pytest.fixture
def read(copy, tmp_path):
    def call(content, **options):
        process = copy(content, **options)
        assert process.returncode == 0, process.stderr
        return np.load(tmp_path / "copy.npy")

    return call


@pytest.fixture
def refusal(copy):
    def call(content, **options):
        process = copy(content, **options)
        message = process.stderr.decode()
        assert process.returncode == 1, message
        assert message.startswith("table: ")
        assert message.count("\n") == 1
        return message

    return call


def assert_same(actual, expected):
    assert actual.shape == np.shape(expected)
    np.testing.assert_array_equal(actual, expected)


# ---- Text ----

SAVED_FORMS = {
    "plain": ROWS,
    "no last line end": ROWS.strip(),
    "header": "a,b,c\n" + ROWS,
    "header with a gap": ",b,c\n" + ROWS,
    "names that start with digits": "1st,2nd,2theta\n" + ROWS,
    "names in other scripts": "列1,列2,列3\n" + ROWS,
    "byte-order mark": "\ufeff" + ROWS,
    "pandas index": pd.DataFrame(CLEAN, columns=list("abc"), index=[7, 0, 3]).to_csv(),
    "row names": pd.DataFrame(CLEAN, columns=list("abc"), index=list("xyz")).to_csv(quoting=2),
    "crlf": ROWS.replace("\n", "\r\n"),
    "cr": ROWS.replace("\n", "\r"),
    "tabs": ROWS.replace(",", "\t"),
    "bars": ROWS.replace(",", "|"),
    "semicolons": ROWS.replace(",", ";"),
    "decimal commas": "a;b;c\n" + ROWS.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": ROWS.replace(",", "\t").replace(".", ","),
    "spaces and decimal commas": ROWS.replace(",", " ").replace(".", ","),
    "quoted decimal commas": '"1,5",-2,300\n4,"5,25",6\n-7,"0,1",9e-12\n',
    "aligned": "  a     b   c\n  1.5  -2 \t 300 \n  4  5.25  6\n -7  .1  9E-12\n",
    "padded": ROWS.replace(",", " , "),
    "plus signs": "+1.5,-2.,+3e+2\n4,5.25,6\n-7,0.1,9e-12\n",
    "quotes": '"a ""x""","b,\nb","c"\n"1.5","-2","300"\n4, "5.25" ,6\n-7,0.1,9e-12\n',
    "comments": '# 1,2,3 "\n% note\n' + ROWS.replace("\n4", "\n#9,9,9\n4") + "# end",
    "title": "Results of 2024\n\na,b,c\n" + ROWS,
    "title from a sheet": "Results,,\n,,\na,b,c\n" + ROWS,
    "units": "a,b,c\nm,-,kg\n" + ROWS,
    "separator hint": "sep=;\n" + ROWS.replace(",", ";"),
    "blank rows": "\n" + ROWS.replace("\n", "\n \n,,\n"),
    "trailing separator": "a,b,c,\n" + ROWS.replace("\n", ",\n"),
    "long comment": "#" + "x" * 3_000_000 + "\n" + ROWS,
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_each_saved_form_gives_the_clean_table(read, form):
    assert_same(read(SAVED_FORMS[form]), CLEAN)


@pytest.mark.parametrize("piped", [False, True])
def test_gzip_members_are_joined(read, piped):
    packed = gzip.compress(ROWS[:9].encode()) + gzip.compress(ROWS[9:].encode())
    assert_same(read(packed, piped=piped), CLEAN)


NAMED = 'id,Age,note,size,kind\nx1,30,"a, b",1.5,cat\n#2,40,5" nail,2.5,dog\nx3,50,,3.5,cat\n'


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("7", {}, [[7]]),
        (",a\n0,5\n1,6\n", {"columns": "1-"}, [[0, 5], [1, 6]]),
        (",a,y\n0,5,1\n1,6,0\n", {"label_column": "y"}, [[5], [6]]),
        (",0,1\n0,5,7\n1,6,8\n", {"header": "yes"}, [[5, 7], [6, 8]]),
        ("count,size\n,cm\n0,5\n1,6\n", {}, [[0, 5], [1, 6]]),
        ("x\n7\n8\n", {}, [[7], [8]]),
        ("a,b\nTrue,2\nfalse,3\n", {}, [[1, 2], [0, 3]]),
        (NAMED, {"columns": "2,4"}, [[30, 1.5], [40, 2.5], [50, 3.5]]),
        (NAMED, {"columns": "size, age", "rows": 2}, [[1.5, 30], [2.5, 40]]),
        (NAMED, {"columns": "4-", "label_column": "kind"}, [[1.5], [2.5], [3.5]]),
        (NAMED.split("\n", 1)[1], {"columns": "2"}, [[30], [40], [50]]),
        ("# a,b\n1,2\n3,4\n", {"columns": "b"}, [[2], [4]]),
        ("1,2,cat\n3,4,dog\n", {"label_column": "3"}, [[1, 2], [3, 4]]),
        ("1,NA\n2,5\n3,6\n", {"columns": "1"}, [[1], [2], [3]]),
        ('1,"open\n2,b\n3,c\n', {"columns": "1"}, [[1], [2], [3]]),
        ("Flat 1 road 2,1\nFlat 3 road 4,2\n", {"columns": "2"}, [[1], [2]]),
        ("0,1,2\n3,4,5\n", {"header": "yes"}, [[3, 4, 5]]),
        ("0,1,2\n3,4,5\n", {"header": "no"}, [[0, 1, 2], [3, 4, 5]]),
        ("Title\nid,2019\n3,4\n5,6\n", {"header": "yes"}, [[3, 4], [5, 6]]),
        ("a,b\n3,4\n5,6\n", {"header": "yes"}, [[3, 4], [5, 6]]),
        ("a,\n3,4\n5,6\n", {"header": "yes"}, [[3, 4], [5, 6]]),
        ("Title,\n,\n2019,2020\n3,4\n", {"header": "yes"}, [[3, 4]]),
        ("1,234;2\n3;4\n", {}, [[1.234, 2], [3, 4]]),
        ("1,234\t2\n3\t4\n", {"decimal_comma": 1}, [[1.234, 2], [3, 4]]),
        ("1,2\n3,4\nbroken\n", {"rows": 2}, [[1, 2], [3, 4]]),
        (ROWS, {"rows": 99}, CLEAN),
        (ROWS, {"transpose": 1}, CLEAN.T),
        (ROWS, {"transpose": 1, "rows": 2, "columns": "3,1"}, CLEAN.T[:2, [2, 0]]),
    ],
)
def test_options_and_columns_of_text(read, text, options, expected):
    assert_same(read(text, **options), expected)


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("", {}, "no rows"),
        ("a,b\n", {}, "no rows"),
        ("1,2\n3,\n5,6\n", {}, "line 2, column 2 is empty"),
        ("1,\n3,4\n5,6\n", {}, "line 1, column 2 is empty"),
        ('x\n1\n""\n2\n', {}, "line 3, column 1 is empty"),
        ("n,x\nbob,\nann,1\neve,2\n", {"columns": "2"}, "line 2, column 2 is empty"),
        ("1,2\r\n3,nan\r\n", {}, 'line 2, column 2 is "nan"'),
        ("NA,NA\n1,2\n3,4\n", {}, 'line 1, column 1 is "NA"'),
        ("$1\n2\n3\n", {}, "line 1, column 1 is not a number"),
        ("1,2\n#N/A,4\n5,6\n", {}, 'line 2, column 1 is "#N/A"'),
        ("1,2\n3,1e999\n", {}, "too large"),
        ("1,2\n3,4x\n5,6\n", {}, 'line 2, column 2 is "4x"'),
        ("1,2\n3,+-4.0\n5,6\n", {}, 'line 2, column 2 is "+-4.0"'),
        ('1,2\n"1,234.5",4\n5,6\n', {}, "thousands"),
        ("1,2,3\n4,5,6\n7,8", {}, "line 3 has 2 columns, and the other rows have 3"),
        ("1,2\n4,5,6\n7,8\n", {}, "line 2 has 3 columns"),
        ("1\n4,5\n7,8\n", {}, "line 1 has 1 column"),
        ("1 2\n4,5\n7,8\n", {}, "line 1, column 1"),
        ("0,1,2\n3,4,5\n", {}, "--header yes"),
        (",0,1\n0,4,5\n1,6,7\n", {"columns": "2-3"}, "--header yes"),
        ("id,2019\n3,4\n5,6\n", {"columns": "2"}, "line 1, column 1 is not a number"),
        ("n,x\nbob,oops\nann,1\neve,2\n", {"columns": "2"}, "line 2, column 2 is not a number"),
        ("x\noops\n1\n2\n", {}, "line 2, column 1 is not a number"),
        ("a,b\n1,2\n", {"header": "no"}, 'line 1, column 1 is "a"'),
        ("1\t2\n3\t4,000\n", {}, "line 2, column 2 has a comma that may mark"),
        ("1.234;2\n3;4,5\n", {}, "line 2, column 2 has a comma in its number, and line 1"),
        ("1,2,\n3,4,b\n5,6,c\n", {"label_column": "3"}, "line 1, column 3 has no label"),
        ("a,1\nb,2\nTotal,3\n\n", {"columns": "2"}, "leave it out with --rows 2"),
        (ROWS, {"columns": "2-4"}, "no column 4"),
        (ROWS, {"columns": "0"}, "from 1"),
        (ROWS, {"columns": "1,1"}, "twice"),
        (ROWS, {"columns": "1,"}, "missing"),
        (ROWS, {"columns": "age"}, 'no column is named "age"'),
        ("a,a\n1,2\n", {"columns": "a"}, "more than one"),
        (ROWS, {"columns": "1", "label_column": "1"}, "no column is left"),
        (ROWS.encode("utf-16"), {}, "UTF-8"),
        (b"PK\3\4....", {}, "zip"),
        (b"\1\0\2\0" * 10, {}, "not CSV"),
    ],
)
def test_bad_text_is_refused_with_its_place(refusal, text, options, words):
    assert words in refusal(text, **options)


@pytest.mark.parametrize(
    ("first", "last", "dtype"),
    [
        (0, 255, "u1"),
        (127, -128, "i1"),
        (200, -1, "i2"),
        (1, 65535, "u2"),
        (-1, 40000, "i4"),
        (1, 2**32 - 1, "u4"),
        (-1, 2**32 - 1, "f8"),
        (1, 2**40, "f4"),
        (-300, 0.5, "f4"),
        (2**24 + 1, 0.5, "f8"),
        (0.5, 0.1, "f8"),
        (1, 1e300, "f8"),
    ],
)
def test_text_gets_the_narrowest_exact_type(read, first, last, dtype):
    rows = 600_000  # so that the last value widens a table that is stored already
    table = read(f"{first}\n" * rows + f"{last}\n")
    assert table.dtype == dtype
    assert_same(table[:, 0], np.append(np.full(rows, float(first)), last))


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_quoted_line_ends_across_threads_and_windows(read, refusal, rng, line_end):
    count = 40_000
    notes = np.array(["plain", '1,"2",3\n4,5,6\n7,8,9', "\n\n", "x" * 90])
    frame = pd.DataFrame(
        {"a": rng.normal(size=count), "note": rng.choice(notes, count), "b": np.arange(count)}
    )
    frame.loc[count // 2, "note"] = "1,2,3\n" * 400_000
    text = frame.to_csv(index=False, lineterminator=line_end)
    expected = frame[["a", "b"]].to_numpy()
    assert_same(read(text, columns="a,b"), expected)
    assert_same(read(text, columns="a,b", rows=31_111), expected[:31_111])
    line = text.count("\n") + 1
    assert f"line {line}, column 3 is" in refusal(text + "1,x,oops\n", columns="a,b")


@pytest.mark.parametrize("mark", ".,")
def test_numbers_of_every_length_are_the_nearest_float64(read, rng, mark):
    def digits(count):
        return "".join(map(str, rng.integers(0, 10, count)))

    cells = ["9007199254740993", "18446744073709551616", "2.2250738585072011e-308", "1e-400"]
    for _ in range(20_000):
        whole = rng.choice(["0", digits(1), digits(rng.integers(1, 23))])
        fraction = "." + "0" * rng.choice([0, 0, 3, 25]) + digits(rng.integers(0, 23))
        exponent = rng.choice(["", "", f"e{rng.integers(-330, 280)}", f"E+0{digits(1)}"])
        cells.append(rng.choice(["", "-"]) + whole + rng.choice(["", fraction]) + exponent)
    table = np.reshape(cells, (-1, 4))
    text = "\n".join(map(";".join, table)).replace(".", mark)
    assert_same(read(text).ravel(), [float(cell) for cell in cells])


def test_lines_longer_than_the_window(read, rng):
    table = rng.integers(0, 1000, (3, 400_000))
    text = "\n".join(",".join(map(str, row)) for row in table.tolist())
    assert_same(read(text, transpose=1), table.T)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("census1990_head.csv", {}),
        ("covertype_15120.csv", {}),
        ("cpf3.csv", {"header": None}),
        ("higgs_7000.tsv", {"header": None, "sep": "\t"}),
        ("spambase.csv", {"header": None}),
    ],
)
def test_real_tables_equal_pandas(read, corpus, name, options):
    path = corpus / "data" / name
    expected = pd.read_csv(path, dtype=str, **options).to_numpy().astype(float)
    assert_same(read(path.read_bytes()), expected)


# ---- Arrays ----


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("endian", "<>")
@pytest.mark.parametrize("code", [*NUMBER_TYPES, "?", "f2", "g"])
def test_npy_of_any_type_and_order(read, rng, code, endian, order):
    array = np.asarray(rng.uniform(0, 120, (70, 3, 5, 2)).astype(endian + code), order=order)
    table = read(npy(array))
    assert table.dtype == {"?": "u1", "f2": "f4", "g": "f8"}.get(code, code)
    assert_same(table, array.reshape(70, -1))


def test_every_finite_half(read):
    halves = np.arange(2**16, dtype="u2").view("f2")
    halves = halves[np.isfinite(halves)]
    assert_same(read(npy(halves))[:, 0], halves)


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("order", "CF")
def test_npy_selection_passes_over_other_columns(read, rng, order, transpose):
    samples = rng.normal(size=(150_000, 9))
    samples[:, 1] = samples[-1] = np.nan
    saved = np.asarray(samples.T if transpose else samples, order=order)
    options = {"transpose": 1} if transpose else {}
    table = read(npy(saved), columns="9,3-6", label_column=4, rows=149_999, **options)
    assert_same(table, samples[:-1, [8, 2, 4, 5]])


@pytest.mark.parametrize(
    ("code", "dtype"), [(8, "u1"), (9, "i1"), (11, "i2"), (12, "i4"), (13, "f4"), (14, "f8")]
)
def test_idx_keeps_its_type(read, rng, code, dtype):
    array = rng.uniform(0, 120, (5, 4, 3)).astype(">" + dtype)
    table = read(gzip.compress(idx(code, array) + array.tobytes()), piped=True)
    assert table.dtype == dtype
    assert_same(table, array.reshape(5, 12))


BAD_ARRAYS = {
    "row 2, column 3 is NaN": npy(np.array([[1, 2, 3], [4, 5, np.nan]], "f4")),
    "row 1, column 2 is infinite": npy(np.asfortranarray([[1, np.inf], [3, 4]])),
    "not one of real numbers": npy(np.ones(3, complex)),
    "named fields": npy(np.zeros(3, [("a", "f4")])),
    "no rows": npy(np.ones((0, 3))),
    "one array a file": npy(CLEAN) * 2,
    "promises 1000000000000 rows": npy_header((10**12, 8)),
    "cut short": gzip.compress(npy_header((10**8, 8))),
    "impossible size": npy_header((2**40, 2**40)),
    "more than the limit": gzip.compress(npy_header((1, 2**30))),
    "gzip data is damaged": gzip.compress(npy(CLEAN))[:-8] + bytes(8),
}


@pytest.mark.parametrize("words", BAD_ARRAYS)
def test_bad_arrays_are_refused(refusal, words):
    assert words in refusal(BAD_ARRAYS[words])


@pytest.mark.parametrize(
    "whole", [npy(CLEAN), gzip.compress(npy(CLEAN)), gzip.compress(ROWS.encode())], ids="ngt"
)
def test_a_file_cut_anywhere_is_refused(refusal, whole):
    for length in range(6, len(whole)):
        assert "cut short" in refusal(whole[:length])


@pytest.mark.parametrize("form", ["gzip", "fortran", "selected", "text"])
def test_peak_memory_is_the_table_and_little_more(copy, build, form):
    if b"__asan_init" in (build / "copy_table").read_bytes():
        pytest.skip("the sanitizer's own memory hides the reader's")
    table = np.ones((600_000, 10))
    content, options = {
        "gzip": lambda: (gzip.compress(npy(table), 1), {}),
        "fortran": lambda: (npy(np.asfortranarray(table)), {}),
        "selected": lambda: (npy(np.ones((600_000, 20))), {"columns": "2-11"}),
        "text": lambda: (("1," * 9 + "1\n") * 599_999 + "1," * 9 + "0.1\n", {}),
    }[form]()
    process = copy(content, "/dev/null", **options)
    assert int(process.stderr) * 1024 < table.nbytes + 20e6


# ---- Writing ----


@pytest.mark.parametrize("code", NUMBER_TYPES)
def test_written_text_reads_back_exactly(copy, rng, code):
    values = np.frombuffer(rng.bytes(80_000 * np.dtype(code).itemsize), code)
    limits = np.finfo(code) if code[0] == "f" else np.iinfo(code)
    values = np.append(np.array([limits.min, limits.max, 0], code), values[np.isfinite(values)])
    table = values[: 7 * 11_000].reshape(-1, 7)
    text = copy(npy(table), "-").stdout.decode()
    assert_same(np.loadtxt(io.StringIO(text), code, delimiter=","), table)


def test_floats_are_written_as_python_does(copy, rng):
    values = [0.0, -0.0, 1.0, 0.1, 1e15, 1e16, 1e-4, 1e-5, 5e-324, 1200.0, 1.5e300]
    values += (rng.normal(size=2000) * 10.0 ** rng.integers(-8, 20, 2000)).tolist()
    assert copy(npy(np.array(values)), "-").stdout.decode().split() == list(map(repr, values))
