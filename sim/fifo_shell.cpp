// SPDX-License-Identifier: Apache-2.0
// The Verilated Xillybus and XDMA shells behind the table of fifo_shell.h.
#include "fifo_shell.h"

#include "Vxdma.h"
#include "Vxillybus.h"
#include "instance.hpp"

#include <cstring>

namespace {

template <typename To, typename From> void copy_word(To &to, const From &from) {
    static_assert(sizeof to >= GM_FIFO_WORD_BYTES && sizeof from >= GM_FIFO_WORD_BYTES);
    std::memcpy(static_cast<void *>(&to), &from, GM_FIFO_WORD_BYTES);
}

// Both shells have the same ports towards the kernel.
template <typename Shell> void clock_edge(Shell &shell, CData &clock, gm_stream_pins &kernel) {
    shell.m_axis_tready = kernel.in_ready;
    shell.s_axis_tvalid = kernel.out_valid;
    copy_word(shell.s_axis_tdata, kernel.out_data);
    clock = 0;
    shell.eval();
    clock = 1;
    shell.eval();
    kernel.reset = shell.kernel_rst_o;
    kernel.in_valid = shell.m_axis_tvalid;
    kernel.out_ready = shell.s_axis_tready;
    copy_word(kernel.in_data, shell.m_axis_tdata);
}

void tick_xillybus(void *instance, gm_fifo_pins *core, gm_stream_pins *kernel) {
    Vxillybus &shell = Instance<Vxillybus>::of(instance);
    shell.quiesce = core->reset;
    shell.user_w_open = core->down_open;
    shell.user_w_wren = core->down_valid;
    copy_word(shell.user_w_data, core->down_data);
    shell.user_r_open = core->up_open;
    shell.user_r_rden = core->up_ready;
    clock_edge(shell, shell.bus_clk, *kernel);
    core->down_ready = !shell.user_w_full;
    core->up_valid = !shell.user_r_empty;
    copy_word(core->up_data, shell.user_r_data);
}

void tick_xdma(void *instance, gm_fifo_pins *core, gm_stream_pins *kernel) {
    Vxdma &shell = Instance<Vxdma>::of(instance);
    shell.axi_aresetn = !core->reset;
    shell.s_axis_h2c_tvalid = core->down_valid;
    shell.s_axis_h2c_tkeep = (1U << GM_FIFO_WORD_BYTES) - 1;
    copy_word(shell.s_axis_h2c_tdata, core->down_data);
    shell.m_axis_c2h_tready = core->up_ready;
    shell.s_axil_awvalid = shell.s_axil_wvalid = core->write_valid;
    shell.s_axil_arvalid = core->read_valid;
    shell.s_axil_awaddr = shell.s_axil_araddr = core->address & 0xfff;
    shell.s_axil_wdata = core->value_to_write;
    shell.s_axil_bready = shell.s_axil_rready = 1;
    shell.s_axis_tlast = kernel->out_last;
    clock_edge(shell, shell.axi_aclk, *kernel);
    core->down_ready = shell.s_axis_h2c_tready;
    core->up_valid = shell.m_axis_c2h_tvalid;
    core->up_last = shell.m_axis_c2h_tlast;
    copy_word(core->up_data, shell.m_axis_c2h_tdata);
    core->write_ready = shell.s_axil_awready;
    core->read_ready = shell.s_axil_arready;
    core->has_answer = shell.s_axil_bvalid || shell.s_axil_rvalid;
    core->value_read = shell.s_axil_rdata;
}

} // namespace

extern "C" __attribute__((visibility("default"))) const gm_fifo_shell gm_xillybus_shell_1 = {
    Instance<Vxillybus>::create, tick_xillybus, Instance<Vxillybus>::destroy};
extern "C" __attribute__((visibility("default"))) const gm_fifo_shell gm_xdma_shell_1 = {
    Instance<Vxdma>::create, tick_xdma, Instance<Vxdma>::destroy};
