# SPDX-License-Identifier: Apache-2.0
"""The engine is pipelined for 300 MHz: few LUTs lie between one register and the next.

`python tests/rtl/test_logic_depth.py NETLIST.json` lists the deepest paths of any Xilinx netlist.
"""

import functools
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from formal import find_yosys
from test_engine_rtl import ENGINE, RTL

MOST_LEVELS = 4
# The inputs that reach a cell's outputs within the cycle, and whether it costs a LUT.
THROUGH = [
    (r"LUT\d|INV", r".*", 1),
    (r"RAM\d+[MX].*", r"ADDR[A-H]|DPRA\d*|A\d*", 1),
    (r"SRL.*", r"A\d*", 1),
    (r"MUXF\d|CARRY\d", r".*", 0),
]


def deepest_paths(netlist):
    """(levels, name) for each input of a register, memory or DSP, the deepest first."""
    module = next(m for m in netlist["modules"].values() if "top" in m["attributes"])
    names = {
        bit: name
        for name, net in sorted(module["netnames"].items(), key=lambda item: -len(item[0]))
        for bit in net["bits"]
        if not net["hide_name"]
    }
    sources, ends = {}, []
    for cell_name, cell in module["cells"].items():
        rules = [rule[1:] for rule in THROUGH if re.fullmatch(rule[0], cell["type"])]
        passing, cost = rules[0] if rules else ("", 0)
        ports = {"input": {}, "output": {}}
        for port, bits in cell["connections"].items():
            ports[cell["port_directions"][port]][port] = bits
        outputs = [bit for bits in ports["output"].values() for bit in bits]
        inputs = []
        for port, bits in ports["input"].items():
            if re.fullmatch(passing, port):
                inputs += bits
            else:
                ends += [(bit, names.get(outputs[0], cell_name)) for bit in bits]
        if inputs:
            sources |= dict.fromkeys(outputs, (cost, inputs))

    @functools.cache
    def levels(bit):
        if bit not in sources:
            return 0
        cost, inputs = sources[bit]
        return cost + max(map(levels, inputs))

    return sorted({(levels(bit), name) for bit, name in ends}, reverse=True)


def assert_shallow(folder, sources, top, **parameters):
    """Maps for depth: the usual mapper lets any path grow as slow as the slowest carry chain."""
    for source in [*sources, *RTL.glob("engine/*.svh")]:
        shutil.copy(source, folder)
    synthesis = f"synth_xilinx -family xcup -flatten -noiopad -top {top}"
    steps = [
        f"read_verilog -sv {' '.join(source.name for source in sources)}",
        *(f"chparam -set {name} {value} {top}" for name, value in parameters.items()),
        f"{synthesis} -run :map_luts",
        "abc -lut 6",
        "techmap -map +/xilinx/lut_map.v -map +/xilinx/cells_map.v -D LUT_WIDTH=6",
        "clean; hierarchy -purge_lib; blackbox =A:whitebox; proc; write_json netlist.json",
    ]
    subprocess.run([find_yosys(), "-qq", "-p", "; ".join(steps)], cwd=folder, check=True)
    paths = deepest_paths(json.loads((folder / "netlist.json").read_text()))
    assert 2 <= paths[0][0] <= MOST_LEVELS, paths[:20]


@pytest.mark.rig
def test_no_path_is_deeper_than_four_luts(tmp_path):
    # Lanes are copies of each other, and memory sizes add little logic, so a small shape will do.
    sizes = dict.fromkeys(["WEIGHT_WORDS", "ROW_WORDS", "PARAM_TILES", "SUM_WORDS"], 512)
    assert_shallow(tmp_path, ENGINE, "gm_engine", LANES=1, PERCEPTRON_INPUTS=2048, **sizes)


if __name__ == "__main__":
    for depth, end in deepest_paths(json.loads(Path(sys.argv[1]).read_text()))[:60]:
        print(depth, end)
