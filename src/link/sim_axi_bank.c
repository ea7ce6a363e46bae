// SPDX-License-Identifier: Apache-2.0
#include "link/sim_axi_bank.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

enum {
    PAGE_BYTES = 4096,
    BEAT_SIZE = 6,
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
        .base = (uint64_t)index * board->memory_bytes,
        .size = board->memory_bytes,
        .latency = (unsigned)lround(board->memory_read_seconds * hertz),
        .stall_seed = stall_seed ? stall_seed + index : 0,
        .pace = {.beats_a_cycle = board->memory_bytes_a_second / hertz / GM_AXI_BEAT_BYTES}};
}

bool gm_sim_axi_bank_place(gm_sim_axi_bank *bank, gm_sim_region *region) {
    uint64_t address = bank->base;
    gm_sim_region **next = &bank->regions;
    for (; *next && (*next)->address - address < region->size; next = &(*next)->next)
        address = (*next)->address + gm_round_up((*next)->size, PAGE_BYTES);
    if (region->size > bank->base + bank->size - address)
        return false;
    region->address = address;
    region->next = *next;
    *next = region;
    return true;
}

void gm_sim_axi_bank_remove(gm_sim_axi_bank *bank, const gm_sim_region *region) {
    gm_sim_region **next = &bank->regions;
    while (*next != region)
        next = &(*next)->next;
    *next = region->next;
}

static uint8_t *find(const gm_sim_axi_bank *bank, uint64_t address, size_t bytes) {
    for (const gm_sim_region *region = bank->regions; region; region = region->next)
        if (bytes <= region->size && address - region->address <= region->size - bytes)
            return region->data + (address - region->address);
    return NULL;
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

static bool take_request(gm_sim_axi_bank *bank, gm_sim_bursts *bursts,
                         const gm_axi_request *request, channel which) {
    gm_axi_request *waiting = &bursts->waiting;
    if (waiting->valid)
        require(bank,
                request->valid && request->address == waiting->address &&
                    request->length == waiting->length,
                "an AXI request changed while it waited");
    waiting->valid = false;
    if (!request->valid)
        return false;
    if (bursts->asked - bursts->answered == GM_SIM_AXI_BURSTS || !flows(bank, which)) {
        *waiting = *request;
        return false;
    }
    unsigned beats = request->length + 1U;
    size_t bytes = (size_t)beats * GM_AXI_BEAT_BYTES;
    require(bank,
            request->size == BEAT_SIZE && request->burst == INCR &&
                request->address % GM_AXI_BEAT_BYTES == 0,
            "an AXI burst was not INCR in whole beats");
    require(bank, request->address % PAGE_BYTES + bytes <= PAGE_BYTES,
            "an AXI burst crossed a 4 KiB line");
    *burst_at(bursts, bursts->asked++) =
        (gm_sim_burst){find(bank, request->address, bytes), beats, bank->cycle + bank->latency};
    return true;
}

// Returns whether that was the burst's last beat.
static bool pass_beat(gm_sim_axi_bank *bank, gm_sim_burst *burst) {
    bank->last_beat_cycle = bank->cycle;
    if (burst->data)
        burst->data += GM_AXI_BEAT_BYTES;
    return --burst->beats == 0;
}

static void take_beat(gm_sim_axi_bank *bank, const gm_axi_pins *pins) {
    gm_sim_burst *burst = burst_at(&bank->writes, bank->writes.moved);
    if (burst->data)
        memcpy(burst->data, pins->wdata, GM_AXI_BEAT_BYTES);
    bool ends = pass_beat(bank, burst);
    require(bank, pins->wlast == ends, "WLAST did not mark a burst's last beat");
    require(bank, pins->wstrb == UINT64_MAX, "a write left out some of a beat");
    burst->due = bank->cycle + bank->latency;
    bank->writes.moved += ends;
}

static void give_beat(gm_sim_axi_bank *bank, gm_axi_pins *pins) {
    gm_sim_burst *burst = burst_at(&bank->reads, bank->reads.answered);
    require(bank, pins->rready, "the master kept read data waiting");
    pins->rdata = burst->data;
    pins->rresp = burst->data ? 0 : DECERR;
    pins->rlast = pass_beat(bank, burst);
    bank->reads.answered += pins->rlast;
}

static void watch_write_data(gm_sim_axi_bank *bank, const gm_axi_pins *pins) {
    if (bank->beat_waiting)
        require(bank,
                pins->wvalid && memcmp(pins->wdata, bank->waiting_beat, GM_AXI_BEAT_BYTES) == 0,
                "AXI write data changed while it waited");
    bank->beat_waiting = pins->wvalid && !pins->wready;
    if (bank->beat_waiting)
        memcpy(bank->waiting_beat, pins->wdata, GM_AXI_BEAT_BYTES);
}

static bool is_due(gm_sim_axi_bank *bank, gm_sim_bursts *bursts, unsigned end, channel which) {
    return bursts->answered != end && burst_at(bursts, bursts->answered)->due <= bank->cycle &&
           flows(bank, which);
}

void gm_sim_axi_bank_step(gm_sim_axi_bank *bank, gm_axi_pins *pins) {
    gm_sim_bursts *reads = &bank->reads, *writes = &bank->writes;
    bank->cycle++;
    pins->bvalid = is_due(bank, writes, writes->moved, B);
    if (pins->bvalid) {
        require(bank, pins->bready, "the master kept a write response waiting");
        pins->bresp = burst_at(writes, writes->answered++)->data ? 0 : DECERR;
    }

    // Reads and writes share the bank's beats.
    bool writing = pins->wvalid && writes->moved != writes->asked && flows(bank, W);
    bool granted = gm_sim_pace_grants(&bank->pace, writing || is_due(bank, reads, reads->asked, R));
    pins->wready = granted && writing;
    pins->rvalid = granted && !writing;
    watch_write_data(bank, pins);
    if (pins->wready)
        take_beat(bank, pins);
    if (pins->rvalid)
        give_beat(bank, pins);

    pins->arready = take_request(bank, reads, &pins->ar, AR);
    pins->awready = take_request(bank, writes, &pins->aw, AW);
}

bool gm_sim_axi_bank_is_quiet(const gm_sim_axi_bank *bank) {
    return bank->reads.answered == bank->reads.asked &&
           bank->writes.answered == bank->writes.asked && !bank->reads.waiting.valid &&
           !bank->writes.waiting.valid && !bank->beat_waiting;
}
