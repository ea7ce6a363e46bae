# SPDX-License-Identifier: Apache-2.0
"""The cocotb bench of test_vitis_shell.py: cocotbext-axi's models on every port of the shell.

The numbers here are those of docs/alveo.md and docs/dma.md, on purpose not read from the RTL.
"""

import itertools
import logging
import random
import struct

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, RisingEdge
from cocotb.utils import get_sim_time
from cocotbext import axi

CONTROL, GLOBAL_ENABLE, ENABLE, PENDING = 0x00, 0x04, 0x08, 0x0C
JOB, LIST_BYTES, WATCHDOG, RESET = 0x10, 0x1C, 0x24, 0x2C
START, DONE, IDLE, READY, CONTINUE, ABORT = 1, 2, 4, 8, 16, 256
OK, ABORTED, READ_ERROR, WRITE_ERROR = range(4)
BLOCK, PERIOD_NS = 64, 4

# Bursts carry into the upper half of the address in the middle of the memory.
SIZE = 1 << 18
BASE = (0x7654 << 32) - SIZE // 2
NOWHERE = BASE + SIZE

test = cocotb.test(timeout_time=200, timeout_unit="us")


def stalls():
    while True:
        chance = random.choice([0, 0, 0.3, 0.7, 1])
        for _ in range(random.randrange(1, 40)):
            yield random.random() < chance


