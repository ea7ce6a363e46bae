# SPDX-License-Identifier: Apache-2.0
"""The xrt link through Debian's XRT library, with xrt_driver.cpp's simulated card behind it."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.rig

ROOT = Path(__file__).resolve().parents[2]
U55C = "xilinx_u55c_gen3x16_xdma_3_202210_1"
CENTROIDS = np.array([[0.0, 0.0], [9.0, 1.0], [2.0, 8.0]])
ROWS = np.array([[1.0, 7.0], [8.0, 0.0], [1.0, 1.0], [9.0, 2.0]] * 50)
LABELS = [2, 1, 0, 1] * 50


def instance(name, place):
    return (
        f'<instance name="{name}"><addrRemap port="s_axi_control"'
        f' base="{0x1400000 + 0x10000 * place:#x}" range="0x10000"/></instance>'
    )


def metadata(kernel, units, reset_offset, other=""):
    scalars = [("list_bytes", 0x1C), ("watchdog", 0x24), ("reset", reset_offset)]
    lines = [
        '<project name="rig"><platform><device name="fpga0"><core target="bitstream">',
        f'<kernel name="{kernel}" language="ip_c" hwControlProtocol="ap_ctrl_chain">',
        '<port name="s_axi_control" mode="slave" range="0x1000" dataWidth="32"/>',
        '<port name="m_axi_gmem" mode="master" range="0xFFFFFFFFFFFFFFFF" dataWidth="512"/>',
        '<arg name="job" addressQualifier="1" id="0" port="m_axi_gmem" size="0x8" offset="0x10"'
        ' hostOffset="0x0" hostSize="0x8" type="void*"/>',
        *(
            f'<arg name="{name}" addressQualifier="0" id="{index}" port="s_axi_control" size="0x4"'
            f' offset="{offset:#x}" hostOffset="0x0" hostSize="0x4" type="uint"/>'
            for index, (name, offset) in enumerate(scalars, 1)
        ),
        *(instance(f"{kernel}_{unit + 1}", unit) for unit in range(units)),
        f"</kernel>{other}</core></device></platform></project>",
    ]
    return "\n".join(lines)


class Rig:
    """A folder laid out as XRT's own, and a job to run there."""

    def __init__(self, build, folder):
        self.build, self.folder = build, folder
        driver = build / "libxrt_driver.so"
        assert driver.exists(), "run `scripts/setup rigs`, then build again"
        (folder / "lib").mkdir()
        for library in [*Path("/usr/lib").glob("*/libxrt_core*.so.2"), *build.glob("*-sim-*.so")]:
            (folder / "lib" / library.name).symlink_to(library)
        (folder / "lib" / "libxrt_noop.so.2").symlink_to(driver)
        self.variables = {"XILINX_XRT": str(folder), "XCL_EMULATION_MODE": "noop"}
        self.variables["XDG_CACHE_HOME"] = str(build / "cache")
        np.save(folder / "centroids.npy", CENTROIDS)
        np.save(folder / "rows.npy", ROWS)
        self.output = folder / "labels.csv"

    def xclbin(self, kernel="gatemill", units=1, kib=512 << 10, platform=U55C, reset_offset=0x2C):
        words = [kernel, str(units), str(kib), platform, metadata(kernel, units, reset_offset)]
        path = self.folder / "design.xclbin"
        path.write_bytes(subprocess.check_output([self.build / "make_xclbin", *words]))
        return path

    def xclbin_with(self, kernel, banks, engines=0):
        """`kernel` is a <kernel> element, and `banks` are ARGUMENT:BANK."""
        name = re.search(r'name="(\w+)"', kernel)[1]
        kernel = kernel.replace("</kernel>", instance(f"{name}_1", engines) + "</kernel>")
        text = metadata("gatemill", engines, 0x2C, kernel)
        if not engines:
            text = re.sub(r'<kernel name="gatemill".*?</kernel>', "", text, flags=re.S)
        words = ["gatemill", str(engines), str(512 << 10), U55C, text, f"{name}:{name}_1", *banks]
        path = self.folder / f"{name}.xclbin"
        path.write_bytes(subprocess.check_output([self.build / "make_xclbin", *words]))
        return path

    def start(self, *command, **variables):
        """A variable that is None is unset."""
        merged = os.environ | self.variables | variables
        return subprocess.Popen(
            command,
            env={name: value for name, value in merged.items() if value is not None},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def start_job(self, target, *options, **variables):
        files = [self.folder / "centroids.npy", self.folder / "rows.npy", "-o", self.output]
        command = [self.build / "gatemill", "run", *files, "-d", f"xrt:{target}", *options]
        return self.start(*command, **variables)

    def assert_works(self, target, **variables):
        finish(self.start_job(target, **variables))
        assert np.loadtxt(self.output).tolist() == LABELS

    def assert_refuses(self, words, target, *options, status=1, **variables):
        self.output.write_text("as it was")
        assert words in finish(self.start_job(target, *options, **variables), status)
        assert self.output.read_text() == "as it was"


def finish(process, status=0):
    try:
        text, _ = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == status, text
    return text


@pytest.fixture
def rig(build, tmp_path):
    return Rig(build, tmp_path)


@pytest.mark.parametrize(
    ("design", "faults"),
    [({}, ""), ({"units": 2}, "signals"), ({"kib": 1024}, "")],
    ids=["one unit", "two units under signals", "weights beyond the bank"],
)
def test_the_api_suite_passes(rig, design, faults):
    device = f"xrt:{rig.xclbin(**design)}"
    suite = rig.start(rig.build / "test_api_devices", GATEMILL_DEVICE=device, RIG_FAULTS=faults)
    text = finish(suite)
    assert "PASSED" in text
    assert "XRT" not in text, "XRT had something to complain of"


def test_the_c_tests_sample_is_what_xrts_structs_give(rig):
    sample = ROOT / "tests" / "link" / "two_units.xclbin"
    assert rig.xclbin(units=2).read_bytes() == sample.read_bytes()


def test_options_choose_the_card_and_the_units(rig):
    design = rig.xclbin(units=3)  # the card lacks the third
    rig.assert_works(f"{design}?card=0&units=2")
    rig.assert_refuses("there is no card 1; XRT finds 1", f"{design}?card=1")
    rig.assert_refuses("has only 3 units", f"{design}?units=4", status=2)
    rig.assert_refuses("name the design", "", status=2)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"XILINX_XRT": None}, "XILINX_XRT is not set"),
        ({"XILINX_XRT": "/nonexistent"}, "XILINX_XRT must name XRT's folder"),
        ({"XCL_EMULATION_MODE": "sw_emu"}, "cannot run RTL"),
        ({"XCL_EMULATION_MODE": None}, "XRT finds no card"),
    ],
)
def test_a_missing_library_or_card_is_explained(rig, variables, words):
    if "no card" in words and Path("/sys/bus/pci/drivers/xocl").exists():
        pytest.skip("this machine has XRT's driver")
    rig.assert_refuses(words, rig.xclbin(), **variables)
    assert words in finish(rig.start(rig.build / "gatemill", "devices", **variables))


