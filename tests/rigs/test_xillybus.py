# SPDX-License-Identifier: Apache-2.0
"""The API suite and the faults through Linux's own Xillybus driver, on an emulated AC701."""

import os
import re
import shutil
import socket
import subprocess

import pytest
from guest import Initramfs, Qemu, guest_folder

SCRIPT = """
insmod /xillybus_class.ko
insmod /xillybus_core.ko
export GATEMILL_SEED={seed} GATEMILL_DEVICE=xillybus
for program in {programs}; do
    $program
    echo "exit $program $?"
done
"""
PROGRAMS = ["xillybus_faults", "test_api_devices"]


@pytest.mark.rig
def test_the_real_driver_serves_the_link(build, tmp_path):
    system = guest_folder("amd64", "xillybus")
    files = Initramfs(tmp_path / "root", system / "bin" / "busybox")
    for program in PROGRAMS:
        files.add_program(build / program)
    files.add_library("libgcc_s.so.1")
    for module in system.glob("drivers/*.ko"):
        shutil.copy(module, files.root)
    script = SCRIPT.format(programs=" ".join(PROGRAMS), seed=os.environ.get("GATEMILL_SEED", "1"))

    ours, theirs = socket.socketpair()
    card = f"x-pci-proxy-dev,id=card,addr=3,fd={theirs.fileno()}"
    with Qemu(
        tmp_path,
        ["qemu-system-x86_64", "-machine", "q35", "-device", card],
        kernel=next(system.glob("boot/vmlinuz-*")),
        initramfs=files.pack(tmp_path / "initramfs", script),
        append="console=ttyS0",
        pass_fds=[theirs.fileno()],
    ) as qemu:
        sockets = [ours.fileno(), qemu.qtest.fileno()]
        with ours, theirs:
            server = subprocess.Popen(
                [build / "xillybus_card", *map(str, sockets), qemu.ram], pass_fds=sockets
            )
        console = qemu.wait(timeout=600)
    print(console)
    assert server.wait(timeout=60) == 0
    assert dict(re.findall(r"^exit (\S+) (\d+)$", console, re.M)) == dict.fromkeys(PROGRAMS, "0")