class Card:
    def __init__(self, dut):
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)
        self.dut = dut
        self.memory = axi.MemoryRegion(SIZE)
        self.memory[:] = random.randbytes(SIZE)
        self.used = random.randrange(SIZE // 2 - 4096, SIZE // 2, BLOCK)
        space = axi.AddressSpace()
        space.register_region(self.memory, BASE)

        clock = dut.ap_clk
        reset = {"reset": dut.ap_rst_n, "reset_active_level": False}
        bank = axi.AxiSlave(axi.AxiBus.from_prefix(dut, "m_axi_gmem"), clock, target=space, **reset)
        self.host = axi.AxiLiteMaster(
            axi.AxiLiteBus.from_prefix(dut, "s_axi_control"), clock, **reset
        )
        self.taken = axi.AxiStreamSink(
            axi.AxiStreamBus.from_prefix(dut, "m_axis"), clock, dut.kernel_rst_o
        )
        self.given = axi.AxiStreamSource(
            axi.AxiStreamBus.from_prefix(dut, "s_axis"), clock, dut.kernel_rst_o
        )
        channels = [self.taken, self.given]
        for port in (bank, self.host):
            writes, reads = port.write_if, port.read_if
            channels += [writes.aw_channel, writes.w_channel, writes.b_channel]
            channels += [reads.ar_channel, reads.r_channel]
        for channel in channels:
            channel.set_pause_generator(stalls())

    def reserve(self, size):
        """The address of so many bytes that nothing else uses."""
        if self.used + size > SIZE:
            self.used = 0
        self.used += size + BLOCK
        return BASE + self.used - size - BLOCK

    def read(self, spans):
        return b"".join(self.memory[start - BASE : start - BASE + size] for start, size in spans)

    def spans(self, count, most_blocks):
        sizes = [BLOCK * random.randint(0, most_blocks) for _ in range(count)]
        return [(self.reserve(size), size) for size in sizes]

    async def start(self, pieces, replies, watchdog=0, reset=0):
        """Returns the address of the job's receipt."""
        marked = [(*span, 1) for span in replies[:1]] + [(*span, 0) for span in pieces]
        marked += [(*span, 1) for span in replies[1:]]
        descriptors = b"".join(struct.pack("<QII", *descriptor) for descriptor in marked)
        descriptors += bytes(-len(descriptors) % BLOCK)
        job = self.reserve(BLOCK + len(descriptors))
        await self.memory.write(job - BASE + BLOCK, descriptors)
        while await self.host.read_dword(CONTROL) & START:
            pass
        await self.host.write_qword(JOB, job)
        for register, value in [
            (LIST_BYTES, len(descriptors)),
            (WATCHDOG, watchdog),
            (RESET, reset),
            (CONTROL, START),
        ]:
            await self.host.write_dword(register, value)
        return job

    async def finish(self, job):
        """Acknowledges the job as XRT's driver does, and returns its status."""
        while not await self.host.read_dword(CONTROL) & DONE:
            if not self.dut.interrupt.value:
                await RisingEdge(self.dut.interrupt)
        receipt = self.read([(job, BLOCK)])
        await self.host.write_dword(CONTROL, CONTINUE)
        await self.host.write_dword(PENDING, await self.host.read_dword(PENDING))
        assert receipt[1:] == b"\x01GM" + bytes(BLOCK - 4)
        return receipt[0]

    async def answer(self, replies):
        data = random.randbytes(sum(size for _, size in replies))
        if data:
            await self.given.send(data)
        return data

    async def check_job(self, pieces, replies, reset=0):
        before = bytearray(self.memory[:])
        job = await self.start(pieces, replies, reset=reset)
        before[job - BASE + BLOCK : self.used] = self.memory[job - BASE + BLOCK : self.used]
        if reset:
            await ClockCycles(self.dut.ap_clk, 20)
        data = await self.answer(replies)
        assert await self.finish(job) == OK
        assert bytes(self.taken.read_nowait()) == self.read(pieces)
        assert self.read(replies) == data
        for start, size in [*replies, (job, BLOCK)]:
            before[start - BASE : start - BASE + size] = self.read([(start, size)])
        assert before == self.memory[:], "a write strayed"

    async def check_failure_sticks_until_reset(self, status):
        self.given.clear()
        self.taken.read_nowait()
        assert await self.finish(await self.start([(BASE, BLOCK)], [])) == status
        assert not self.taken.read_nowait()
        await self.check_job(self.spans(3, 20), self.spans(1, 20), reset=1)


async def power_up(dut):
    dut.ap_rst_n.value = 0
    cocotb.start_soon(Clock(dut.ap_clk, PERIOD_NS, "ns").start())
    await ClockCycles(dut.ap_clk, 4)
    card = Card(dut)
    await ClockCycles(dut.ap_clk, 2)
    dut.ap_rst_n.value = 1
    await ClockCycles(dut.ap_clk, 4)
    await card.host.write_dword(GLOBAL_ENABLE, 1)
    await card.host.write_dword(ENABLE, 1)
    return card


@test
async def pieces_and_replies_arrive_whole(dut):
    card = await power_up(dut)
    await card.check_job(card.spans(2, 100), card.spans(1, 150))
    await card.check_job(card.spans(150, 2), card.spans(5, 20))
    await card.check_job([], card.spans(2, 5))
    await card.check_job(card.spans(2, 5), [])
    await card.check_job([], [])


@test
async def a_kernel_that_rests_while_the_queues_fill_loses_nothing(dut):
    card = await power_up(dut)
    card.taken.set_pause_generator(itertools.chain([True] * 2000, stalls()))
    await card.check_job([(BASE, 400 * BLOCK), *card.spans(200, 1)], [])


@test
async def a_job_queues_behind_the_running_one(dut):
    card = await power_up(dut)
    pieces, replies = card.spans(4, 20), [(card.reserve(size), size) for size in (640, 1280)]
    first = await card.start(pieces[:2], replies[:1])
    second = await card.start(pieces[2:], replies[1:])
    assert await card.host.read_dword(CONTROL) & (START | DONE | IDLE) == START
    data = await card.answer(replies)
    await ClockCycles(dut.ap_clk, 500)
    assert [await card.finish(first), await card.finish(second)] == [OK, OK]
    assert bytes(card.taken.read_nowait()) == card.read(pieces)
    assert card.read(replies) == data
    assert await card.host.read_dword(CONTROL) & ~READY == IDLE
    assert not dut.interrupt.value


@test
async def the_watchdog_ends_a_job_whose_kernel_is_silent(dut):
    card = await power_up(dut)
    job = await card.start(card.spans(2, 10), [(card.reserve(BLOCK), BLOCK)], watchdog=3)
    began = get_sim_time("ns")
    await RisingEdge(dut.kernel_rst_o)
    assert 2 * 256 < (get_sim_time("ns") - began) / PERIOD_NS < 3 * 256 + 10
    assert await card.finish(job) == ABORTED
    await card.check_failure_sticks_until_reset(ABORTED)


@test
async def an_abort_finishes_the_bursts_under_way(dut):
    card = await power_up(dut)
    for _ in range(4):
        replies = [(card.reserve(100 * BLOCK), 100 * BLOCK)]
        job = await card.start([(BASE, SIZE)], replies)
        await card.answer(replies)
        await ClockCycles(dut.ap_clk, random.randrange(100))
        await card.host.write_dword(CONTROL, ABORT)
        assert await card.finish(job) == ABORTED
        await card.check_failure_sticks_until_reset(ABORTED)


@test
async def a_bus_error_ends_the_job(dut):
    card = await power_up(dut)
    off_the_end = [(NOWHERE - 20 * BLOCK, 60 * BLOCK)]
    assert await card.finish(await card.start(off_the_end, [])) == READ_ERROR
    await card.check_failure_sticks_until_reset(READ_ERROR)
    job = await card.start([], off_the_end)
    await card.answer(off_the_end)
    assert await card.finish(job) == WRITE_ERROR
    await card.check_failure_sticks_until_reset(WRITE_ERROR)


@test
async def registers_take_single_bytes_and_gaps_ignore_writes(dut):
    card = await power_up(dut)
    kept = bytes.fromhex("ffffffff ffffffff 00000000 ffffffff 00000000 ffffffff 00000000 01000000")
    expected = bytearray(len(kept))
    for _ in range(30):
        data = random.randbytes(random.randint(1, 6))
        offset = random.randint(0, len(kept) - len(data))
        await card.host.write(JOB + offset, data)
        expected[offset : offset + len(data)] = data
    await card.host.write(0x800, b"\xff" * 64)
    read = await card.host.read(JOB, len(kept))
    assert read.data == bytes(byte & mask for byte, mask in zip(expected, kept, strict=True))
    assert await card.host.read_dwords(CONTROL, 4) == [IDLE, 1, 1, 0]
