// SPDX-License-Identifier: Apache-2.0
#include "runtime/engine.h"

#include "base/memory.h"
#include "base/status.h"
#include "runtime/span.h"

#include <stdio.h>

static const double OPEN_TIMEOUT = 2;

static bool is_power_of_two_in(uint32_t value, uint32_t least, uint32_t most) {
    return value >= least && value <= most && !(value & (value - 1));
}

static gm_status read_shape(const gm_reply_tag *tag, const gm_packet_header *header,
                            const uint8_t *payload) {
    (void)payload;
    unsigned version = (unsigned)gm_header_get(header, GM_SHAPE_VERSION);
    if (version != GM_WIRE_VERSION)
        return GM_FAIL(GM_ERROR_DEVICE,
                       "the engine speaks protocol %u and this library %u; build its bitstream "
                       "again from this release",
                       version, GM_WIRE_VERSION);
    gm_shape shape = {
        .lanes = (uint32_t)gm_header_get(header, GM_SHAPE_LANES),
        .weight_words = (uint32_t)gm_header_get(header, GM_SHAPE_WEIGHT_WORDS),
        .param_tiles = (uint32_t)gm_header_get(header, GM_SHAPE_PARAM_TILES),
        .row_words = (uint32_t)gm_header_get(header, GM_SHAPE_ROW_WORDS),
        .flag_groups = (uint32_t)gm_header_get(header, GM_SHAPE_FLAG_GROUPS),
        .table_slots = (uint32_t)gm_header_get(header, GM_SHAPE_TABLE_SLOTS),
        .clock_khz = (uint32_t)gm_header_get(header, GM_SHAPE_CLOCK_KHZ),
        .sum_words = (uint32_t)gm_header_get(header, GM_SHAPE_SUM_WORDS),
        .perceptron_words = (uint32_t)gm_header_get(header, GM_SHAPE_PERCEPTRON_WORDS),
        .runs_networks = gm_header_get(header, GM_SHAPE_RUNS_NETWORKS),
        .pairs_rows = gm_header_get(header, GM_SHAPE_PAIRS_ROWS),
    };
    if (!is_power_of_two_in(shape.lanes, 1, 4) || !is_power_of_two_in(shape.row_words, 4, 32768) ||
        !is_power_of_two_in(shape.weight_words, 4, 32768) ||
        !is_power_of_two_in(shape.param_tiles, 4, 32768) ||
        !is_power_of_two_in(shape.flag_groups, 1, 256) ||
        (shape.sum_words && !(shape.pairs_rows && is_power_of_two_in(shape.sum_words, 4, 4096))) ||
        (shape.perceptron_words && !is_power_of_two_in(shape.perceptron_words, 4, 4096)) ||
        !is_power_of_two_in(shape.table_slots, 1, GM_MAX_TABLE_SLOTS) || !shape.clock_khz)
        return GM_FAIL(GM_ERROR_DEVICE, "the engine reports a shape that cannot be built");

    gm_shape *known = tag->context;
    if (known->lanes &&
        (known->lanes != shape.lanes || known->row_words != shape.row_words ||
         known->weight_words != shape.weight_words || known->param_tiles != shape.param_tiles ||
         known->table_slots != shape.table_slots || known->sum_words != shape.sum_words ||
         known->perceptron_words != shape.perceptron_words ||
         known->pairs_rows != shape.pairs_rows))
        return GM_FAIL(GM_ERROR_DEVICE,
                       "the engine's shape differs from one unit to the next, or has changed since "
                       "it was opened");
    if (!known->lanes)
        *known = shape;
    return GM_OK;
}

static gm_status identify(gm_engine *engine) {
    gm_packet packet = {
        .op = GM_WIRE_OP_IDENTIFY, .reader = read_shape, .tag.context = &engine->shape};
    for (unsigned unit = 0; unit < engine->link->units; unit++)
        GM_TRY(gm_queue_send(&engine->units[unit].queue, &packet, NULL));
    return gm_engine_drain(engine);
}

