# SPDX-License-Identifier: Apache-2.0
"""The soc link under Debian's ARM kernel and its UIO driver, with the simulated FPGA beside it.

$UDMABUF_KO and $UDMABUF_MGR_KO name u-dma-buf and its manager, built for that kernel. Without
them, soc/stand_in.c provides their files. The guest boots once, and runs soc/steps.sh.
"""

import gzip
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from cross import cross_build
from guest import SYSROOT, Initramfs, Qemu, guest_folder
from sklearn.metrics import pairwise_distances_argmin

pytestmark = pytest.mark.rig

PARTS = Path(__file__).parent / "soc"
NETWORK = Path(__file__).parents[2] / "examples" / "fashion" / "fashion.onnx"
IMAGES = Path("/usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz")
TRIPLET = "arm-linux-gnueabihf"
MACHINE = ["qemu-system-arm", "-M", "virt,highmem=off", "-cpu", "cortex-a15"]
# As in soc/board.dtsi.
RAM, WINDOW = "0x40000000", "0x4fe00000"
INTERRUPT = "/machine/unattached/device[1] unnamed-gpio-in 120"

CENTROIDS, ROWS = np.split(np.random.default_rng(1).normal(size=(207, 5)), [7])
real_driver = "UDMABUF_KO" in os.environ
needs_manager = pytest.mark.skipif(
    real_driver and "UDMABUF_MGR_KO" not in os.environ, reason="UDMABUF_MGR_KO is not set"
)


def read_images():
    with gzip.open(IMAGES) as file:
        return np.frombuffer(file.read(16 + 20 * 784)[16:], np.uint8).reshape(-1, 784)


def make_device_tree(folder):
    subprocess.run(
        [*MACHINE, "-m", "256", "-nodefaults", "-nographic", "-machine", "dumpdtb=virt.dtb"],
        cwd=folder,
        check=True,
    )
    source = subprocess.check_output(["dtc", "-q", "-O", "dts", folder / "virt.dtb"])
    source += (PARTS / "board.dtsi").read_bytes()
    subprocess.run(["dtc", "-q", "-o", folder / "board.dtb"], input=source, check=True)
    return folder / "board.dtb"


def build_stand_in(system, folder):
    folder.mkdir()
    shutil.copy(PARTS / "stand_in.c", folder)
    (folder / "Kbuild").write_text(
        "obj-m := stand_in.o\nccflags-y := -Wno-declaration-after-statement\n"
    )
    (common,) = system.glob("headers/usr/src/*-common")
    (own,) = system.glob("headers/usr/src/*-armmp")
    places = ["-C", common, f"O={own}", f"M={folder}"]
    subprocess.run(
        ["make", "--silent", *places, "ARCH=arm", f"CROSS_COMPILE={TRIPLET}-", "modules"],
        check=True,
    )
    return folder / "stand_in.ko"


def make_initramfs(system, folder):
    programs = cross_build("armhf", "gatemill_command", "classify", "test_api_devices")
    libraries = [SYSROOT / "armhf" / place / TRIPLET for place in ("lib", "usr/lib")]
    root = folder / "root"
    files = Initramfs(root, system / "bin/busybox", [programs, f"/usr/{TRIPLET}/lib", *libraries])
    for program in ("gatemill", "examples/classify", "test_api_devices"):
        files.add_program(programs / program)
    subprocess.run(
        [f"{TRIPLET}-gcc", "-shared", "-fPIC", PARTS / "ticking.c", "-o", root / "ticking.so"],
        check=True,
    )

    driver = os.environ["UDMABUF_KO"] if real_driver else build_stand_in(system, folder / "module")
    shutil.copy(driver, root / "u-dma-buf.ko")
    if real_driver and "UDMABUF_MGR_KO" in os.environ:
        shutil.copy(os.environ["UDMABUF_MGR_KO"], root / "u-dma-buf-mgr.ko")
    (uio,) = system.glob("lib/modules/*/kernel/drivers/uio/uio.ko")
    for file in (uio, system / "drivers" / "uio_pdrv_genirq.ko", NETWORK):
        shutil.copy(file, root)
    for name, array in {"centroids": CENTROIDS, "rows": ROWS, "images": read_images()}.items():
        np.save(root / name, array)
    return files.pack(folder / "initramfs", (PARTS / "steps.sh").read_text())


