# SPDX-License-Identifier: Apache-2.0
"""Runs a shell script under Linux on the Ice Lake processor that Bochs emulates."""

import os
import re
import shutil
import subprocess
from pathlib import Path

# The cleared features are those whose emulation Linux trips over; the rest shortens the boot.
KERNEL_OPTIONS = (
    "console=ttyS0,115200 quiet nokaslr mitigations=off cryptomgr.notests"
    " clearcpuid=xsaves,xsavec,pku,fsrm"
)
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
sh /script >/dev/ttyS1 2>&1
poweroff -f
"""
# SeaBIOS, because the BIOS that comes with Bochs hangs on reading a CD.
CONFIGURATION = """
cpu: model=corei7_icelake_u, ips=100000000, reset_on_triple_fault=0
memory: guest=1024, host=1024
romimage: file=/usr/share/seabios/bios.bin
vgaromimage: file=/usr/share/seabios/vgabios-isavga.bin
ata0-master: type=cdrom, path=boot.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console.txt
com2: enabled=1, mode=file, dev=output.txt
display_library: term
sound: driver=dummy
speaker: enabled=0
clock: sync=none
log: bochs.log
panic: action=fatal
error: action=ignore
"""


class Guest:
    """A machine with no disk and no network, whose files are those under `root`."""

    def __init__(self, folder, kernel):
        self.folder, self.kernel, self.root = folder, kernel, folder / "root"
        for name in ("bin", "dev", "proc", "tmp"):
            (self.root / name).mkdir(parents=True)
        (self.root / "init").write_text(INIT)
        (self.root / "init").chmod(0o755)
        self.add_program("/bin/busybox")

    def add_program(self, program):
        """Copies a program into /bin, and the libraries that it needs to their own places."""
        shutil.copy(program, self.root / "bin")
        needs = subprocess.run(["ldd", program], capture_output=True, text=True, check=False)
        for library in re.findall(r"(/\S+) \(0x", needs.stdout):
            copy = self.root / Path(library).relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, copy)

    def run(self, script, timeout):
        """Boots, and returns what the script printed."""
        (self.root / "script").write_text(script)
        self.make_boot_image()
        (self.folder / "bochsrc").write_text(CONFIGURATION)
        # Debian's Bochs starts in its debugger, and exits with 1 when the guest powers off.
        subprocess.run(
            ["bochs-bin", "-q", "-f", "bochsrc"],
            input=b"continue\nquit\n",
            cwd=self.folder,
            env=os.environ | {"TERM": "vt100"},
            capture_output=True,
            timeout=timeout,
            check=False,
        )
        console = (self.folder / "console.txt").read_text()
        assert "Power down" in console, console
        return (self.folder / "output.txt").read_text()

    def make_boot_image(self):
        disc = self.folder / "disc"
        disc.mkdir()
        shutil.copy(self.kernel, disc / "linux")
        shutil.copy("/usr/lib/ISOLINUX/isolinux.bin", disc)
        shutil.copy("/usr/lib/syslinux/modules/bios/ldlinux.c32", disc)
        (disc / "isolinux.cfg").write_text(f"default /linux initrd=/initrd {KERNEL_OPTIONS}\n")
        subprocess.run(
            "(cd root && find . | cpio --quiet -o -H newc) >disc/initrd && xorriso -as mkisofs"
            " -quiet -o boot.iso -b isolinux.bin -no-emul-boot -boot-info-table disc",
            shell=True,
            cwd=self.folder,
            check=True,
        )
