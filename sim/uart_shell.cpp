// SPDX-License-Identifier: Apache-2.0
// The Verilated UART shell behind the table of uart_shell.h.
#include "uart_shell.h"

#include "Vuart.h"
#include "instance.hpp"

#include <cstring>

namespace {

using Shell = Instance<Vuart>;

void tick(void *instance, gm_uart_pins *line, gm_stream_pins *kernel) {
    Vuart &shell = Shell::of(instance);
    shell.rst = line->reset;
    shell.received_i = line->received;
    shell.received_byte_i = line->received_byte;
    shell.send_ready_i = line->send_ready;
    shell.m_axis_tready = kernel->in_ready;
    shell.s_axis_tvalid = kernel->out_valid;
    std::memcpy(&shell.s_axis_tdata, kernel->out_data, GM_UART_WORD_BYTES);
    shell.clk = 0;
    shell.eval();
    shell.clk = 1;
    shell.eval();
    line->send_valid = shell.send_valid_o;
    line->send_byte = shell.send_byte_o;
    kernel->reset = shell.kernel_rst_o;
    kernel->in_valid = shell.m_axis_tvalid;
    kernel->out_ready = shell.s_axis_tready;
    std::memcpy(kernel->in_data, &shell.m_axis_tdata, GM_UART_WORD_BYTES);
}

} // namespace

extern "C" __attribute__((visibility("default")))
const gm_uart_shell gm_uart_shell_1 = {Shell::create, tick, Shell::destroy};
