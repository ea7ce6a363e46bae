# SPDX-License-Identifier: Apache-2.0
"""The cocotb side of test_adapter.py: a host written from docs/kernels.md, on cocotbext-axi."""

import random
import struct

import cocotb
from cocotbext.axi import AxiStreamSink, AxiStreamSource
from stream_benches import attach, read_exactly, start

RECORDS = 60


def block(*fields):
    return struct.pack(f"<4s{len(fields) - 1}I", *fields).ljust(64, b"\xee")


def offset(index, size, word):
    """Where a record starts in a payload."""
    if size > word:
        return index * -(-size // word) * word
    return index // (word // size) * word + index % (word // size) * size


def payload_bytes(count, size, word):
    return -(-(offset(count - 1, size, word) + size) // 64) * 64 if count else 0


@cocotb.test(timeout_time=2, timeout_unit="ms")
async def adapter(dut):
    dut.announces_i.value = 1
    dut.s_axis_tvalid.value = dut.s_kernel_tvalid.value = 0
    dut.m_axis_tready.value = dut.m_kernel_tready.value = 0
    await start(dut.clk, dut.rst)
    down = attach(AxiStreamSource, dut, "s_axis", dut.clk)
    up = attach(AxiStreamSink, dut, "m_axis", dut.clk)
    kernel_in = attach(AxiStreamSink, dut, "m_kernel", dut.clk)
    kernel_out = attach(AxiStreamSource, dut, "s_kernel", dut.clk)
    dut.rst.value = 0
    word, in_size, out_size = up.byte_lanes, kernel_in.byte_lanes, kernel_out.byte_lanes
    await down.send(random.randbytes(64))
    hello = struct.pack("<4s3I48x", b"GMH1", word, in_size, out_size)
    assert await read_exactly(up, 128) == 2 * hello

    records = [random.randbytes(in_size) for _ in range(RECORDS)]
    answers = random.randbytes(RECORDS * out_size)
    await kernel_out.send(answers)
    position, heard, cuts, skips = 0, b"", 0, 0
    while position < RECORDS or len(heard) < len(answers) or not skips:
        sends = records[position : position + random.randint(0, 12)]
        wants, is_astray = random.randint(0, 12), random.random() < 0.2
        payload = bytearray(random.randbytes(payload_bytes(len(sends), in_size, word)))
        for index, record in enumerate(sends):
            place = offset(index, in_size, word)
            payload[place : place + in_size] = record
        room = payload_bytes(wants, out_size, word)
        counts = len(sends), len(payload) // word, wants, room // word
        head = block(b"GMR1", position + is_astray, *counts, random.getrandbits(1))
        await down.send(head + payload)
        reply = await read_exactly(up, room + 64)
        magic, reached, lacking = struct.unpack_from("<4s2I", reply, room)
        assert magic == b"GME1"
        if is_astray:
            assert (reached, lacking) == (position, wants)
        for index in range(wants - lacking):
            heard += reply[offset(index, out_size, word) :][:out_size]
        skips += is_astray
        cuts += not is_astray and reached < position + len(sends)
        position = reached
    assert heard == answers
    assert await read_exactly(kernel_in, RECORDS * in_size) == b"".join(records)
    assert kernel_in.empty()
    assert cuts > 0
