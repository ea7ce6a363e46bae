// SPDX-License-Identifier: Apache-2.0
#include "link/sim_axi_bank.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

enum {
    PAGE_BYTES = 4096,
    INCR = 1,
    DECERR = 3
};

typedef enum channel {
    AR,
    R,
    AW,
    W,
    B
} channel;

gm_sim_axi_bank gm_sim_axi_bank_make(const gm_board *board, unsigned index, unsigned stall_seed) {
    double hertz = board->engine->clock_khz * 1e3;
    return (gm_sim_axi_bank){
        .own = {.base = (uint64_t)index * board->memory_bytes,
                .size = board->memory_bytes,
                .pace.beats_a_cycle = board->memory_bytes_a_second / hertz / GM_AXI_BEAT_BYTES},
        .beat_bytes = GM_AXI_BEAT_BYTES,
        .latency = (unsigned)lround(board->memory_read_seconds * hertz),
        .stall_seed = stall_seed ? stall_seed + index : 0};
}

bool gm_sim_memory_place(gm_sim_memory *memory, gm_sim_region *region) {
    uint64_t address = memory->base, needed = (uint64_t)region->size + memory->gap;
    gm_sim_region **next = &memory->regions;
    for (; *next && (*next)->address - address < needed; next = &(*next)->next)
        address = (*next)->address + gm_round_up((*next)->size, PAGE_BYTES) + memory->gap;
    if (needed > memory->base + memory->size - address)
        return false;
    region->address = address;
    region->next = *next;
    *next = region;
    return true;
}

void gm_sim_memory_remove(gm_sim_memory *memory, const gm_sim_region *region) {
    gm_sim_region **next = &memory->regions;
    while (*next != region)
        next = &(*next)->next;
    *next = region->next;
}

void gm_sim_memory_tick(gm_sim_memory *memory) {
    gm_sim_pace_grants(&memory->pace, false);
}

static gm_sim_burst find(gm_sim_axi_bank *bank, uint64_t address, size_t bytes) {
    gm_sim_memory *const own[] = {&bank->own, NULL}, *const *all =
                                                         bank->shared ? bank->shared : own;
    for (gm_sim_memory *const *memory = all; *memory; memory++)
        for (const gm_sim_region *region = (*memory)->regions; region; region = region->next) {
            size_t size = bank->shared ? gm_round_up(region->size, PAGE_BYTES) : region->size;
            uint64_t offset = address - region->address;
            if (bytes <= size && offset <= size - bytes)
                return (gm_sim_burst){region->data + offset,
                                      region->size - GM_MIN(region->size, (size_t)offset),
                                      .memory = *memory};
        }
    return (gm_sim_burst){.memory = &bank->own};
}

static void require(gm_sim_axi_bank *bank, bool holds, const char *violation) {
    if (!holds && !bank->violation)
        bank->violation = violation;
}

static bool flows(const gm_sim_axi_bank *bank, channel which) {
    return !gm_sim_stalls(bank->stall_seed, which, bank->cycle);
}

static gm_sim_burst *burst_at(gm_sim_bursts *bursts, unsigned count) {
    return &bursts->ring[count % GM_SIM_AXI_BURSTS];
}

static bool is_due(gm_sim_axi_bank *bank, gm_sim_bursts *bursts, unsigned end, channel which) {
    return bursts->answered != end && burst_at(bursts, bursts->answered)->due <= bank->cycle &&
           flows(bank, which);
}

static bool has_room(const gm_sim_axi_bank *bank, const gm_sim_bursts *bursts, channel which) {
    return bursts->asked - bursts->answered < GM_SIM_AXI_BURSTS && flows(bank, which);
}

static bool pay(const gm_sim_axi_bank *bank, const gm_sim_burst *burst) {
    double price = (double)bank->beat_bytes / GM_AXI_BEAT_BYTES,
           *saved = &burst->memory->pace.saved;
    if (*saved < price)
        return false;
    *saved -= price;
    return true;
}

void gm_sim_axi_bank_offer(gm_sim_axi_bank *bank, gm_axi_pins *pins) {
    gm_sim_bursts *reads = &bank->reads, *writes = &bank->writes;
    bank->cycle++;
    gm_sim_memory_tick(&bank->own);
    pins->bvalid = bank->response_waiting || is_due(bank, writes, writes->moved, B);
    pins->bresp = pins->bvalid && !burst_at(writes, writes->answered)->data ? DECERR : 0;

    // Reads and writes share the memory's beats.
    const gm_sim_burst *read = burst_at(reads, reads->answered);
    if (!writes->is_paid && writes->moved != writes->asked)
        writes->is_paid = pay(bank, burst_at(writes, writes->moved));
    if (!reads->is_paid && is_due(bank, reads, reads->asked, R))
        reads->is_paid = pay(bank, read);
    pins->wready = writes->is_paid && flows(bank, W);
    pins->rvalid = reads->is_paid;
    if (pins->rvalid) {
        pins->rdata = read->data;
        pins->rresp = read->data ? 0 : DECERR;
        pins->rlast = read->beats == 1;
    }
    pins->arready = has_room(bank, reads, AR);
    pins->awready = has_room(bank, writes, AW);
}

