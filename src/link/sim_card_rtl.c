// SPDX-License-Identifier: Apache-2.0
// Runs an RTL kernel: each AXI master against the model of its banks, and the control registers as
// XRT's driver does when it polls. All units keep step, since they may share a bank. The kernel's
// outputs may follow its inputs within a cycle.
#include "base/memory.h"
#include "base/text.h"
#include "link/sim_card.h"
#include "rtl/gm_vitis_pkg.h"

#include <math.h>

enum {
    RESET_CYCLES = 16,
    INCR = 1,
};

// Each signal of AXI4, whether the master drives it, the signal that its half of the bus is known
// by, and whether that half needs it: for AXI4-Lite (1), for a master (2), or both.
// clang-format off
#define SIGNALS(X)                                                                                 \
    X(awvalid, true, awvalid, 3) X(awready, false, awvalid, 3) X(awaddr, true, awvalid, 3)         \
    X(awlen, true, awvalid, 2) X(awsize, true, awvalid, 0) X(awburst, true, awvalid, 0)            \
    X(awid, true, awvalid, 0) X(wvalid, true, awvalid, 3) X(wready, false, awvalid, 3)             \
    X(wdata, true, awvalid, 3) X(wstrb, true, awvalid, 2) X(wlast, true, awvalid, 2)               \
    X(bvalid, false, awvalid, 3) X(bready, true, awvalid, 3) X(bid, false, awvalid, 0)             \
    X(arvalid, true, arvalid, 3) X(arready, false, arvalid, 3) X(araddr, true, arvalid, 3)         \
    X(arlen, true, arvalid, 2) X(arsize, true, arvalid, 0) X(arburst, true, arvalid, 0)            \
    X(arid, true, arvalid, 0) X(rvalid, false, arvalid, 3) X(rready, true, arvalid, 3)             \
    X(rdata, false, arvalid, 3) X(rlast, false, arvalid, 0) X(rid, false, arvalid, 0)
// clang-format on

// A port of the kernel. One that it lacks has no bits.
typedef struct pin {
    uint8_t *value;
    unsigned bits;
} pin;

typedef struct bus {
#define MEMBER(name, ...) pin name;
    SIGNALS(MEMBER)
} bus;

typedef struct master {
    const char *name;
    bus wires;
    gm_axi_pins pins;
    gm_sim_axi_bank bank;
    gm_sim_memory *memories[GM_CARD_BANKS + 1];
    uint32_t read_ids[GM_SIM_AXI_BURSTS], write_ids[GM_SIM_AXI_BURSTS];
} master;

typedef enum phase {
    ARGUMENTS,
    START,
    POLL,
    CONTINUE,
} phase;

typedef struct rtl_unit {
    const gm_rtl_kernel *kernel;
    void *instance;
    pin clock, reset_n;
    bus control;

    phase phase;
    unsigned offset, end_offset; // of the arguments
    bool sends_address, sends_data;
    uint64_t started_cycle;

    size_t master_count;
    master masters[];
} rtl_unit;

static uint64_t get(pin port) {
    if (port.bits <= 8)
        return port.bits ? *port.value : 0;
    uint64_t value = 0;
    memcpy(&value, port.value, GM_MIN(gm_divide_up(port.bits, 8), sizeof value));
    return value;
}

static void set(pin port, uint32_t value) {
    value &= port.bits < 32 ? (1U << port.bits) - 1 : UINT32_MAX;
    if (port.bits > 8)
        memcpy(port.value, &value, GM_MIN(gm_divide_up(port.bits, 8), sizeof value));
    else if (port.bits)
        *port.value = (uint8_t)value;
}

static void fail(gm_sim_unit *unit, const char *port, const char *why) {
    if (!*unit->failure)
        snprintf(unit->failure, sizeof unit->failure, "%s%s%s", port, *port ? ": " : "", why);
    unit->is_running = false;
}

static void set_clock(gm_sim_unit *unit, bool level) {
    rtl_unit *rtl = unit->state;
    set(rtl->clock, level);
    const char *why = rtl->kernel->settle(rtl->instance);
    if (why)
        fail(unit, "", why);
}

// ---- Memory -------------------------------------------------------------------------------------