static gm_status reset(gm_engine *engine) {
    gm_link *link = engine->link;
    gm_status status = link->ops->reset(link, engine->units[0].queue.timeout);
    for (gm_unit *unit = engine->units; unit < engine->units + link->units; unit++) {
        gm_queue_forget(&unit->queue);
        unit->loaded = NULL;
    }
    engine->needs_reset = status != GM_OK;
    return status;
}

gm_status gm_engine_begin(gm_engine *engine, double timeout) {
    pthread_mutex_lock(&engine->lock);
    for (unsigned unit = 0; unit < engine->link->units; unit++) {
        engine->units[unit].queue.timeout = timeout;
        engine->units[unit].queue.clock_khz = engine->shape.clock_khz;
    }
    engine->began = engine->link->ops->now(engine->link);
    if (engine->needs_reset) {
        GM_TRY(reset(engine));
        GM_TRY(identify(engine));
    }
    for (unsigned unit = 0; unit < engine->link->units; unit++)
        engine->units[unit].queue.traffic = (gm_traffic){0};
    return GM_OK;
}

static void unlock(gm_engine *engine, gm_status status) {
    if (status != GM_OK && !engine->needs_reset) {
        // The first failure is the one to report, whatever the reset meets.
        char cause[GM_MESSAGE_BYTES];
        snprintf(cause, sizeof cause, "%s", gm_last_error());
        reset(engine);
        gm_set_error("%s", cause);
    }
    pthread_mutex_unlock(&engine->lock);
}

gm_status gm_engine_end(gm_engine *engine, gm_status status, gm_report *report) {
    gm_link *link = engine->link;
    // Units work side by side, so the job takes the cycles of the slowest.
    gm_counters slowest = {0};
    for (const gm_unit *unit = engine->units; unit < engine->units + link->units; unit++) {
        if (unit->queue.traffic.counters.cycles > slowest.cycles)
            slowest = unit->queue.traffic.counters;
        report->bytes_to_device += unit->queue.traffic.bytes_to_device;
        report->bytes_from_device += unit->queue.traffic.bytes_from_device;
    }
    report->cycles += slowest.cycles;
    report->busy_cycles += slowest.busy;
    report->input_stall_cycles += slowest.input_stalls;
    report->output_stall_cycles += slowest.output_stalls;
    report->device_seconds += link->ops->now(link) - engine->began;
    report->source = link->is_simulated ? "simulated" : "measured";
    report->clock_mhz = engine->shape.clock_khz / 1e3;
    unlock(engine, status);
    if (status != GM_OK)
        gm_prefix_error("%s", link->name);
    return status;
}

gm_status gm_engine_open(gm_link *link, gm_engine **engine) {
    GM_TRY(gm_link_with_spans(link, &link));
    gm_engine *made = gm_alloc(1, sizeof *made);
    if (!made) {
        link->ops->close(link);
        return GM_OUT_OF_MEMORY();
    }
    pthread_mutex_init(&made->lock, NULL);
    made->link = link;
    gm_status status = GM_OK;
    for (unsigned unit = 0; status == GM_OK && unit < link->units; unit++)
        status = gm_queue_create(link, unit, &made->units[unit].queue);
    if (status == GM_OK) {
        status = gm_engine_begin(made, OPEN_TIMEOUT);
        status = status == GM_OK ? identify(made) : status;
        unlock(made, status);
    }
    if (status == GM_OK)
        *engine = made;
    else
        gm_engine_close(made);
    return status;
}

void gm_engine_close(gm_engine *engine) {
    if (!engine)
        return;
    gm_link *link = engine->link;
    for (gm_unit *unit = engine->units; unit < engine->units + link->units; unit++) {
        gm_queue_release(&unit->queue);
        if (unit->spare_image)
            link->ops->release(link, unit->spare_image);
    }
    link->ops->close(link);
    pthread_mutex_destroy(&engine->lock);
    free(engine);
}

gm_status gm_engine_drain(gm_engine *engine) {
    for (unsigned unit = 0; unit < engine->link->units; unit++)
        GM_TRY(gm_queue_submit(&engine->units[unit].queue));
    for (unsigned unit = 0; unit < engine->link->units; unit++)
        GM_TRY(gm_queue_drain(&engine->units[unit].queue));
    return GM_OK;
}
