# SPDX-License-Identifier: Apache-2.0
"""`gatemill project`: its scripts against stand-in tools, and its RTL against stand-in cores."""

import json
import os
import re
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
TOOLS = ["vivado", "vitis_hls", "v++", "xbutil", "qsys-script", "qsys-generate"]
TOOLS += [f"quartus_{tool}" for tool in ("sh", "map", "sta", "pow", "cpf")]
# Options, shape, top levels.
DESIGNS = {
    "xillybus": (["--board", "ac701"], "ac701", ["gatemill_top"]),
    "xillybus-64": (["--board", "ac701", "--stream-bits", 64], "ac701", ["gatemill_top"]),
    "xdma": (["--board", "ac701", "--link", "xdma"], "ac701", ["gatemill_top"]),
    "alveo": (["--board", "alveo-u50"], "alveo", ["gatemill"]),
    "de10": (["--board", "de10-nano"], "de10", ["gatemill", "gatemill_top"]),
}


def execute(*words, fails=False, **options):
    process = subprocess.run(
        list(map(str, words)), capture_output=True, text=True, check=False, **options
    )
    assert (process.returncode != 0) == fails, process.stdout + process.stderr
    return process.stdout + process.stderr


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def defaults(folder):
    header = (folder / "rtl/gm_engine.sv").read_text().split(") (")[0]
    return {name: int(value) for name, value in re.findall(r"int (\w+) = (\d+)", header)}


def xillybus_module(bits):
    down, up = f"user_w_write_{bits}", f"user_r_read_{bits}"
    return f"""module xillybus (
    input wire PCIE_PERST_B_LS, PCIE_REFCLK_P, PCIE_REFCLK_N,
    input wire [3:0] PCIE_RX_P, PCIE_RX_N,
    output wire [3:0] PCIE_TX_P, PCIE_TX_N, GPIO_LED,
    output wire bus_clk, quiesce, {down}_wren, {down}_open, {up}_rden, {up}_open,
    input wire {down}_full, {up}_empty, {up}_eof,
    output wire [{bits - 1}:0] {down}_data,
    input wire [{bits - 1}:0] {up}_data
);
endmodule
"""


def xillybus_core(bits):
    return {
        "corebundle/xillybus.v": xillybus_module(bits),
        "corebundle/xillybus_core.v": "// generated\n",
        "corebundle/xillybus_core.edf": "generated",
    }


def xillybus_bundle(part="xc7a200tfbg676-2"):
    """A folder with the layout of the vendor's demo bundle."""
    pins = ["PCIE_PERST_B_LS", *(f"GPIO_LED[{bit}]" for bit in range(4))]
    return {
        "demo/core/xillybus_core.ngc": "demo",
        "demo/verilog/src/xillybus.v": xillybus_module(32),
        "demo/verilog/src/xillybus_core.v": "// demo\n",
        "demo/verilog/src/xillydemo.v": "module xillydemo;\nendmodule\n",
        "demo/verilog/vivado/earlier_build.log": "",
        "demo/vivado-essentials/xillydemo.xdc": "".join(
            f"set_property -dict {{PACKAGE_PIN A1 IOSTANDARD LVCMOS33}} [get_ports {{{pin}}}]\n"
            for pin in pins
        ),
        "demo/verilog/xillydemo-vivado.tcl": f"""
            set root [file dirname [info script]]
            create_project xillydemo $root/vivado -part {part}
            add_files [glob $root/src/*.v $root/../core/* $root/../vivado-essentials/*.xdc]
            set_property top xillydemo [current_fileset]""",
    }


@pytest.fixture
def project(gatemill, tmp_path):
    def call(*options, **keywords):
        gatemill("project", *options, "-o", tmp_path / "project", **keywords)
        return tmp_path / "project"

    return call


@pytest.fixture
def make(tmp_path):
    """Runs make in a folder, with the stand-ins first on the PATH."""
    script = HERE / "vendor_tools.tcl"
    stand_ins = {tool: f'#!/bin/sh\nexec tclsh "{script}" {tool} "$@"\n' for tool in TOOLS}
    for path in write_files(tmp_path / "bin", stand_ins).iterdir():
        path.chmod(0o755)

    def call(folder, *words, fails=False, slack="0.1"):
        env = {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}", "SLACK": slack}
        return execute("make", "-C", folder, *words, fails=fails, env=env)

    return call


def reported(gatemill, folder):
    gatemill("report", folder, "--report", folder / "report.json", env={"YOSYS": "false"})
    return json.loads((folder / "report.json").read_text())


# ---- RTL ----------------------------------------------------------------------------------------