static void drive_master(master *port) {
    const bus *wires = &port->wires;
    const gm_axi_pins *pins = &port->pins;
    gm_sim_axi_bank_offer(&port->bank, &port->pins);
    set(wires->awready, pins->awready);
    set(wires->wready, pins->wready);
    set(wires->bvalid, pins->bvalid);
    set(wires->bid, port->write_ids[port->bank.writes.answered % GM_SIM_AXI_BURSTS]);
    set(wires->arready, pins->arready);
    set(wires->rvalid, pins->rvalid);
    set(wires->rlast, pins->rlast);
    set(wires->rid, port->read_ids[port->bank.reads.answered % GM_SIM_AXI_BURSTS]);
    if (pins->rvalid && pins->rdata)
        memcpy(wires->rdata.value, pins->rdata, port->bank.beat_bytes);
}

static gm_axi_request read_request(const master *port, pin valid, pin length, pin size, pin burst,
                                   pin address) {
    if (!get(valid))
        return (gm_axi_request){0};
    return (gm_axi_request){
        true, (uint8_t)get(length),
        (uint8_t)(size.bits ? get(size) & 7 : (unsigned)__builtin_ctz(port->bank.beat_bytes)),
        burst.bits ? (uint8_t)get(burst) : INCR, get(address)};
}

static void watch_master(master *port) {
    const bus *wires = &port->wires;
    gm_axi_pins *pins = &port->pins;
    pins->ar = read_request(port, wires->arvalid, wires->arlen, wires->arsize, wires->arburst,
                            wires->araddr);
    pins->aw = read_request(port, wires->awvalid, wires->awlen, wires->awsize, wires->awburst,
                            wires->awaddr);
    if (pins->ar.valid && pins->arready)
        port->read_ids[port->bank.reads.asked % GM_SIM_AXI_BURSTS] = (uint32_t)get(wires->arid);
    if (pins->aw.valid && pins->awready)
        port->write_ids[port->bank.writes.asked % GM_SIM_AXI_BURSTS] = (uint32_t)get(wires->awid);
    pins->wvalid = get(wires->wvalid);
    pins->wlast = get(wires->wlast);
    pins->wstrb = get(wires->wstrb);
    pins->wdata = wires->wdata.value;
    pins->rready = get(wires->rready);
    pins->bready = get(wires->bready);
    gm_sim_axi_bank_observe(&port->bank, pins);
}

// ---- Control ------------------------------------------------------------------------------------

static void begin_access(rtl_unit *rtl, phase next) {
    rtl->phase = next == ARGUMENTS && rtl->offset >= rtl->end_offset ? START : next;
    rtl->sends_address = true;
    rtl->sends_data = rtl->phase != POLL;
}

static void drive_control(const gm_sim_unit *unit) {
    const rtl_unit *rtl = unit->state;
    const bus *wires = &rtl->control;
    uint32_t word = 1U << (rtl->phase == START ? GM_VITIS_START_BIT : GM_VITIS_CONTINUE_BIT);
    if (rtl->phase == ARGUMENTS)
        memcpy(&word, unit->registers + rtl->offset, sizeof word);
    set(wires->awaddr, rtl->phase == ARGUMENTS ? rtl->offset : GM_VITIS_CONTROL);
    set(wires->wdata, word);
    set(wires->awvalid, rtl->sends_address && rtl->phase != POLL);
    set(wires->arvalid, rtl->sends_address && rtl->phase == POLL);
    set(wires->wvalid, rtl->sends_data);
}

static void end_call(gm_sim_unit *unit) {
    rtl_unit *rtl = unit->state;
    unit->is_running = false;
    unit->cycles = unit->card->cycle - rtl->started_cycle;
    unit->ends_at = (double)unit->card->cycle / (unit->card->board.engine->clock_khz * 1e3);
    for (master *port = rtl->masters; port < rtl->masters + rtl->master_count; port++)
        if (!gm_sim_axi_bank_is_quiet(&port->bank))
            fail(unit, port->name, "the call ended with an AXI burst half done");
}

static void watch_control(gm_sim_unit *unit) {
    rtl_unit *rtl = unit->state;
    const bus *wires = &rtl->control;
    bool reads = rtl->phase == POLL;
    rtl->sends_address &= !get(reads ? wires->arready : wires->awready);
    rtl->sends_data &= !get(wires->wready);
    if (rtl->sends_address || rtl->sends_data || !get(reads ? wires->rvalid : wires->bvalid))
        return;
    bool is_done = reads && get(wires->rdata) >> GM_VITIS_DONE_BIT & 1;
    if (rtl->phase == ARGUMENTS) {
        rtl->offset += sizeof(uint32_t);
        rtl->started_cycle = unit->card->cycle;
        begin_access(rtl, ARGUMENTS);
    } else if (is_done && !strcmp(unit->described->protocol, "ap_ctrl_chain")) {
        begin_access(rtl, CONTINUE);
    } else if (is_done || rtl->phase == CONTINUE) {
        end_call(unit);
    } else {
        begin_access(rtl, POLL);
    }
}