@pytest.fixture(scope="module")
def steps(build, tmp_path_factory):
    """The exit status and the output of each step, by name."""
    system, folder = guest_folder("armhf", "soc"), tmp_path_factory.mktemp("soc")
    (kernel,) = system.glob("boot/vmlinuz-*")
    with Qemu(
        folder,
        [*MACHINE, "-dtb", make_device_tree(folder)],
        kernel=kernel,
        initramfs=make_initramfs(system, folder),
        append="console=ttyAMA0 cma=64M",
    ) as qemu:
        qtest = qemu.qtest.fileno()
        arguments = [build / "soc_fabric", qemu.ram, RAM, WINDOW, str(qtest), INTERRUPT]
        with subprocess.Popen(arguments, pass_fds=[qtest]) as fabric:
            try:
                console = qemu.wait(400)
            finally:
                fabric.terminate()
    assert not re.search("WARNING:|BUG:|Oops", console), console
    without_kernel_log = re.sub(r"\[ *\d+\.\d+\].*\n", "", console)
    found = re.findall(r"@step (\S+)\n(.*?)@status (\d+)", without_kernel_log, re.S)
    return {name: (int(status), output) for name, output, status in found}


def output_of(steps, name):
    status, output = steps[name]
    assert status == 0, output
    return output


@pytest.mark.parametrize("name", ["suite", "suite-under-signals"])
def test_the_api_suite_passes(steps, name):
    assert re.search(r"device soc.*PASSED", output_of(steps, name), re.S)


def test_waits_end_by_the_interrupt(steps):
    assert int(output_of(steps, "interrupts").split()[1]) >= 20


@pytest.mark.parametrize(
    "name", ["command", "after-timeout", "after-kill", pytest.param("manager", marks=needs_manager)]
)
def test_the_command_gives_scikit_learns_labels(steps, name):
    labels = np.array(output_of(steps, name).split(), int)
    assert np.array_equal(labels, pairwise_distances_argmin(ROWS, CENTROIDS))


def test_the_report_names_the_device(steps):
    report = json.loads(output_of(steps, "report"))
    assert (report["device"], report["source"]) == ("soc:uio0", "measured")
    assert report["cycles"] >= len(ROWS)


@pytest.mark.parametrize("name", ["example", "example-in-the-least-buffer"])
def test_the_example_gives_onnx_runtimes_labels(steps, name):
    session = onnxruntime.InferenceSession(NETWORK)
    scores = session.run(None, {session.get_inputs()[0].name: read_images().astype("f")})[-1]
    labels = re.findall(r"^\d+$", output_of(steps, name), re.M)
    assert [int(label) for label in labels] == list(scores.argmax(axis=1))


@needs_manager
def test_the_manager_is_asked_for_less_until_it_fits(steps):
    assert int(output_of(steps, "manager-size")) == 32 << 20


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("list", "with a DMA buffer of 16384 KiB"),
        ("list-no-buffer", "no DMA buffer 'gatemill'"),
        ("list-dead-port", "bridge enable"),
        ("list-busy", "/dev/uio0 is busy"),
    ],
)
def test_the_list_says_what_is_there(steps, name, words):
    assert re.search(f"soc:uio0 .*{words}", output_of(steps, name))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("no-driver", "modprobe uio_pdrv_genirq"),
        ("no-buffer", "load u-dma-buf"),
        ("small-buffer", "only 65536 bytes"),
        ("other-design", "another design"),
        ("wrong-interrupt", "interrupt does not reach"),
        ("no-interrupt", "has no interrupt"),
        ("timeout", "no answer within 0.5 seconds"),
        ("dead-port", "bridge enable"),
        ("busy", "/dev/uio0 is busy"),
    ],
)
def test_a_fault_is_named(steps, name, words):
    status, output = steps[name]
    assert status == 1
    assert words in output


@pytest.mark.skipif(real_driver, reason="QEMU has no caches")
@pytest.mark.parametrize("sync", [1, 2, 3])
def test_the_stand_in_catches_a_missing_sync(steps, sync):
    status, output = steps[f"without-sync-{sync}"]
    assert status == 1
    assert re.search("not from a Gatemill engine|another packet|no answer", output)