static void watch_request(gm_sim_axi_bank *bank, gm_sim_bursts *bursts,
                          const gm_axi_request *request, bool is_taken) {
    gm_axi_request *waiting = &bursts->waiting;
    if (waiting->valid)
        require(bank,
                request->valid && request->address == waiting->address &&
                    request->length == waiting->length,
                "an AXI request changed while it waited");
    *waiting = *request;
    waiting->valid = request->valid && !is_taken;
    if (!request->valid || !is_taken)
        return;
    unsigned beats = request->length + 1U;
    size_t bytes = (size_t)beats * bank->beat_bytes;
    require(bank,
            1U << request->size == bank->beat_bytes && request->burst == INCR &&
                request->address % bank->beat_bytes == 0,
            "an AXI burst was not INCR in whole beats");
    require(bank, request->address % PAGE_BYTES + bytes <= PAGE_BYTES,
            "an AXI burst crossed a 4 KiB line");
    gm_sim_burst *burst = burst_at(bursts, bursts->asked++);
    *burst = find(bank, request->address, bytes);
    burst->beats = beats;
    burst->due = bank->cycle + bank->latency;
    require(bank, burst->data || !bank->shared,
            bursts == &bank->reads ? "a read went outside every array"
                                   : "a write went outside every array");
}

// Returns whether that was the burst's last beat.
static bool pass_beat(gm_sim_axi_bank *bank, gm_sim_bursts *bursts, gm_sim_burst *burst) {
    bank->last_beat_cycle = bank->cycle;
    bursts->is_paid = false;
    if (burst->data)
        burst->data += bank->beat_bytes;
    burst->room -= GM_MIN(burst->room, bank->beat_bytes);
    return --burst->beats == 0;
}

static void take_beat(gm_sim_axi_bank *bank, const gm_axi_pins *pins) {
    gm_sim_burst *burst = burst_at(&bank->writes, bank->writes.moved);
    if (burst->data && pins->wstrb == UINT64_MAX) {
        memcpy(burst->data, pins->wdata, GM_AXI_BEAT_BYTES);
    } else if (burst->data) {
        for (unsigned lane = 0; lane < bank->beat_bytes; lane++)
            if (pins->wstrb >> lane & 1)
                burst->data[lane] = pins->wdata[lane];
    }
    require(bank,
            !bank->shared || burst->room >= GM_AXI_BEAT_BYTES || !(pins->wstrb >> burst->room),
            "a write went past the end of an array");
    bool ends = pass_beat(bank, &bank->writes, burst);
    require(bank, pins->wlast == ends, "WLAST did not mark a burst's last beat");
    require(bank, bank->shared || pins->wstrb == UINT64_MAX, "a write left out some of a beat");
    burst->due = bank->cycle + bank->latency;
    bank->writes.moved += ends;
}

static void watch_write_data(gm_sim_axi_bank *bank, const gm_axi_pins *pins) {
    if (bank->beat_waiting)
        require(bank,
                pins->wvalid && memcmp(pins->wdata, bank->waiting_beat, bank->beat_bytes) == 0,
                "AXI write data changed while it waited");
    bank->beat_waiting = pins->wvalid && !pins->wready;
    if (bank->beat_waiting)
        memcpy(bank->waiting_beat, pins->wdata, bank->beat_bytes);
}

void gm_sim_axi_bank_observe(gm_sim_axi_bank *bank, const gm_axi_pins *pins) {
    gm_sim_bursts *reads = &bank->reads, *writes = &bank->writes;
    bank->response_waiting = pins->bvalid && !pins->bready;
    writes->answered += pins->bvalid && pins->bready;
    require(bank, bank->shared || !bank->response_waiting,
            "the master kept a write response waiting");
    require(bank, bank->shared || !pins->rvalid || pins->rready,
            "the master kept read data waiting");
    watch_write_data(bank, pins);
    if (pins->wvalid && pins->wready)
        take_beat(bank, pins);
    if (pins->rvalid && pins->rready)
        reads->answered += pass_beat(bank, reads, burst_at(reads, reads->answered));
    watch_request(bank, reads, &pins->ar, pins->arready);
    watch_request(bank, writes, &pins->aw, pins->awready);
}

void gm_sim_axi_bank_step(gm_sim_axi_bank *bank, gm_axi_pins *pins) {
    gm_sim_axi_bank_offer(bank, pins);
    gm_sim_axi_bank_observe(bank, pins);
}

bool gm_sim_axi_bank_is_quiet(const gm_sim_axi_bank *bank) {
    return bank->reads.answered == bank->reads.asked &&
           bank->writes.answered == bank->writes.asked && !bank->reads.waiting.valid &&
           !bank->writes.waiting.valid && !bank->beat_waiting;
}
