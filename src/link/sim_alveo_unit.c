// SPDX-License-Identifier: Apache-2.0
#include "link/sim_alveo_unit.h"

#include "base/memory.h"
#include "base/status.h"

#include <math.h>

enum {
    RESET_CYCLES = 8,
    DONE_AND_READY = 3
};

static void tick_rtl(gm_sim_alveo_unit *unit) {
    gm_stream_pins *stream = &unit->pins.stream;
    unit->shell->tick(unit->shell_instance, &unit->pins);
    if (stream->in_valid && stream->in_ready)
        unit->last_stream_cycle = unit->bank.cycle;
    unit->kernel->tick(unit->kernel_instance, stream);
}

static void tick(gm_sim_alveo_unit *unit) {
    gm_sim_axi_bank_step(&unit->bank, &unit->pins.memory);
    tick_rtl(unit);
}

static void handshake(gm_sim_alveo_unit *unit, bool *valid, const bool *ready,
                      const bool *answered) {
    for (*valid = true; !*ready;)
        tick(unit);
    tick(unit);
    for (*valid = false; !*answered;)
        tick(unit);
    tick(unit);
}

static void write_register(gm_sim_alveo_unit *unit, unsigned offset, uint32_t value) {
    gm_axi_lite_pins *pins = &unit->pins.control;
    pins->address = (uint16_t)offset;
    pins->write_data = value;
    handshake(unit, &pins->write_valid, &pins->write_ready, &pins->write_answered);
}

static uint32_t read_register(gm_sim_alveo_unit *unit, unsigned offset) {
    gm_axi_lite_pins *pins = &unit->pins.control;
    pins->address = (uint16_t)offset;
    handshake(unit, &pins->read_valid, &pins->read_ready, &pins->read_answered);
    return pins->read_data;
}

gm_status gm_sim_alveo_unit_open(gm_sim_alveo_unit *unit) {
    unit->shell_instance = unit->shell->create();
    unit->kernel_instance = gm_stream_kernel_create(unit->kernel);
    if (!unit->shell_instance || !unit->kernel_instance)
        return GM_OUT_OF_MEMORY();
    unit->pins.reset = true;
    for (int cycle = 0; cycle < RESET_CYCLES; cycle++)
        tick_rtl(unit);
    unit->pins.reset = false;
    write_register(unit, GM_VITIS_GLOBAL_INTERRUPT_ENABLE, 1);
    write_register(unit, GM_VITIS_INTERRUPT_ENABLE, DONE_AND_READY);
    return GM_OK;
}

void gm_sim_alveo_unit_close(gm_sim_alveo_unit *unit) {
    if (unit->shell_instance)
        unit->shell->destroy(unit->shell_instance);
    if (unit->kernel_instance)
        unit->kernel->destroy(unit->kernel_instance);
}

// False where nothing has moved for so long that the unit is taken for hung.
static bool await_interrupt(gm_sim_alveo_unit *unit) {
    const gm_sim_axi_bank *bank = &unit->bank;
    unit->last_stream_cycle = bank->cycle;
    while (!unit->pins.control.interrupt) {
        if (bank->cycle - GM_MAX(bank->last_beat_cycle, unit->last_stream_cycle) >
            GM_SIM_SILENT_CYCLES)
            return false;
        tick(unit);
    }
    return true;
}

static void start_command(gm_sim_alveo_unit *unit, const gm_sim_command *command) {
    for (unsigned word = 0; word < GM_SIM_ARGUMENT_WORDS; word++)
        write_register(unit, GM_VITIS_JOB + 4 * word, command->arguments[word]);
    write_register(unit, GM_VITIS_CONTROL, 1U << GM_VITIS_START_BIT);
}

// Does at once what the watchdog would do in the end, and returns the cycles until then.
static double skip_to_watchdog(gm_sim_alveo_unit *unit, const gm_sim_command *command) {
    write_register(unit, GM_VITIS_CONTROL, 1U << GM_VITIS_ABORT_BIT);
    uint32_t steps = command->arguments[(GM_VITIS_WATCHDOG - GM_VITIS_JOB) / 4];
    return steps ? ldexp(steps, GM_VITIS_WATCHDOG_SHIFT) : INFINITY;
}

void gm_sim_alveo_unit_run(gm_sim_alveo_unit *unit, gm_sim_command *commands) {
    gm_sim_axi_bank *bank = &unit->bank;
    gm_sim_command *running = commands, *waiting = commands;
    uint64_t began = bank->cycle;
    double skipped = 0;
    for (bool registers_free = true; running && !bank->violation;) {
        if (waiting && registers_free) {
            start_command(unit, waiting);
            waiting = waiting->next;
        }
        if (!await_interrupt(unit)) {
            if (skipped)
                bank->violation = "the shell did not end an aborted job";
            skipped = skip_to_watchdog(unit, running);
        }
        uint32_t interrupts = read_register(unit, GM_VITIS_INTERRUPT_STATUS);
        uint32_t control = read_register(unit, GM_VITIS_CONTROL);
        registers_free = !(control >> GM_VITIS_START_BIT & 1);
        if (control >> GM_VITIS_DONE_BIT & 1) {
            write_register(unit, GM_VITIS_CONTROL, 1U << GM_VITIS_CONTINUE_BIT);
            running->cycles = fmax((double)(bank->cycle - began), skipped);
            running = running->next;
            began = bank->cycle;
            skipped = 0;
        }
        write_register(unit, GM_VITIS_INTERRUPT_STATUS, interrupts);
    }
    if (!bank->violation && !gm_sim_axi_bank_is_quiet(bank))
        bank->violation = "a job ended with an AXI burst half done";
}
