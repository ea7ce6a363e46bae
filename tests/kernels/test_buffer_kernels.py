# SPDX-License-Identifier: Apache-2.0
"""`gatemill new --style buffers`, and what sim makes of its kernels once they are edited."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
LANGUAGES = ["verilog", "c"]

# Checks its inputs, and writes its arguments as its output.
VPP = """#!/bin/sh
set -e
all="$*"
while [ $# -gt 0 ]; do
    case $1 in
    --compile | --link) ;;
    --output) output=$2; shift ;;
    --config) test -f "$2"; shift ;;
    --target | --platform | --kernel | --temp_dir) shift ;;
    *) inputs=$(cat "$1") ;;
    esac
    shift
done
printf '%s\\n%s\\n' "$all" "$inputs" >"$output"
"""


@pytest.fixture(autouse=True)
def _shared_cache(build, monkeypatch):
    if not any(build.glob("libgatemill-sim-*.so")):
        pytest.skip("built without the simulator")
    monkeypatch.setenv("XDG_CACHE_HOME", str(build / "cache"))


def execute(*words, fails=False, **options):
    process = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    assert (process.returncode != 0) == fails, process.stdout + process.stderr
    return process.stdout + process.stderr


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def new(gatemill, tmp_path):
    def call(language="verilog", name="vadd"):
        gatemill("new", tmp_path / name, "--style", "buffers", "--lang", language)
        execute("make", "-C", tmp_path / name, "host")
        return tmp_path / name

    return call


def host(folder, *lengths, options="", path=".", fails=False):
    device = f"sim?kernel={path}{options}"
    return execute(folder / "host", device, *map(str, lengths), cwd=folder, fails=fails)


def cycles(printed):
    return int(re.search(r"(\d+) cycles", printed)[1])


def test_the_example_passes_in_both_languages(build, tmp_path):
    variables = [f"GATEMILL={build}/gatemill", f"OUTPUT={tmp_path}"]
    printed = execute("make", "-C", ROOT / "examples/vadd", *variables)
    assert printed.count(": right") == 16
    assert "warning" not in printed
    rtl = list(tmp_path.glob("verilog/vadd/rtl/*"))
    execute("verilator", "--lint-only", "-Wall", *rtl)
    execute("iverilog", "-g2001", "-o", tmp_path / "icarus", *rtl)


@pytest.mark.parametrize("language", LANGUAGES)
def test_an_installed_copy_serves_whatever_the_paths(build, tmp_path, language):
    odd = tmp_path / "it's a $HOME #1, `x` (é)"
    execute("cmake", "--install", build, "--prefix", tmp_path / "first")
    (tmp_path / "first").rename(odd)
    command = [odd / "bin/gatemill", "new", odd / "vadd", "--style=buffers", "--lang", language]
    execute(*command)
    assert str(ROOT) not in (odd / "vadd/Makefile").read_text()
    assert "PASSED" in execute("make", "-C", odd / "vadd", "test")
    assert "PASSED" in host(odd / "vadd", 5, path=odd / "vadd")


@pytest.mark.parametrize("name", ["9lives", "my-kernel", "module", "int", "a__b", "x" * 31, "."])
def test_a_name_that_no_kernel_can_have_is_refused(gatemill, tmp_path, name):
    gatemill("new", name, "--style", "buffers", cwd=tmp_path, status=2)
    assert not any(tmp_path.iterdir())


def test_an_edit_is_kept_and_is_what_runs(new, gatemill):
    folder = new("c", "Mine_2")
    assert "PASSED" in host(folder, 40)
    edit(folder / "hls/Mine_2.c", "lane] + b[", "lane] OPERATOR b[")
    edit(folder / "hls/Mine_2.c", "#define LANES", '#include "operator.h"\n#define LANES')
    for operator, verdict in [("+", "PASSED"), ("-", "WRONG: out[0]")]:
        (folder / "hls/operator.h").write_text(f"#define OPERATOR {operator}\n")
        assert verdict in host(folder, 40, fails=operator == "-")
    assert "edited" in gatemill("new", folder, "--style=buffers", "--lang=c", status=1).stderr


def test_the_rate_is_the_memorys_or_16_a_cycle(new):
    folder, n = new(), 100_000
    a_bank = 12.5e9 / 300e6 / 4
    assert 0.95 * a_bank < n / cycles(host(folder, n)) < a_bank
    assert 15 < n / cycles(host(folder, n, options="&bandwidth=25000")) < 16
    (folder / "link.cfg").unlink()
    assert 0.95 * a_bank / 3 < n / cycles(host(folder, n)) < a_bank / 3


def test_any_length_survives_stalls(new, rng):
    folder = new()
    lengths = [*range(35), 255, 256, 257, 4095, 4097, *rng.integers(1, 30_000, 6)]
    printed = host(folder, *lengths, options="&stall=7", path="rtl/vadd.v")
    assert printed.count(": right") == len(lengths)
    assert cycles(host(folder, 9000, options="&stall=7")) > 1.2 * cycles(host(folder, 9000))


@pytest.mark.parametrize(
    ("file", "old", "wrong", "words"),
    [
        ("rtl/vadd.v", ".address_i(b)", ".address_i(a)", "m_axi_b: a read went outside"),
        ("rtl/vadd.v", ".address_i(out)", ".address_i(out + 64'd128)", "past the end of an array"),
        ("rtl/vadd.v", "  reg rst;", "  reg rst;\n  always @(posedge start) $finish;", "$finish"),
        ("rtl/vadd_compute.v", "integer lane;", "integer lane", "rtl/vadd_compute.v:2"),
        ("kernel.xml", '"0" port="m_axi_a"', '"0" port="m_axi_x"', "output m_axi_x_arvalid"),
        ("kernel.xml", 'id="3"', 'id="2"', "an id of its own"),
        ("kernel.xml", 'name="vadd"', 'name="vsub"', 'kernel.xml: no <kernel name="vadd">'),
        ("link.cfg", "HBM[1]", "DDR[1]", "link.cfg:8: alveo-u55c has no bank 'DDR[1]'"),
        ("link.cfg", "vadd_1.b", "vadd_1.c", "no buffer argument or port 'c'"),
        ("link.cfg", "vadd_1.b", "vadd_2.b", "there is no unit vadd_2"),
    ],
)
def test_a_mistake_is_named(new, file, old, wrong, words):
    folder = new()
    edit(folder / file, old, wrong)
    assert words in host(folder, 1, fails=True)


def test_cpp_with_two_units_and_a_range_of_banks(new):
    folder = new("c")
    source = (folder / "hls/vadd.c").rename(folder / "hls/vadd.cpp")
    edit(source, "void vadd(", 'extern "C" void vadd(')
    (folder / "link.cfg").write_bytes(
        b"\xef\xbb\xbfnk = vadd:2:left.right\r\nsp=left.M_AXI_GMEM0:HBM[4:7] # wide\r\n"
    )
    assert "PASSED" in host(folder, 5000)
    edit(folder / "host.c", 'device, "vadd"', 'device, "middle"')
    execute("make", "-C", folder, "host")
    assert "but vadd (left), vadd (right)" in host(folder, fails=True)


def test_other_uses_of_the_device_are_refused(new, gatemill, save):
    folder, rows = new("c"), save("rows", np.eye(3))
    device = f"sim?kernel={folder}"
    assert "not the Gatemill engine" in gatemill("run", rows, rows, "-d", device, status=2).stderr
    assert "needs an Alveo card" in execute(
        folder / "host", f"sim:ac701?kernel={folder}", fails=True
    )
    assert "No such file" in host(folder, path="absent", fails=True)
    assert "a kernel is a .v" in host(folder, path="link.cfg", fails=True)


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_xclbin_rules_run_against_stand_ins(new, tmp_path, language):
    folder, tools = new(language), tmp_path / "bin"
    tools.mkdir()
    assert shutil.which("tclsh")
    script = ROOT / "tests/board/vendor_tools.tcl"
    (tools / "vivado").write_text(f'#!/bin/sh\nexec tclsh "{script}" vivado "$@"\n')
    (tools / "v++").write_text(VPP)
    for tool in tools.iterdir():
        tool.chmod(0o755)
    environment = os.environ | {"PATH": f"{tools}:{os.environ['PATH']}"}
    for target in ("hw", "hw_emu"):
        execute("make", "-C", folder, "xclbin", f"TARGET={target}", env=environment)
        linked = (folder / "vadd.xclbin").read_text()
        assert linked.count(f"--target {target} ") == (2 if language == "c" else 1)
    assert ("--kernel vadd" if language == "c" else "associate -busif m_axi_out") in linked