@pytest.mark.parametrize("design", DESIGNS)
def test_the_engine_has_the_boards_shape(project, design):
    options, shape, _ = DESIGNS[design]
    line = re.search(rf"SHAPE\({shape},.*", (ROOT / "src/board/shapes.def").read_text())[0]
    wanted = {name.upper(): int(value) for name, value in re.findall(r"\.(\w+) = (\d+)", line)}
    wanted |= {"RUNS_NETWORKS": 1, "DSP48E2_CASCADE": int(design == "alveo")}
    wanted |= {"STREAM_BITS": 64} if 64 in options else {}
    folder = project(*options)
    assert wanted.items() <= defaults(folder).items()
    for path, text in contents(folder).items():
        assert not re.search(rb"@[A-Z_]+@|@parts", text or b""), path


@pytest.mark.parametrize(
    ("only", "left_out"),
    [
        ("kmeans", {"RUNS_NETWORKS", "SUM_WORDS", "PERCEPTRON_INPUTS"}),
        ("kmeans-fit", {"RUNS_NETWORKS", "PERCEPTRON_INPUTS"}),
        ("inference", {"SUM_WORDS", "PERCEPTRON_INPUTS"}),
    ],
)
def test_only_leaves_parts_out(project, only, left_out, tmp_path):
    whole = defaults(project("--board", "alveo-u55c"))
    folder = project("--board", "alveo-u55c", "--only", only)
    assert defaults(folder) == {name: 0 if name in left_out else whole[name] for name in whole}
    sources = sorted(folder.glob("rtl/*.sv"))
    execute("iverilog", "-g2012", "-s", "gm_engine", "-o", tmp_path / "engine", *sources)


@pytest.mark.parametrize("design", DESIGNS)
def test_top_levels_join_every_port(project, design, tmp_path):
    options, _, tops = DESIGNS[design]
    folder = project(*options)
    cores = [HERE / "vendor_cores.v", tmp_path / "xillybus.v"]
    cores[1].write_text(xillybus_module(defaults(folder)["STREAM_BITS"]))
    sources, plain = sorted(folder.glob("rtl/*.sv")), sorted(folder.glob("rtl/*.v"))
    execute("iverilog", "-g2012", "-o", tmp_path / "glob", *sources)
    for top in tops:
        words = ["--lint-only", "-Wall", "-Wno-fatal", "+1364-2001ext+v", "--top-module", top]
        output = execute("verilator", *words, *sources, *plain, *cores)
        # The stand-ins are empty, and outputs may be left open.
        complaints = re.findall(r"%Warning-(\w+): \S*/rtl/gatemill\w*\.v.*", output)
        assert set(complaints) <= {"PINCONNECTEMPTY", "SYMRSVDWORD"}, output


# ---- Scripts ------------------------------------------------------------------------------------


def test_xdma_builds_loads_and_reports(gatemill, project, make):
    folder = write_files(project("--board", "ac701", "--link", "xdma"), {"build/mine": ""})
    assert "programmed" in make(folder, "load", "clean")
    assert (folder / "build/mine").exists()
    facts = (folder / "gatemill.bit").read_text().splitlines()
    assert {"part xc7a200tfbg676-2", "xdma_0 CONFIG.xdma_axi_intf_mm AXI_Stream"} <= set(facts)
    report = reported(gatemill, folder)
    assert (report["lut"], report["fmax_mhz"], report["watts"]) == (31250, 156.25, 2.875)

    project("--board", "ac701", "--link", "xdma")
    make(folder, "--question", "gatemill.bit")


@pytest.mark.parametrize("design", ["xdma", "de10"])
def test_no_bitstream_is_left_when_timing_is_missed(project, make, design):
    folder = project(*DESIGNS[design][0])
    make(folder)
    assert "iming" in make(folder, "--always-make", fails=True, slack="-0.1")
    assert not [*folder.glob("*.bit"), *folder.glob("*.rbf")]


@pytest.mark.parametrize("bits", [64, 128])
def test_xillybus_takes_the_users_core(project, make, tmp_path, bits):
    core = write_files(tmp_path / "my [core]", xillybus_core(bits) | xillybus_bundle())
    before = contents(core)
    folder = project("--board", "ac701", "--stream-bits", bits, "--xillybus-core", core)
    assert "programmed" in make(folder, "load")
    facts = set((folder / "gatemill.bit").read_text().splitlines())
    assert {"file xillybus_core.edf", "current_fileset top gatemill_top"} <= facts
    assert not {"file xillybus_core.ngc", "file xillydemo.v"} & facts
    assert (folder / "xillybus/verilog/src/xillybus.v").read_text() == xillybus_module(bits)
    assert not (folder / "xillybus/verilog/vivado").exists()
    assert contents(core) == before

    before = contents(folder / "xillybus")
    project("--board", "ac701", "--stream-bits", bits, "--only", "kmeans")
    project("--board", "ac701", "--stream-bits", 192 - bits, status=1)
    assert contents(folder / "xillybus") == before


