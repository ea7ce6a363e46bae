# SPDX-License-Identifier: Apache-2.0
"""The kernel tests, as built, on an emulated processor with AVX-512 and VNNI."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from bochs import Guest

ROOT = Path(__file__).parents[2]
SCRIPT = """
for name in {names}; do
    touch /tmp/reached
    GATEMILL_SEED={seed} LD_PRELOAD=/bin/watch_instructions.so WATCH_LIST=/$name.list \\
        WATCH_RESULT=/tmp/reached /bin/$name
    echo "exit $name $?"
    echo reached $name $(cat /tmp/reached)
    rm /tmp/reached
done
"""


def avx512_instructions(program):
    """Maps the offset of each EVEX-coded instruction to (function, place in it, mnemonic)."""
    listing = subprocess.check_output(["objdump", "-dw", "-j.text", program], text=True)
    found = {}
    for start, function, body in re.findall(r"^(\w+) <(.+)>:\n((?:.+\n)*)", listing, re.M):
        for offset, mnemonic in re.findall(r"^ *(\w+):\t62 [^\t]*\t(\S+)", body, re.M):
            found[offset] = function, int(offset, 16) - int(start, 16), mnemonic
    return found


def run_in_guest(programs, instructions, folder):
    guest = Guest(folder, next(ROOT.glob("build/sysroot/kernel/boot/vmlinuz-*")))
    guest.add_program(programs[0].with_name("watch_instructions.so"))
    for program in programs:
        guest.add_program(program)
        offsets = "".join(f"{offset}\n" for offset in instructions[program.name])
        (guest.root / f"{program.name}.list").write_text(offsets)
    names = " ".join(program.name for program in programs)
    seed = os.environ.get("GATEMILL_SEED", "1")
    return guest.run(SCRIPT.format(names=names, seed=seed), timeout=1200)


@pytest.mark.rig
def test_kernels_pass_and_their_avx512_instructions_run(build, tmp_path):
    sources = sorted(ROOT.glob("tests/cpu/test_*.c"))
    programs = [build / source.stem.replace("test_", "test_cpu_", 1) for source in sources]
    instructions = {program.name: avx512_instructions(program) for program in programs}
    guests = min(len(programs), len(os.sched_getaffinity(0)))

    def run_share(index):
        return run_in_guest(programs[index::guests], instructions, tmp_path / str(index))

    with ThreadPoolExecutor(guests) as pool:
        output = "".join(pool.map(run_share, range(guests)))
    print(re.sub(r"^reached .*\n", "", output, flags=re.M))
    statuses = dict(re.findall(r"^exit (\S+) (\d+)$", output, re.M))
    assert statuses == dict.fromkeys(instructions, "0")

    built = {instruction for found in instructions.values() for instruction in found.values()}
    reached = {
        instructions[name][offset]
        for name, offsets in re.findall(r"^reached (\S+)(.*)$", output, re.M)
        for offset in offsets.split()
    }
    print(f"{len(reached)} of {len(built)} AVX-512 instructions ran")
    print("functions not reached:", *sorted({i[0] for i in built} - {i[0] for i in reached}))
    assert len(reached) > len(built) / 2

    def vnni(found):
        return {mnemonic for _, _, mnemonic in found if mnemonic.startswith("vpdp")}

    assert vnni(built)
    assert vnni(reached) == vnni(built)
