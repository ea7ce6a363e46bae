# SPDX-License-Identifier: Apache-2.0
"""The cocotb side of test_stream_ports.py: cocotbext-axi's models, which pause at random."""

import logging
import os
import random
import struct
import subprocess

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, FallingEdge, RisingEdge
from cocotbext.axi import (
    AxiLiteBus,
    AxiLiteMaster,
    AxiStreamBus,
    AxiStreamFrame,
    AxiStreamSink,
    AxiStreamSource,
)

IDENTITY, IDENTITY_ADDRESS, RESET_ADDRESS = 0x474D5800, 0, 4
bench = cocotb.test(timeout_time=1, timeout_unit="ms")


def pauses():
    """Stretches long enough to fill and to empty a FIFO."""
    while True:
        share = random.choice([0, 0, 0.3, 0.7, 1])
        yield from (random.random() < share for _ in range(random.randint(1, 80)))


async def check_holds_still(bus, clock, reset):
    stalled = None
    while True:
        await RisingEdge(clock)
        resets = reset is not None and reset.value
        if stalled is not None and not resets:
            assert (bus.tvalid.value, bus.tdata.value.binstr) == (1, stalled)
        waits = bus.tvalid.value.binstr == "1" and bus.tready.value.binstr == "0"
        stalled = bus.tdata.value.binstr if waits and not resets else None


def attach(kind, dut, prefix, clock, reset=None):
    bus = AxiStreamBus.from_prefix(dut, prefix)
    model = kind(bus, clock, reset)
    model.log.setLevel(logging.ERROR)
    model.set_pause_generator(pauses())
    if kind is AxiStreamSink:
        cocotb.start_soon(check_holds_still(bus, clock, reset))
    return model


async def start(clock, reset, active=1):
    reset.value = active
    cocotb.start_soon(Clock(clock, 8, "ns").start())
    await ClockCycles(clock, 4)


async def read_exactly(sink, count):
    data = bytearray()
    while len(data) < count:
        data.extend(await sink.read(count - len(data)))
    return bytes(data)


def attach_kernel(dut, clock):
    return (
        attach(AxiStreamSink, dut, "m_axis", clock, dut.kernel_rst_o),
        attach(AxiStreamSource, dut, "s_axis", clock, dut.kernel_rst_o),
    )


async def run_xillybus_core(dut, down, count):
    """Writes all of `down` while it reads `count` bytes, as from standard FIFOs."""
    width, up = len(dut.user_w_data) // 8, b""
    reads = False
    for writer_pauses, reader_pauses in zip(pauses(), pauses(), strict=True):
        await FallingEdge(dut.bus_clk)
        if reads:
            up += int(dut.user_r_data.value).to_bytes(width, "little")
        writes = bool(down) and not writer_pauses and not dut.user_w_full.value
        reads = len(up) < count and not reader_pauses and not dut.user_r_empty.value
        dut.user_w_wren.value, dut.user_r_rden.value = writes, reads
        if writes:
            dut.user_w_data.value, down = int.from_bytes(down[:width], "little"), down[width:]
        elif not down and len(up) == count:
            break
    return up


@bench
async def xillybus_shell(dut):
    dut.user_w_wren.value = dut.user_r_rden.value = 0
    dut.s_axis_tvalid.value = dut.m_axis_tready.value = 0
    await start(dut.bus_clk, dut.quiesce)
    to_kernel, from_kernel = attach_kernel(dut, dut.bus_clk)
    dut.quiesce.value = 0
    size = 400 * to_kernel.byte_lanes
    for _ in range(3):
        dut.user_w_open.value = dut.user_r_open.value = 1
        await FallingEdge(dut.kernel_rst_o)
        down, up = random.randbytes(size), random.randbytes(2 * size)
        await from_kernel.send(up)
        assert await run_xillybus_core(dut, down, size) == up[:size]
        assert await read_exactly(to_kernel, size) == down

        # The files close on words in both FIFOs.
        await run_xillybus_core(dut, down[: size // 20], 0)
        dut.user_w_open.value = dut.user_r_open.value = 0
        await ClockCycles(dut.bus_clk, 3)
        assert dut.kernel_rst_o.value
        to_kernel.clear()


@bench
async def xdma_shell(dut):
    clock = dut.axi_aclk
    registers = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), clock)
    writer, reader = registers.write_if, registers.read_if
    for channel in (writer.aw_channel, writer.w_channel, writer.b_channel):
        channel.set_pause_generator(pauses())
    for channel in (reader.ar_channel, reader.r_channel):
        channel.set_pause_generator(pauses())
    dut.s_axis_tvalid.value = dut.m_axis_tready.value = dut.s_axis_h2c_tvalid.value = 0
    await start(clock, dut.axi_aresetn, active=0)
    h2c = attach(AxiStreamSource, dut, "s_axis_h2c", clock)
    c2h = attach(AxiStreamSink, dut, "m_axis_c2h", clock)
    to_kernel, from_kernel = attach_kernel(dut, clock)
    dut.axi_aresetn.value = 1
    await FallingEdge(dut.kernel_rst_o)
    width = h2c.byte_lanes

    for _ in range(3):
        assert await registers.read_dwords(IDENTITY_ADDRESS, 3) == [IDENTITY + width, 0, 0]
        await registers.write_dwords(8, [1, 2, 3])
        writes = [random.randbytes(random.randint(1, 80 * width)) for _ in range(8)]
        replies = [random.randbytes(width * random.randint(1, 80)) for _ in range(8)]
        for write, reply in zip(writes, replies, strict=True):
            junk = -len(write) % width
            await h2c.send(AxiStreamFrame(write + b"\xff" * junk, [1] * len(write) + [0] * junk))
            await from_kernel.send(reply)
        padded = b"".join(write + bytes(-len(write) % width) for write in writes)
        assert await read_exactly(to_kernel, len(padded)) == padded
        await from_kernel.wait()

        # A reset comes while the host is still sending.
        nonce = random.getrandbits(32)
        await h2c.send(random.randbytes(300 * width))
        await registers.write_dword(RESET_ADDRESS, nonce)
        await FallingEdge(dut.kernel_rst_o)
        assert h2c.idle()
        to_kernel.clear()
        marker = struct.pack("<II", nonce, nonce ^ 0xFFFFFFFF) * (width // 8)
        frames = [*replies, marker] if dut.PASSES_LAST.value else [b"".join(replies) + marker]
        for frame in frames:
            assert (await c2h.recv()).tdata == frame


@cocotb.test()
async def engine(dut):
    """Stands at the far end of two named pipes while the command in $COMMAND runs."""
    dut.s_axis_tvalid.value = dut.m_axis_tready.value = 0
    await start(dut.clk, dut.rst)
    source = attach(AxiStreamSource, dut, "s_axis", dut.clk)
    sink = attach(AxiStreamSink, dut, "m_axis", dut.clk)
    dut.rst.value = 0
    with (
        open("up", "r+b", buffering=0) as up,
        open("down", "r+b", buffering=0) as down,
        subprocess.Popen(os.environ["COMMAND"], shell=True) as command,
    ):
        os.set_blocking(down.fileno(), False)
        while command.poll() is None:
            if request := down.read(1 << 16):
                await source.send(request)
            await ClockCycles(dut.clk, 16)
            while not sink.empty():
                packet = sink.recv_nowait().tdata
                assert len(packet) == 64 * (1 + int.from_bytes(packet[8:12], "little"))
                up.write(packet)
    assert command.returncode == 0
