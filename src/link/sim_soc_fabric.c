// SPDX-License-Identifier: Apache-2.0
#include "link/sim_soc_fabric.h"

#include "base/memory.h"
#include "base/status.h"
#include "link/sim.h"
#include "link/sim_module.h"

enum {
    RESET_CYCLES = 8,
    BRIDGE_CYCLES = 20 // assumed
};

gm_status gm_sim_fabric_open(const gm_board *board, unsigned stall_seed, gm_sim_fabric *fabric) {
    const void *shell = NULL;
    *fabric = (gm_sim_fabric){.port = gm_sim_port_make(board, stall_seed)};
    GM_TRY(gm_sim_module_load(GM_AVALON_SHELL_MODULE, GM_AVALON_SHELL_SYMBOL, &shell));
    GM_TRY(gm_sim_kernel_of(board, &fabric->kernel));
    fabric->shell = shell;
    fabric->shell_instance = fabric->shell->create();
    fabric->kernel_instance = gm_stream_kernel_create(fabric->kernel);
    if (!fabric->shell_instance || !fabric->kernel_instance)
        return GM_OUT_OF_MEMORY();
    gm_sim_fabric_reset(fabric);
    return GM_OK;
}

void gm_sim_fabric_close(gm_sim_fabric *fabric) {
    if (fabric->shell_instance)
        fabric->shell->destroy(fabric->shell_instance);
    if (fabric->kernel_instance)
        fabric->kernel->destroy(fabric->kernel_instance);
}

static void tick_rtl(gm_sim_fabric *fabric) {
    gm_stream_pins *stream = &fabric->pins.stream;
    fabric->shell->tick(fabric->shell_instance, &fabric->pins);
    if (stream->in_valid && stream->in_ready)
        fabric->last_stream_cycle = fabric->port.cycle;
    fabric->kernel->tick(fabric->kernel_instance, stream);
}

void gm_sim_fabric_reset(gm_sim_fabric *fabric) {
    fabric->pins = (gm_avalon_pins){.reset = true};
    for (int cycle = 0; cycle < RESET_CYCLES; cycle++)
        tick_rtl(fabric);
    fabric->pins.reset = false;
}

void gm_sim_fabric_tick(gm_sim_fabric *fabric) {
    gm_sim_port_step(&fabric->port, &fabric->pins.memory);
    tick_rtl(fabric);
}

uint64_t gm_sim_fabric_silent_cycles(const gm_sim_fabric *fabric) {
    return fabric->port.cycle - GM_MAX(fabric->port.last_beat_cycle, fabric->last_stream_cycle);
}

static void cross_bridge(gm_sim_fabric *fabric, uint32_t offset, bool *strobe) {
    fabric->pins.offset = offset;
    for (int cycle = 0; cycle < BRIDGE_CYCLES; cycle++) {
        *strobe = cycle == BRIDGE_CYCLES / 2;
        gm_sim_fabric_tick(fabric);
    }
}

uint32_t gm_sim_fabric_load(gm_sim_fabric *fabric, uint32_t offset) {
    cross_bridge(fabric, offset, &fabric->pins.read);
    return fabric->pins.readdata;
}

void gm_sim_fabric_store(gm_sim_fabric *fabric, uint32_t offset, uint32_t value) {
    fabric->pins.writedata = value;
    cross_bridge(fabric, offset, &fabric->pins.write);
}