// ---- Running ------------------------------------------------------------------------------------

// Returns whether data moved. Ports take turns at being first to their banks.
static bool tick(gm_sim_unit *unit, uint64_t turn) {
    rtl_unit *rtl = unit->state;
    for (size_t index = 0; index < rtl->master_count; index++)
        drive_master(&rtl->masters[(index + turn) % rtl->master_count]);
    drive_control(unit);
    set_clock(unit, false);
    bool moved = false;
    for (master *port = rtl->masters; port < rtl->masters + rtl->master_count; port++) {
        watch_master(port);
        moved |= port->bank.last_beat_cycle == port->bank.cycle;
        if (port->bank.violation)
            fail(unit, port->name, port->bank.violation);
    }
    watch_control(unit);
    set_clock(unit, true);
    return moved;
}

static uint64_t cycle_at(const gm_sim_card *card, double seconds) {
    return (uint64_t)ceil(seconds * card->board.engine->clock_khz * 1e3);
}

static void run(gm_sim_unit *awaited, double seconds) {
    gm_sim_card *card = awaited->card;
    size_t count = card->described->unit_count;
    uint64_t first = UINT64_MAX, last = cycle_at(card, card->host.seconds + seconds);
    for (const gm_sim_unit *unit = card->units; unit < card->units + count; unit++)
        if (unit->is_running)
            first = GM_MIN(first, cycle_at(card, unit->begins_at));
    card->cycle = GM_MAX(card->cycle, first);
    for (unsigned silent = 0; awaited->is_running && card->cycle < last; card->cycle++) {
        if (++silent > GM_SIM_SILENT_CYCLES && card->cycle > cycle_at(card, awaited->begins_at)) {
            card->cycle = last;
            return;
        }
        for (size_t bank = 0; bank < card->described->bank_count; bank++)
            gm_sim_memory_tick(&card->memories[bank]);
        for (size_t index = 0; index < count; index++) {
            gm_sim_unit *unit = &card->units[(index + card->cycle) % count];
            if (unit->is_running && cycle_at(card, unit->begins_at) <= card->cycle &&
                tick(unit, card->cycle / count))
                silent = 0;
        }
    }
}

static void start(gm_sim_unit *unit) {
    rtl_unit *rtl = unit->state;
    rtl->offset = GM_SIM_FIRST_ARGUMENT_AT;
    rtl->started_cycle = cycle_at(unit->card, unit->begins_at);
    begin_access(rtl, ARGUMENTS);
}

static void reset(gm_sim_unit *unit) {
    rtl_unit *rtl = unit->state;
    const gm_sim_card *card = unit->card;
    for (size_t index = 0; index < rtl->master_count; index++) {
        master *port = &rtl->masters[index];
        port->bank = gm_sim_axi_bank_make(&card->board, (unsigned)index, card->stall_seed);
        port->bank.shared = port->memories;
        port->bank.beat_bytes = GM_MAX(port->wires.rdata.bits, port->wires.wdata.bits) / 8;
        drive_master(port);
    }
    rtl->sends_address = rtl->sends_data = false;
    drive_control(unit);
    for (int cycle = 0; cycle < 2 * RESET_CYCLES; cycle++) {
        set(rtl->reset_n, cycle >= RESET_CYCLES);
        set_clock(unit, false);
        set_clock(unit, true);
    }
}

// ---- Ports --------------------------------------------------------------------------------------

typedef struct wiring {
    const gm_kernel_source *source;
    const rtl_unit *rtl;
    char wrong[GM_MESSAGE_BYTES / 2];
} wiring;

static pin find_pin(wiring *job, const char *prefix, const char *suffix, bool is_input,
                    bool is_needed) {
    char name[2 * GM_PORT_TEXT_BYTES];
    snprintf(name, sizeof name, "%s%s%s", prefix, *suffix ? "_" : "", suffix);
    size_t index = gm_kernel_port_find(job->source, name);
    bool exists = index < job->source->port_count;
    if (exists && job->source->ports[index].is_input == is_input)
        return (pin){job->rtl->kernel->port(job->rtl->instance, index),
                     job->source->ports[index].bits};
    if (exists || is_needed)
        gm_append(job->wrong, sizeof job->wrong, "%s%s %s", *job->wrong ? ", " : "",
                  is_input ? "input" : "output", name);
    return (pin){0};
}

