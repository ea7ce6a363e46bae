// SPDX-License-Identifier: Apache-2.0
// An open engine: its link, its shape, and what each unit holds. Sessions take turns at it.
#pragma once

#include "runtime/queue.h"

#include <pthread.h>

#define GM_MAX_TABLE_SLOTS 8

// The parameters of rtl/engine/gm_engine.sv, as the engine reports them.
typedef struct gm_shape {
    uint32_t lanes, weight_words, param_tiles, row_words, flag_groups, table_slots, clock_khz;
    uint32_t sum_words, perceptron_words; // 0 where that unit is left out
    bool runs_networks, pairs_rows;
} gm_shape;

typedef struct gm_unit {
    gm_queue queue;
    const void *loaded;                        // the plan whose weights it holds, or NULL
    const int16_t *tables[GM_MAX_TABLE_SLOTS]; // of that plan
    unsigned free_half;                        // of the weight memory, where weights stream
    gm_buffer *spare_image;                    // kept from the last plan for the next
} gm_unit;

typedef struct gm_engine {
    pthread_mutex_t lock;
    gm_link *link;
    gm_shape shape;
    bool needs_reset;
    bool is_dry;  // packets go without their payloads and replies stay unread, for the cost model
    double began; // on the link's clock
    gm_unit units[GM_MAX_UNITS];
} gm_engine;

// Takes over the link, also where it fails.
gm_status gm_engine_open(gm_link *link, gm_engine **engine);
void gm_engine_close(gm_engine *engine);

// Takes the lock, also where it fails, and clears each unit's traffic.
gm_status gm_engine_begin(gm_engine *engine, double timeout);
// Adds the time, cycles and bytes since then to the report, gives the lock back and returns
// `status`. After a failure nothing is left in flight, and the message names the device.
gm_status gm_engine_end(gm_engine *engine, gm_status status, gm_report *report);

// A transfer is kept to about a tenth of a second, far inside any sensible timeout.
static inline uint64_t gm_transfer_cycles(const gm_shape *shape) {
    return (uint64_t)shape->clock_khz * 100;
}

gm_status gm_engine_drain(gm_engine *engine);
