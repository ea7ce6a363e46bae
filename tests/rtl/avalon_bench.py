# SPDX-License-Identifier: Apache-2.0
"""cocotb tests of avalon_bench.sv. The registers' numbers are those of docs/soc.md."""

import random
import struct

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, FallingEdge, RisingEdge
from cocotb_bus.drivers.avalon import AvalonMaster, AvalonMemory

IDENTITY, STATUS, COMMAND, SEEN, LIST_ADDRESS, LIST_BYTES = range(6)
BLOCK = 64
test = cocotb.test(timeout_time=1, timeout_unit="ms")


class Board:
    def __init__(self, dut):
        self.dut, self.memory, self.free, self.command = dut, {}, 0xFFF00000, 0
        self.bridge = AvalonMaster(dut, "avs", dut.clk)

    async def start(self):
        dut = self.dut
        dut.rst.value, dut.memory_runs.value, dut.kernel_runs.value = 1, 0, 0
        cocotb.start_soon(Clock(dut.clk, 10, "ns").start())
        await ClockCycles(dut.clk, 4)
        dut.rst.value = 0
        properties = {"WriteBurstWaitReq": False, "readLatency": 3}
        AvalonMemory(dut, "memory", dut.memory_clk, memory=self.memory, avl_properties=properties)
        cocotb.start_soon(self._stall())
        return self

    async def _stall(self):
        while True:
            memory_share, kernel_share = random.choices([0.05, 0.5, 0.9, 1, 1], k=2)
            for _ in range(50):
                await FallingEdge(self.dut.clk)
                self.dut.memory_runs.value = random.random() < memory_share
                self.dut.kernel_runs.value = random.random() < kernel_share

    def place(self, data):
        address = self.free + BLOCK * random.randrange(4)
        self.free = address + len(data)
        self.memory.update(enumerate(data, address))
        return address

    async def submit(self, blocks, missing_blocks=0):
        """Queues a job with pieces of these sizes. Returns where its reply goes, and what it is."""
        pieces = [random.randbytes(BLOCK * count) for count in blocks]
        expected = b"".join(pieces)
        size = len(expected) + BLOCK * missing_blocks
        reply = self.place(bytes(size))
        entries = struct.pack("<QII", reply, size, 1)
        entries += b"".join(struct.pack("<QII", self.place(data), len(data), 0) for data in pieces)
        entries += bytes(-len(entries) % BLOCK)
        slot = self.command % 2 * 2
        await self.bridge.write(LIST_ADDRESS + slot, self.place(entries))
        await self.bridge.write(LIST_BYTES + slot, len(entries))
        await self.ask(self.command + 1)
        return reply, expected

    async def ask(self, command):
        self.command = command
        await self.bridge.write(COMMAND, command)

    async def catch_up(self):
        while (status := int(await self.bridge.read(STATUS))) != self.command:
            await self.bridge.write(SEEN, status)
            await ClockCycles(self.dut.clk, 2)
            if not self.dut.irq.value:
                await RisingEdge(self.dut.irq)

    async def check(self, *jobs):
        """Only the replies change."""
        wanted = dict(self.memory)
        await self.catch_up()
        for reply, expected in jobs:
            wanted.update(enumerate(expected, reply))
        assert self.memory == wanted


@test
async def registers_read_back_and_drive_the_interrupt(dut):
    board = await Board(dut).start()
    for register in (IDENTITY, STATUS, 0x102, 0x3FF):
        await board.bridge.write(register, 0xFFFFFFFF)
    values = [int(await board.bridge.read(register)) for register in (0, 1, 2, 3, 0x100, 0x3FF)]
    assert values == [0x4D475301, 0, 0, 0, 0, 0]
    for seen in (0x100, 0, 1, 0):
        await board.bridge.write(SEEN, seen)
        assert await board.bridge.read(SEEN) == seen
        assert dut.irq.value == bool(seen)


@test
async def queued_jobs_gather_their_pieces(dut):
    board = await Board(dut).start()
    for first, second in [([1], [2, 1, 1]), ([1] * 37, [90]), ([5, 17, 3], [4])]:
        await board.check(await board.submit(first), await board.submit(second))


@test
async def a_reset_at_any_moment_leaves_nothing_behind(dut):
    board = await Board(dut).start()
    for epoch in range(1, 13):
        await board.submit([9, 2], missing_blocks=1)
        await board.submit([3])
        await ClockCycles(dut.clk, 2 * epoch**2)
        await board.ask(epoch << 8)
        await board.catch_up()
        await board.check(await board.submit([2, 1]))