def test_the_libraries_may_be_in_lib64(rig):
    (rig.folder / "lib").rename(rig.folder / "lib64")
    assert "xrt:FILE.xclbin?card=0" in finish(rig.start(rig.build / "gatemill", "devices"))


def test_a_card_is_listed(rig):
    assert "xrt:FILE.xclbin?card=0" in finish(rig.start(rig.build / "gatemill", "devices"))


@pytest.mark.parametrize(
    ("design", "words"),
    [
        ({"platform": "xilinx_u50_gen3x16_xdma_5_202210_1"}, "needs the platform xilinx_u50"),
        ({"reset_offset": 0x30}, "the kernel has other arguments"),
        ({"kib": 96}, "memory bank has no room"),
    ],
)
def test_a_wrong_xclbin_is_refused(rig, design, words):
    rig.assert_refuses(words, rig.xclbin(**design))
    rig.assert_works(rig.xclbin())


def test_a_damaged_xclbin_is_refused(rig):
    design = rig.xclbin()
    whole = design.read_bytes()
    for content, words in [
        (b"", "it is empty"),
        (whole[:-100], "it is cut short"),
        (whole.replace(b"</kernel>", b"<kernel<<"), "or link the xclbin again"),
    ]:
        design.write_bytes(content)
        rig.assert_refuses(words, design)
    rig.assert_refuses("No such file", rig.folder / "absent.xclbin")


@pytest.mark.parametrize(
    ("faults", "words"),
    [
        ("dead", "the card has stopped answering"),
        ("silent", "no answer within 0.2 seconds"),
        ("silent signals", "no answer within 0.2 seconds"),
        ("error", "XRT could not finish a job"),
        ("full", "memory bank has no room"),
    ],
)
def test_a_failing_card_gives_an_error(rig, faults, words):
    rig.assert_refuses(words, rig.xclbin(), "--timeout", "0.2", RIG_FAULTS=faults)
    rig.assert_works(rig.xclbin())


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_card_is_busy_until_its_program_is_ended(rig, ending):
    design = rig.xclbin()
    holder = rig.start_job(design, "--timeout", "100", RIG_FAULTS="silent")
    try:
        while not (rig.folder / "unit0").exists():
            assert holder.poll() is None
            time.sleep(0.01)
        rig.assert_refuses("close any other program that uses it", design)
    finally:
        holder.send_signal(ending)
    finish(holder, -ending)
    assert rig.output.read_text() == "as it was"
    rig.assert_works(design)


def test_one_program_cannot_open_a_card_twice(rig):
    script = """if True:
        import ctypes, sys
        library, uri = ctypes.CDLL(sys.argv[1]), sys.argv[2].encode()
        library.gm_last_error.restype = ctypes.c_char_p
        first, second = ctypes.c_void_p(), ctypes.c_void_p()
        assert library.gm_device_open(uri, ctypes.byref(first)) == 0
        assert library.gm_device_open(uri, ctypes.byref(second)) != 0
        assert b"has card 0 open already" in library.gm_last_error()
        library.gm_device_close(first)
        assert library.gm_device_open(uri, ctypes.byref(second)) == 0
        library.gm_device_close(second)
    """
    library = rig.build / "libgatemill.so"
    finish(rig.start(sys.executable, "-c", script, library, f"xrt:{rig.xclbin()}"))


