# SPDX-License-Identifier: Apache-2.0
"""The ctypes declarations, held to the headers by the compiler."""

import ctypes
import re
import subprocess
import sysconfig
from pathlib import Path

import gatemill
import pytest
from gatemill import _errors, _library, _rows, _structs

ROOT = Path(__file__).parents[2]
HEADERS = [*(ROOT / "include").rglob("*.h"), ROOT / "python/shim/shortcut.h"]
DECLARATIONS = re.sub(r"//.*", "", "".join(header.read_text() for header in HEADERS))
STRUCTS = {name: kind for name, kind in vars(_structs).items() if name.startswith("gm_")}
REALS = 8  # by __builtin_classify_type


def assert_compiles(lines, *flags, first=""):
    source = "\n".join([first, '#include "gatemill/binding.h"', '#include "shortcut.h"', *lines])
    words = ["cc", "-fsyntax-only", "-Werror", f"-I{ROOT}/include", f"-I{ROOT}/python/shim", *flags]
    process = subprocess.run(
        [*words, "-xc", "-"], input=source, text=True, capture_output=True, check=False
    )
    assert process.returncode == 0, process.stderr


def holds(condition):
    return f'_Static_assert({condition}, "{condition}");'


def layout(name, struct):
    yield holds(f"sizeof({name}) == {ctypes.sizeof(struct)}")
    for field, kind in struct._fields_:
        member, place = f"(({name} *)0)->{field}", getattr(struct, field)
        yield holds(f"offsetof({name}, {field}) == {place.offset}")
        yield holds(f"sizeof({member}) == {place.size}")
        is_real = kind is ctypes.c_double
        yield holds(f"(__builtin_classify_type({member}) == {REALS}) == {int(is_real)}")


def test_every_struct_has_the_size_and_offsets_of_its_header():
    assert_compiles([line for name, struct in STRUCTS.items() for line in layout(name, struct)])


def test_that_check_notices_a_field_out_of_place():
    class Swapped(ctypes.Structure):
        _fields_ = _structs.gm_compile_options._fields_[::-1]

    with pytest.raises(AssertionError, match="offsetof"):
        assert_compiles(layout("gm_compile_options", Swapped))


@pytest.mark.parametrize("name", STRUCTS)
def test_no_field_hides_in_padding(name):
    body = re.search(rf"typedef struct {name} {{(.*?)}} {name};", DECLARATIONS, re.S)[1]
    body = re.sub(r"\(\*(\w+)\)\(.*?\)", r"\1", body)
    names = re.findall(r"(\w+)(?:\[\w+\])?[,;]", body)
    assert [field for field, _ in STRUCTS[name]._fields_] == names


def spellings(declared):
    """The words of SIGNATURES that suit this C type."""
    base, stars = re.findall(r"\w+", declared.replace("const", ""))[0], declared.count("*")
    if not stars:
        words = {"gm_status": "status", "size_t": "size", "gm_type": "int", "gm_stage": "int"}
        return {words.get(base, base)}
    if stars > 1:
        return {"*"} if base == "char" else {"**"}
    return {"text"} if base == "char" else {"*", f"{base}*"}


@pytest.mark.parametrize("name", _library.SIGNATURES)
def test_every_function_has_the_signature_of_its_header(name):
    result, arguments = re.search(
        rf"GM_API ([^;(]*)\bgm_{name}\((.*?)\);", DECLARATIONS, re.S
    ).groups()
    declared = [result] + ([] if arguments == "void" else arguments.split(","))
    for word, kind in zip(_library.SIGNATURES[name].split(), declared, strict=True):
        assert word in spellings(kind)
    assert getattr(_library.gm, name)


def test_enumerations_are_in_the_order_of_the_headers():
    types = [holds(f"GM_{kind.name.upper()} == {index}") for index, kind in enumerate(_rows.TYPES)]
    kinds = {
        "USAGE": gatemill.UsageError,
        "INPUT": gatemill.InputError,
        "IO": gatemill.FileError,
        "MEMORY": _errors.OutOfMemoryError,
        "DEVICE": gatemill.DeviceError,
        "TIMEOUT": gatemill.DeviceTimeoutError,
        "TOLERANCE": gatemill.ToleranceError,
    }
    errors = [holds(f"GM_ERROR_{name} == {_errors._KINDS.index(kinds[name])}") for name in kinds]
    assert_compiles([*types, *errors, holds(f"GM_ERROR_STOPPED == {_errors.STOPPED}")])


def test_the_shim_declares_what_python_h_does():
    pairs = {
        ("python_buffer", "Py_buffer"): "buf obj len itemsize ndim format shape strides internal",
        ("python_method", "PyMethodDef"): "ml_name ml_meth ml_flags ml_doc",
    }
    lines = [
        holds(f"offsetof({own}, {field}) == offsetof({real}, {field})")
        for (own, real), fields in pairs.items()
        for field in fields.split()
    ]
    lines += [holds(f"sizeof({own}) == sizeof({real})") for own, real in pairs]
    lines += [
        holds("PYTHON_FASTCALL == METH_FASTCALL && PYTHON_WRITABLE == PyBUF_WRITABLE"),
        holds("PYTHON_STRIDES_AND_FORMAT == PyBUF_RECORDS_RO"),
    ]
    first = "#define Py_LIMITED_API 0x030b0000\n#include <Python.h>"
    assert_compiles(lines, f"-I{sysconfig.get_paths()['include']}", first=first)


def test_every_public_name_loads():
    typed = re.findall(r"import (\w+) as \1", Path(gatemill.__file__).read_text())
    assert sorted(typed) == sorted(gatemill.__all__)
    assert all(getattr(gatemill, name) for name in gatemill.__all__)


def test_models_need_neither_scikit_learn_nor_dask(python):
    code = """import sys, gatemill
labels = gatemill.load([[0, 0], [5, 5]]).predict([[4, 4]])
print(labels, {"sklearn", "dask", "pandas"} & set(sys.modules))"""
    assert python(code) == "[1] set()\n"
