# SPDX-License-Identifier: Apache-2.0
"""Linux guests with no disk and no network: their files, and QEMU to run them."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

SYSROOT = Path(__file__).parents[2] / "build" / "sysroot"
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
sh /script >{output} 2>&1
poweroff -f
"""


def guest_folder(architecture, setup_group):
    """What `prepare_guest` made: boot/, lib/modules/, bin/busybox and drivers/*.ko."""
    folder = SYSROOT / f"guest-{architecture}"
    if not (folder / "drivers" / "stamp").exists():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"there is no {architecture} guest; run scripts/setup {setup_group}")
    return folder


class Initramfs:
    """The files under `root`, with an init that runs one script and powers off.

    Programs for another processor find their libraries in `library_folders`.
    """

    def __init__(self, root, busybox, library_folders=("/lib/x86_64-linux-gnu",)):
        self.root, self.library_folders = root, [Path(folder) for folder in library_folders]
        for name in ("bin", "dev", "lib", "proc", "sys", "tmp"):
            (root / name).mkdir(parents=True)
        (root / "lib64").symlink_to("lib")
        self.add_program(busybox)

    def add_program(self, program, folder="bin"):
        """Copies a program into /bin, and the libraries that it needs into /lib."""
        shutil.copy(program, self.root / folder)
        headers = subprocess.check_output(["readelf", "-dlW", program], text=True)
        for name in re.findall(r"(?:Shared library: \[|interpreter: \S*/)(\S+)\]", headers):
            if not (self.root / "lib" / name).exists():
                self.add_library(name)

    def add_library(self, name):
        """For those that only dlopen asks for, such as libgcc_s.so.1 in pthread_cancel."""
        found = [folder / name for folder in self.library_folders if (folder / name).exists()]
        assert found, f"{name} is in none of {self.library_folders}"
        self.add_program(found[0], "lib")

    def pack(self, archive, script, output="/dev/console"):
        (self.root / "script").write_text(script)
        (self.root / "init").write_text(INIT.format(output=output))
        (self.root / "init").chmod(0o755)
        with archive.open("wb") as file:
            subprocess.run(
                "find . | cpio --quiet -o -H newc",
                shell=True,
                cwd=self.root,
                stdout=file,
                check=True,
            )
        return archive


class Qemu(contextlib.AbstractContextManager):
    """A running QEMU, in software emulation, that ends with the `with` block.

    `command` names the program, the machine and its devices, and `pass_fds` the sockets in it.
    The file `ram` is the guest's memory. `qtest` is a socket for QEMU's test protocol, in which a
    line such as "writel ADDRESS VALUE" or "set_irq_in DEVICE NAME PIN LEVEL" gets a line "OK".
    """

    def __init__(self, folder, command, *, kernel, initramfs, append, megabytes=256, pass_fds=()):
        self.ram, self.console = folder / "ram", folder / "console.txt"
        with self.ram.open("wb") as file:
            file.truncate(megabytes << 20)
        self.qtest, theirs = socket.socketpair()
        options = {
            "-accel": "tcg",
            "-m": megabytes,
            "-object": f"memory-backend-file,id=ram,size={megabytes}M,mem-path=ram,share=on",
            "-machine": "memory-backend=ram",
            "-nic": "none",
            "-display": "none",
            "-serial": "file:console.txt",
            "-chardev": f"socket,id=qtest,fd={theirs.fileno()}",
            "-qtest": "chardev:qtest",
            "-qtest-log": "none",
            "-kernel": kernel,
            "-initrd": initramfs,
            "-append": f"quiet panic=-1 mitigations=off cryptomgr.notests {append}",
        }
        words = [word for option in options.items() for word in option]
        with theirs:
            self.process = subprocess.Popen(
                [str(word) for word in (*command, "-nodefaults", "-no-reboot", *words)],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                pass_fds=(theirs.fileno(), *pass_fds),
            )

    def wait(self, timeout):
        """Waits for the guest to power off, and returns what its console showed."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(timeout)
        console = self.console.read_text(errors="replace")
        assert "Power down" in console, console
        return console

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.qtest.close()
        self.ram.unlink()
