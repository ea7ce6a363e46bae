// SPDX-License-Identifier: Apache-2.0
// The Verilated Avalon shell behind the table of avalon_shell.h.
#include "avalon_shell.h"
#include "Vshell.h"
#include "instance.hpp"

#include <cstring>

namespace {

using Shell = Instance<Vshell>;

void tick(void *instance, gm_avalon_pins *pins) {
    Vshell &shell = Shell::of(instance);
    gm_avalon_master_pins &memory = pins->memory;
    gm_stream_pins &stream = pins->stream;
    stream.reset = shell.kernel_rst_o;
    stream.in_valid = shell.m_axis_tvalid;
    stream.out_ready = shell.s_axis_tready;
    std::memcpy(stream.in_data, shell.m_axis_tdata.data(), GM_AVALON_BEAT_BYTES);

    shell.rst = pins->reset;
    shell.m_axis_tready = stream.in_ready;
    shell.s_axis_tvalid = stream.out_valid;
    std::memcpy(shell.s_axis_tdata.data(), stream.out_data, GM_AVALON_BEAT_BYTES);
    shell.avs_address = pins->offset / 4;
    shell.avs_read = pins->read;
    shell.avs_write = pins->write;
    shell.avs_writedata = pins->writedata;
    shell.avm_waitrequest = memory.waitrequest;
    shell.avm_readdatavalid = memory.readdatavalid;
    std::memcpy(shell.avm_readdata.data(), memory.readdata, GM_AVALON_BEAT_BYTES);

    shell.clk = 0;
    shell.eval();
    shell.clk = 1;
    shell.eval();

    pins->irq = shell.irq_o;
    pins->readdata = shell.avs_readdata;
    memory.request = {shell.avm_address, shell.avm_burstcount, shell.avm_byteenable,
                      shell.avm_read != 0, shell.avm_write != 0};
    std::memcpy(memory.writedata, shell.avm_writedata.data(), GM_AVALON_BEAT_BYTES);
}

} // namespace

extern "C" __attribute__((visibility("default")))
const gm_avalon_shell gm_avalon_shell_1 = {Shell::create, tick, Shell::destroy};
