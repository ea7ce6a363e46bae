# SPDX-License-Identifier: Apache-2.0
"""Runs a shell script under Linux on the Ice Lake processor that Bochs emulates."""

import os
import shutil
import subprocess

from guest import Initramfs

# The cleared features are those whose emulation Linux trips over; the rest shortens the boot.
KERNEL_OPTIONS = (
    "console=ttyS0,115200 quiet nokaslr mitigations=off cryptomgr.notests"
    " clearcpuid=xsaves,xsavec,pku,fsrm"
)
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


class Guest(Initramfs):
    """A machine with no disk and no network, whose files are those under `root`."""

    def __init__(self, folder, kernel):
        super().__init__(folder / "root", "/bin/busybox")
        self.folder, self.kernel = folder, kernel

    def run(self, script, timeout):
        """Boots, and returns what the script printed."""
        self.make_boot_image(script)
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

    def make_boot_image(self, script):
        disc = self.folder / "disc"
        disc.mkdir()
        shutil.copy(self.kernel, disc / "linux")
        shutil.copy("/usr/lib/ISOLINUX/isolinux.bin", disc)
        shutil.copy("/usr/lib/syslinux/modules/bios/ldlinux.c32", disc)
        (disc / "isolinux.cfg").write_text(f"default /linux initrd=/initrd {KERNEL_OPTIONS}\n")
        self.pack(disc / "initrd", script, output="/dev/ttyS1")
        subprocess.run(
            "xorriso -as mkisofs -quiet -o boot.iso -b isolinux.bin -no-emul-boot"
            " -boot-info-table disc",
            shell=True,
            cwd=self.folder,
            check=True,
        )