def test_xillybus_says_what_is_missing(gatemill, make, tmp_path):
    def attempt(files, status=0):
        shutil.rmtree(tmp_path / "core", ignore_errors=True)
        core = ["--xillybus-core", write_files(tmp_path / "core", files)] if files else []
        options = ["--board", "ac701", "--stream-bits", 64, "-o", tmp_path / "p", *core]
        process = gatemill("project", *options, status=status)
        return process.stdout + process.stderr

    assert re.search("xillybus_write_64.*xillybus_read_64.*asynchronous", attempt({}), re.S)
    assert "core is missing" in make(tmp_path / "p", fails=True)
    assert "demo bundle" in attempt(xillybus_core(64))
    assert "lacks xillybus_write_64" in attempt(xillybus_core(128) | xillybus_bundle(), 1)
    assert "no xillybus.v" in attempt({"notes.txt": ""}, 1)
    assert "netlist" in attempt({"xillybus.v": xillybus_module(64)}, 1)
    attempt(xillybus_core(64) | xillybus_bundle("xc7k325tffg900-2"))
    assert "another FPGA" in make(tmp_path / "p", fails=True)


@pytest.mark.parametrize(("card", "units"), [("u50", 1), ("u55c", 4), ("u55c", 31)])
def test_alveo_units_have_banks_of_their_own(gatemill, project, make, card, units):
    folder = project("--board", f"alveo-{card}", "--units", units)
    assert "programmed" in make(folder, "load")
    facts = (folder / "gatemill.xclbin").read_text()
    assert len(set(re.findall(r"^bank \d+", facts, re.M))) == units
    assert f"platform xilinx_{card}_" in facts
    assert f"part xc{card}-" in facts
    assert "kernel gatemill ap_ctrl_chain" in facts
    assert "job.ASSOCIATED_BUSIF value m_axi_gmem" in facts
    package = (ROOT / "rtl/shell/gm_vitis_pkg.sv").read_text()
    for name in ("job", "list_bytes", "watchdog", "reset"):
        offset = re.search(rf"int {name.upper()} = 'h(\w+)", package)[1]
        assert f"\n{name} address_offset 0x{offset}\n" in facts
    assert reported(gatemill, folder)["watts"] == 2.875
    make(folder, "clean")
    make(folder, "--question", "gatemill.xclbin")


def test_de10_builds_and_fills_a_card(gatemill, project, make, tmp_path):
    folder = project("--board", "de10-nano")
    card = write_files(tmp_path / "SD CARD", {"boot.scr": "the user's"})
    tree = "/dts-v1/; / { soc { #address-cells = <1>; #size-cells = <1>; }; };"
    execute("dtc", "-o", card / "socfpga_de10.dtb", input=tree)
    assert "SD=" in make(folder, "load", fails=True)
    assert "Warning" not in make(folder, "--always-make", "load", f"SD={card}")
    make(folder, "load", f"SD={card}")

    assert [path.read_text() for path in card.glob("*~")] == ["the user's"]
    assert re.search(rb"fpga load.*bridge enable.*bootz", (card / "boot.scr").read_bytes(), re.S)
    facts = set((card / "gatemill.rbf").read_text().splitlines())
    assert {"hps F2SDRAM_Width 128", "clock clockFrequency 100000000", "PIN_V11 clk_50"} <= facts
    assert "hps.h2f_lw_axi_master/unit.control baseAddress 0x0" in facts
    assert "hps.f2h_irq0/unit.irq irqNumber 0" in facts
    for node, name, value in [
        ("gatemill@ff200000", "reg", "ff200000 1000"),
        ("gatemill@ff200000", "interrupts", "0 28 4"),
        ("gatemill-buffer", "size", "4000000"),
    ]:
        assert (
            execute("fdtget", "-tx", card / "gatemill.dtb", f"/soc/{node}", name).strip() == value
        )
    report = reported(gatemill, folder)
    assert (report["lut"], report["fmax_mhz"], report["watts"]) == (12345, 108.25, 1.2505)

    write_files(card, {"extlinux/extlinux.conf": ""})
    assert "extlinux.conf" in make(folder, "load", f"SD={card}", fails=True)


@pytest.mark.parametrize(
    ("design", "name", "old", "new"),
    [
        ("xdma", "ac701.xdc", "GPIO_LED[3]", "GPIO_LED[4]"),
        ("xdma", "rtl/gm_fifo.sv", "module gm_fifo", "module other"),
        ("alveo", "link.cfg", "m_axi_gmem", "m_axi_other"),
        ("de10", "gatemill_hw.tcl", "Input 128", "Input 64"),
        ("de10", "system.tcl", "add_connection clock.clk hps.f2h_sdram0_clock", ""),
    ],
)
def test_the_stand_ins_catch_faults(project, make, design, name, old, new):
    path = project(*DESIGNS[design][0]) / name
    path.write_text(path.read_text().replace(old, new))
    make(path.parents[name.count("/")], fails=True)


