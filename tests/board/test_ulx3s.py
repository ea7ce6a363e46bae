# SPDX-License-Identifier: Apache-2.0
"""The ULX3S's flow with the real tools, on the shell and a small kernel.

bench/ulx3s.py does the same with the engine. The frames here follow docs/ulx3s.md, and share no
code with the library's.
"""

import json
import os
import re
import select
import shutil
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.rig

HEADER = struct.Struct("<HHBBHI")
OPENS, MISSED = 1, 2
SESSION = 0x7E7D0001


def make(folder, *words):
    path = f"{folder}/bin:{os.environ['PATH']}:{Path(sys.executable).parent}"
    options = {"env": os.environ | {"PATH": path}, "capture_output": True, "text": True}
    return subprocess.run(["make", "-C", folder, *words], check=False, **options)


def stand_in(folder, name, script):
    (folder / "bin").mkdir(exist_ok=True)
    (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / "bin" / name).chmod(0o755)


@pytest.fixture(scope="module")
def built(gatemill, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ulx3s") / "a project"
    gatemill("project", "--board", "ulx3s", "-o", folder)
    shutil.copy(Path(__file__).with_name("ulx3s_kernel.sv"), folder / "rtl/gm_engine.sv")
    process = make(folder)
    assert process.returncode == 0, process.stdout + process.stderr
    return folder


@pytest.fixture
def copy(built, tmp_path):
    return shutil.copytree(built, tmp_path / "copy")


def test_make_gives_a_bitstream_for_the_85f_and_loads_it(copy):
    start = (copy / "gatemill.bit").read_bytes()[:200]
    assert b"\xff\xff\xbd\xb3" in start
    assert bytes.fromhex("41113043") in start  # the LFE5U-85F's JTAG identity
    stand_in(copy, "openFPGALoader", 'echo "loads $*"')
    assert "loads --board ulx3s gatemill.bit" in make(copy, "load").stdout
    assert "loads --board ulx3s --write-flash gatemill.bit" in make(copy, "load", "FLASH=1").stdout


def test_missed_timing_tries_each_seed_and_clock_and_leaves_no_bitstream(copy):
    (copy / "ulx3s.lpf").touch()
    stand_in(copy, "yosys", 'grep -ho "CLOCK_KHZ = [0-9]*" rtl/*')
    stand_in(copy, "nextpnr-ecp5", 'echo "ERROR: Max frequency" >"$3"; touch nextpnr.json; exit 1')
    process = make(copy, "-s", "SEEDS=7 8", "YOSYS=yosys")
    assert re.findall(r"(\d+) MHz, with seed (\d)", process.stdout) == [
        (mhz, seed) for mhz in ("100", "75", "50") for seed in "78"
    ]
    assert process.stdout.count("CLOCK_KHZ = 75000") == 2  # the PLL's and the shell's
    assert "No try meets timing" in process.stderr
    assert not (copy / "gatemill.bit").exists()


def test_the_floorplan_places_every_multiplier_and_memory_of_the_engine(gatemill, tmp_path):
    gatemill("project", "--board", "ulx3s", "-o", tmp_path / "project")
    make(tmp_path / "project", "NEXTPNR=false")
    netlist = json.loads((tmp_path / "project/gatemill-build/netlist.json").read_text())
    cells = netlist["modules"]["gatemill_top"]["cells"].values()
    for kind, least in [("MULT18X18D", 64), ("DP16KD", 64)]:
        places = [cell["attributes"]["BEL"] for cell in cells if cell["type"] == kind]
        assert len(set(places)) == len(places) >= least


def test_the_report_has_the_routed_figures(gatemill, copy):
    def report(**options):
        path = copy / "report.json"
        process = gatemill("report", copy, "--report", path, env={"YOSYS": "false"}, **options)
        return json.loads(path.read_text()), process.stderr

    fields, _ = report()
    log = (copy / "gatemill-build/nextpnr.log").read_text()
    assert fields["fmax_mhz"] == float(re.findall(r"([\d.]+) MHz \(PASS at 100.00", log)[-1])
    assert fields["lut"] == int(re.search(r"TRELLIS_COMB: +(\d+)", log)[1])
    assert (fields["dsp"], fields["bram"], fields["capacity"]["dsp"]) == (3, 8, 156)
    assert "nextpnr" in fields["source"]

    path = copy / "reports/nextpnr.json"
    routed = json.loads(path.read_text())
    next(iter(routed["fmax"].values()))["achieved"] = 99.5
    path.write_text(json.dumps(routed))
    fields, warnings = report()
    assert fields["fmax_mhz"] == 99.5
    assert "misses its timing" in warnings
    path.write_text(json.dumps(routed)[:-9])
    assert "not whole JSON" in gatemill("report", copy, status=None).stderr


def encode(payload=b"", position=0, flags=0):
    frame = HEADER.pack(position, 0, 0, flags, 1000, SESSION) + payload
    frame += struct.pack("<I", zlib.crc32(frame))
    return b"~" + frame.replace(b"}", b"}]").replace(b"~", b"}^") + b"~"


def frames_from(port):
    """Yields (position, received, flags, payload) of this session."""
    line = b""
    while select.select([port], [], [], 60)[0]:
        *frames, line = (line + os.read(port, 4096)).split(b"~")
        for escaped in filter(None, frames):
            frame = escaped.replace(b"}^", b"~").replace(b"}]", b"}")
            if frame[-4:] == struct.pack("<I", zlib.crc32(frame[:-4])):
                position, received, _, flags, _, session = HEADER.unpack_from(frame)
                if session == SESSION:
                    yield position, received, flags, frame[HEADER.size : -4]


# The host's clock is exact, then 2% fast and 2% slow.
@pytest.mark.parametrize("bit_cycles", [33.333, 32.67, 34])
def test_the_netlist_answers_on_its_pins_and_drops_a_spoilt_frame(build, built, rng, bit_cycles):
    factors = rng.integers(-32768, 32768, (40, 2)).astype("<i2")
    factors[:2] = [[-32768, -32768], [0x7E7D, 0x7D7E]]
    first, second = encode(factors[:25].tobytes()), encode(factors[25:].tobytes(), 25)
    command = [build / "bench-gates", built / "gatemill-build/netlist.json", str(bit_cycles)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as board:
        port = os.open(board.stdout.readline().strip(), os.O_RDWR | os.O_NOCTTY)
        frames = frames_from(port)
        os.write(port, encode(flags=OPENS))
        assert next(frames)[:2] == (0, 0)
        os.write(port, first[:40] + bytes([first[40] ^ 4]) + first[41:] + second)
        assert next(frame for frame in frames if frame[2] & MISSED)[1] == 0
        os.write(port, first + second)
        reply = b""
        while len(reply) < 4 * len(factors):
            position, _, _, payload = next(frames)
            assert position * 4 == len(reply)
            reply += payload
        os.close(port)
        board.communicate()
    wide = factors.view("<i4")[:, 0].astype("i8") * factors[:, 1]
    assert np.frombuffer(reply, "<i4").tolist() == (factors.prod(axis=1) ^ wide >> 16).tolist()