# ---- Other kernels ------------------------------------------------------------------------------


def hls_kernel(name, arguments):
    """As Vitis HLS describes a function. Each argument is its type, name and bytes."""
    lines = [
        f'<kernel name="{name}" language="c" hwControlProtocol="ap_ctrl_hs">',
        '<port name="S_AXI_CONTROL" mode="slave" range="0x1000" dataWidth="32"/>',
        '<port name="M_AXI_GMEM" mode="master" range="0xFFFFFFFF" dataWidth="512"/>',
    ]
    for index, (kind, argument, size) in enumerate(arguments):
        qualifier = 1 if "*" in kind else 4 if "stream" in kind else 0
        lines.append(
            f'<arg name="{argument}" addressQualifier="{qualifier}" id="{index}"'
            f' port="{"M_AXI_GMEM" if qualifier else "S_AXI_CONTROL"}" size="{max(size, 4):#x}"'
            f' offset="{16 * (index + 1):#x}" hostOffset="0x0" hostSize="{size:#x}" type="{kind}"/>'
        )
    return "\n".join([*lines, "</kernel>"])


def run_buffer_tests(rig, pattern, design, kernel):
    command = [rig.build / "test_api_buffers", pattern]
    text = finish(rig.start(*command, GATEMILL_KERNEL_DEVICE=f"xrt:{design}", RIG_KERNEL=kernel))
    assert re.search(r"PASSED  \] [1-9]", text)
    assert "XRT" not in text, "XRT had something to complain of"


@pytest.fixture
def vadd(gatemill, rig):
    """The RTL of `gatemill new`, and the xclbin of its kernel.xml."""
    folder = rig.folder / "vadd"
    gatemill("new", folder, "--style", "buffers")
    kernel = re.search("<kernel .*</kernel>", (folder / "kernel.xml").read_text(), re.S)[0]
    kernel = re.sub("</?(ports|args)>", "", kernel)
    return folder, lambda engines=0: rig.xclbin_with(kernel, ["0:8", "1:9", "2:10"], engines)


def test_vector_add_passes_its_own_test(rig, vadd):
    folder, link = vadd
    command = ["make", "-C", folder, "test", f"DEVICE=xrt:{link()}"]
    text = finish(rig.start(*command, RIG_KERNEL=folder))
    assert text.count(": right") == 8
    assert "XRT" not in text
    run_buffer_tests(rig, "vadd_*", link(), folder)
    rig.assert_refuses("not the Gatemill engine", link(), status=2)
    text = finish(
        rig.start(folder / "host", f"xrt:{link()}", RIG_FAULTS="error", RIG_KERNEL=folder), 1
    )
    assert "vadd_1: XRT could not finish the call" in text


def test_the_engine_and_another_kernel_share_an_xclbin(rig, vadd):
    folder, link = vadd
    rig.assert_works(link(engines=1), RIG_KERNEL=folder)
    run_buffer_tests(rig, "vadd_*", link(engines=1), folder)


def test_a_dead_card_ends_the_wait_and_keeps_the_arrays(rig, vadd):
    folder, link = vadd
    rig.variables["RIG_FAULTS"] = "dead"
    run_buffer_tests(rig, "dead_*", link(), folder)


@pytest.mark.parametrize("types", [("float*", "int*"), ("void*", "void*")], ids=["typed", "void"])
def test_a_kernel_with_the_arguments_of_rodinias_kmeans(rig, types):
    arguments = [(types[0], "feature", 8), (types[0], "clusters", 8), (types[1], "membership", 8)]
    design = rig.xclbin_with(hls_kernel("workload", arguments), ["0:8", "1:8", "2:8"])
    run_buffer_tests(rig, "workload_*", design, ROOT / "tests/api/kernels/workload.c")


def test_scalars_of_every_type_arrive(rig):
    arguments = [
        ("double*", "out", 8),
        ("signed char", "tiny", 1),
        ("unsigned short", "small", 2),
        ("long long", "large", 8),
        ("float", "single", 4),
        ("double", "twice", 8),
        ("triple", "parts", 12),
    ]
    design = rig.xclbin_with(hls_kernel("scalars", arguments), ["0:8"])
    run_buffer_tests(rig, "scalars_*", design, ROOT / "tests/api/kernels/scalars.c")


def test_the_sample_of_another_kernel_is_what_xrts_structs_give(rig):
    arguments = [
        ("unsigned int const *", "in", 8),
        ("hls::stream&lt;int&gt;&amp;", "side", 4),
        ("ap_uint&lt;512&gt;*", "out", 8),
        ("short", "factor", 2),
    ]
    lines = hls_kernel("scale", arguments).split("\n")
    lines[3:7] = reversed(lines[3:7])
    design = rig.xclbin_with("\n".join(lines), ["0:8", "0:9", "1:11", "2:10"])
    assert design.read_bytes() == (ROOT / "tests/link/other_kernel.xclbin").read_bytes()