# ---- Options and the folder ---------------------------------------------------------------------


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "--board is missing"),
        (["--board", "zcu104"], "choose from"),
        (["--board", "ac701", "--link", "usb"], "xillybus or xdma"),
        (["--board", "alveo-u50", "--link", "xdma"], "it has xrt"),
        (["--board", "ac701", "--units", 2], "at most 1 unit"),
        (["--board", "alveo-u50", "--units", 32], "at most 31"),
        (["--board", "alveo-u50", "--units", 0], "from 1"),
        (["--board", "ac701", "--stream-bits", 32], "128 or 64"),
        (["--board", "ac701", "--link", "xdma", "--stream-bits", 64], "must be 128 on"),
        (["--board", "de10-nano", "--xillybus-core", "."], "no use for"),
        (["--board", "ac701", "--only", "cats"], "kmeans"),
    ],
)
def test_wrong_options_write_nothing(gatemill, tmp_path, options, words):
    assert words in gatemill("project", *options, "-o", tmp_path / "p", status=2).stderr
    assert not contents(tmp_path)


def test_a_new_project_replaces_the_old_and_keeps_the_users_files(gatemill, project, tmp_path):
    mine = {"notes.txt": "mine", "rtl/mine.sv": "mine"}
    folder = write_files(project("--board", "de10-nano"), mine | {"boot.cmd": "edited"})
    project("--board", "alveo-u50")
    gatemill("project", "--board", "alveo-u50", "-o", "new/parents/", cwd=tmp_path)
    fresh = write_files(tmp_path / "new/parents", mine | {"boot.cmd": "edited"})
    execute("diff", "-r", folder, fresh)


@pytest.mark.parametrize("has_project", [False, True])
def test_a_users_file_in_the_way_stops_everything(gatemill, project, tmp_path, has_project):
    if has_project:
        project("--board", "ac701")
    before = contents(write_files(tmp_path / "project", {"rtl/gm_engine.sv": "mine"}))
    process = gatemill("project", "--board", "de10-nano", "-o", tmp_path / "project", status=1)
    assert "gm_engine.sv is yours" in process.stderr
    assert contents(tmp_path / "project") == before


@pytest.mark.parametrize("has_project", [False, True])
def test_a_full_disk_changes_nothing(project, tmp_path, has_project):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))

    if has_project:
        project("--board", "ac701")
    before = contents(tmp_path)
    project("--board", "de10-nano", status=1, preexec_fn=limit)
    assert contents(tmp_path) == before


def test_a_file_is_no_folder(gatemill, tmp_path):
    write_files(tmp_path, {"file": "mine"})
    for name, status in [("file", 1), ("file/below", 1), ("absent/../up", 1), ("", 2)]:
        gatemill("project", "--board", "ac701", "-o", name, status=status, cwd=tmp_path)
    assert contents(tmp_path) == {tmp_path / "file": b"mine"}


@pytest.mark.parametrize("design", ["xdma", "alveo", "de10"])
def test_a_stream_kernel_goes_through_the_scripts(project, make, design):
    folder = project(*DESIGNS[design][0], "--kernel", ROOT / "examples/loopback")
    make(folder)
    assert [
        path for path in folder.glob("gatemill.*") if path.suffix in (".bit", ".xclbin", ".rbf")
    ]


@pytest.mark.parametrize(
    ("design", "language", "source"),
    [
        ("xdma", "vhdl", "model.vhd"),
        ("de10", "vhdl", "model.vhd"),
        ("alveo", "vhdl", "model.vhd"),
        ("xdma", "c", "gm_hls_kernel.v"),
        ("alveo", "c", "gm_hls_kernel.v"),
    ],
)
def test_a_circuit_goes_through_the_scripts(
    design, language, source, project, make, gatemill, save, rng, tmp_path
):
    rows, circuit = save("rows", rng.integers(0, 16, (50, 3))), tmp_path / "circuit"
    centroids = save("centroids", rng.integers(0, 16, (4, 3)))
    gatemill("hdl", centroids, "--calibrate", rows, "-o", circuit, "--lang", language)
    folder = project(*DESIGNS[design][0], "--kernel", circuit)
    make(folder)
    (made,) = (p for p in folder.glob("gatemill.*") if p.suffix in (".bit", ".xclbin", ".rbf"))
    assert source in made.read_text()