// A master may lack its half for reading or for writing.
static bus find_bus(wiring *job, const char *prefix, bool is_master) {
    bus wires = {0};
#define FIND(name, from_master, half, needs)                                                       \
    wires.name = find_pin(job, prefix, #name, (from_master) != is_master,                          \
                          is_master ? ((needs)&2) && wires.half.bits : (needs)&1);
    SIGNALS(FIND)
    if (is_master && !wires.awvalid.bits && !wires.arvalid.bits)
        find_pin(job, prefix, "arvalid", false, true);
    return wires;
}

static gm_status check_widths(const master *port) {
    unsigned reads = port->wires.rdata.bits, writes = port->wires.wdata.bits;
    unsigned bits = GM_MAX(reads, writes);
    if (bits < 8 || bits > 8 * GM_AXI_BEAT_BYTES || bits & (bits - 1) ||
        (reads && writes && reads != writes) || port->wires.wstrb.bits != writes / 8)
        return GM_FAIL(GM_ERROR_INPUT,
                       "%s_rdata and _wdata must have one width, a power of two from 8 to 512 "
                       "bits, and _wstrb a bit for each byte",
                       port->name);
    return GM_OK;
}

static void add_master(gm_sim_unit *unit, wiring *job, size_t place) {
    rtl_unit *rtl = unit->state;
    const gm_argument_info *argument = &unit->described->arguments[place];
    const char *name = unit->described->registers[place].port;
    for (size_t index = 0; index < rtl->master_count; index++)
        if (!strcasecmp(rtl->masters[index].name, name))
            return;
    master *port = &rtl->masters[rtl->master_count++];
    port->name = name;
    port->wires = find_bus(job, name, true);
    for (size_t choice = 0; choice < argument->bank_count; choice++)
        port->memories[choice] =
            &unit->card->memories[gm_card_bank_place(unit->card->described, argument, choice)];
}

static gm_status open_unit(gm_sim_unit *unit, const gm_kernel_source *source) {
    const gm_compute_unit *described = unit->described;
    size_t count = described->info.argument_count;
    rtl_unit *rtl = unit->state = calloc(1, sizeof *rtl + count * sizeof(master));
    if (!rtl)
        return GM_OUT_OF_MEMORY();
    rtl->kernel = unit->card->table;
    rtl->instance = rtl->kernel->create();
    if (!rtl->instance)
        return GM_OUT_OF_MEMORY();
    for (size_t index = 0; index < source->port_count; index++)
        if (source->ports[index].is_input)
            memset(rtl->kernel->port(rtl->instance, index), 0,
                   gm_divide_up(source->ports[index].bits, 8));

    wiring job = {source, rtl, ""};
    rtl->clock = find_pin(&job, "ap_clk", "", true, true);
    rtl->reset_n = find_pin(&job, "ap_rst_n", "", true, true);
    rtl->control = find_bus(&job, "s_axi_control", false);
    for (size_t place = 0; place < count; place++) {
        const gm_card_register *word = &described->registers[place];
        if (word->offset < GM_SIM_FIRST_ARGUMENT_AT)
            return GM_FAIL(GM_ERROR_INPUT, "kernel.xml must put %s at offset 0x10 or above",
                           described->arguments[place].name);
        rtl->end_offset = GM_MAX(rtl->end_offset, word->offset + word->bytes);
        if (described->arguments[place].is_buffer)
            add_master(unit, &job, place);
    }
    if (*job.wrong)
        return GM_FAIL(GM_ERROR_INPUT, "%s needs these ports, for Vitis and its kernel.xml: %s",
                       source->name, job.wrong);
    if (gm_kernel_port_find(source, "ap_clk_2") < source->port_count)
        return GM_FAIL(GM_ERROR_INPUT, "%s has ap_clk_2, but sim has one clock", source->name);
    for (size_t index = 0; index < rtl->master_count; index++)
        GM_TRY(check_widths(&rtl->masters[index]));
    set(rtl->control.wstrb, UINT32_MAX);
    set(rtl->control.bready, true);
    set(rtl->control.rready, true);
    reset(unit);
    return *unit->failure ? GM_FAIL(GM_ERROR_INPUT, "%s", unit->failure) : GM_OK;
}

static void close_unit(gm_sim_unit *unit) {
    rtl_unit *rtl = unit->state;
    if (rtl->instance)
        rtl->kernel->destroy(rtl->instance);
    free(rtl);
}

const gm_sim_runner gm_sim_rtl_runner = {open_unit, close_unit, reset, start, run};
