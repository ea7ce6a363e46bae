// SPDX-License-Identifier: Apache-2.0
// The Verilated Vitis shell behind the table of vitis_shell.h.
#include "vitis_shell.h"
#include "Vshell.h"
#include "instance.hpp"

#include <cstring>

namespace {

using Shell = Instance<Vshell>;

void swap_stream(Vshell &shell, gm_stream_pins &stream) {
    stream.reset = shell.kernel_rst_o;
    stream.in_valid = shell.m_axis_tvalid;
    stream.out_ready = shell.s_axis_tready;
    std::memcpy(stream.in_data, shell.m_axis_tdata.data(), GM_AXI_BEAT_BYTES);
    shell.m_axis_tready = stream.in_ready;
    shell.s_axis_tvalid = stream.out_valid;
    std::memcpy(shell.s_axis_tdata.data(), stream.out_data, GM_AXI_BEAT_BYTES);
}

void drive(Vshell &shell, const gm_axi_lite_pins &control, const gm_axi_pins &memory) {
    shell.s_axi_control_awvalid = shell.s_axi_control_wvalid = control.write_valid;
    shell.s_axi_control_arvalid = control.read_valid;
    shell.s_axi_control_awaddr = shell.s_axi_control_araddr = control.address;
    shell.s_axi_control_wdata = control.write_data;
    shell.s_axi_control_wstrb = 0xf;
    shell.s_axi_control_bready = shell.s_axi_control_rready = 1;

    shell.m_axi_gmem_arready = memory.arready;
    shell.m_axi_gmem_awready = memory.awready;
    shell.m_axi_gmem_wready = memory.wready;
    shell.m_axi_gmem_rvalid = memory.rvalid;
    shell.m_axi_gmem_rlast = memory.rlast;
    shell.m_axi_gmem_rresp = memory.rresp;
    shell.m_axi_gmem_bvalid = memory.bvalid;
    shell.m_axi_gmem_bresp = memory.bresp;
    shell.m_axi_gmem_rid = shell.m_axi_gmem_bid = 0;
    if (memory.rvalid && memory.rdata)
        std::memcpy(shell.m_axi_gmem_rdata.data(), memory.rdata, GM_AXI_BEAT_BYTES);
}

void sample(const Vshell &shell, gm_axi_lite_pins &control, gm_axi_pins &memory) {
    control.write_ready = shell.s_axi_control_awready && shell.s_axi_control_wready;
    control.write_answered = shell.s_axi_control_bvalid;
    control.read_ready = shell.s_axi_control_arready;
    control.read_answered = shell.s_axi_control_rvalid;
    control.read_data = shell.s_axi_control_rdata;
    control.interrupt = shell.__SYM__interrupt;

    memory.ar = {shell.m_axi_gmem_arvalid != 0, shell.m_axi_gmem_arlen, shell.m_axi_gmem_arsize,
                 shell.m_axi_gmem_arburst, shell.m_axi_gmem_araddr};
    memory.aw = {shell.m_axi_gmem_awvalid != 0, shell.m_axi_gmem_awlen, shell.m_axi_gmem_awsize,
                 shell.m_axi_gmem_awburst, shell.m_axi_gmem_awaddr};
    memory.wvalid = shell.m_axi_gmem_wvalid;
    memory.wlast = shell.m_axi_gmem_wlast;
    memory.wstrb = shell.m_axi_gmem_wstrb;
    memory.wdata = reinterpret_cast<const uint8_t *>(shell.m_axi_gmem_wdata.data());
    memory.rready = shell.m_axi_gmem_rready;
    memory.bready = shell.m_axi_gmem_bready;
}

void tick(void *instance, gm_vitis_pins *pins) {
    Vshell &shell = Shell::of(instance);
    shell.ap_rst_n = !pins->reset;
    swap_stream(shell, pins->stream);
    drive(shell, pins->control, pins->memory);
    shell.ap_clk = 0;
    shell.eval();
    shell.ap_clk = 1;
    shell.eval();
    sample(shell, pins->control, pins->memory);
}

} // namespace

extern "C" __attribute__((visibility("default")))
const gm_vitis_shell gm_vitis_shell_1 = {Shell::create, tick, Shell::destroy};
