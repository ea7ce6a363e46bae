// SPDX-License-Identifier: Apache-2.0
// The backend of every device with an engine: it deals a job's rows to the units in chunks.
#include "runtime/backend.h"

#include "base/memory.h"
#include "base/status.h"
#include "runtime/schedule.h"
#include "runtime/span.h"

typedef struct unit_plan {
    gm_schedule schedule;
    gm_chunk chunks[GM_LINK_DEPTH];
} unit_plan;

typedef struct engine_plan {
    gm_engine *engine;
    gm_layout layout;
    gm_codec codec;
    uint8_t *host_image;  // only where a unit's memory cannot hold the image
    gm_report unreported; // the upload counts towards the first run
    unit_plan units[];
} engine_plan;

static void release(void *opaque) {
    engine_plan *plan = opaque;
    gm_engine *engine = plan->engine;
    pthread_mutex_lock(&engine->lock);
    for (unsigned index = 0; index < engine->link->units; index++) {
        gm_unit *unit = &engine->units[index];
        if (unit->loaded == &plan->layout)
            unit->loaded = NULL;
        gm_buffer *image = plan->units[index].schedule.image.buffer;
        if (image && unit->spare_image)
            engine->link->ops->release(engine->link, unit->spare_image);
        if (image)
            unit->spare_image = image;
        for (int chunk = 0; chunk < GM_LINK_DEPTH; chunk++)
            gm_chunk_release(&plan->units[index].chunks[chunk]);
    }
    pthread_mutex_unlock(&engine->lock);
    gm_codec_release(&plan->codec);
    gm_layout_release(&plan->layout);
    free(plan->host_image);
    free(plan);
}

static gm_status take_image_buffer(gm_link *link, gm_unit *unit, size_t bytes, gm_buffer **buffer) {
    gm_buffer *spare = unit->spare_image;
    unit->spare_image = NULL;
    if (spare && spare->size >= bytes) {
        *buffer = spare;
        return GM_OK;
    }
    if (spare)
        link->ops->release(link, spare);
    return link->ops->allocate(link, unit->queue.unit, bytes, buffer);
}

static gm_status place_image(engine_plan *plan, gm_schedule *schedule) {
    gm_link *link = plan->engine->link;
    size_t bytes = plan->layout.image_bytes;
    gm_buffer *buffer = NULL;
    gm_status status = take_image_buffer(link, schedule->unit, bytes, &buffer);
    if (status == GM_OK) {
        schedule->image.buffer = buffer;
        gm_layout_write_image(&plan->layout, buffer->data);
        schedule->unit->queue.traffic.bytes_to_device += link->memory_bytes ? bytes : 0;
        return link->ops->publish(link, &(gm_piece){buffer, 0, bytes});
    }
    if (status != GM_ERROR_MEMORY)
        return status;
    if (!plan->host_image) {
        plan->host_image = malloc(bytes);
        if (!plan->host_image)
            return GM_OUT_OF_MEMORY();
        gm_layout_write_image(&plan->layout, plan->host_image);
    }
    schedule->image.host = plan->host_image;
    return GM_OK;
}

static size_t chunk_rows(const engine_plan *plan, bool ranks) {
    return gm_schedule_chunk_groups(&plan->units[0].schedule, ranks) * plan->layout.group_rows;
}

static gm_status equip_units(engine_plan *plan) {
    gm_engine *engine = plan->engine;
    for (unsigned index = 0; index < engine->link->units; index++) {
        unit_plan *unit = &plan->units[index];
        unit->schedule =
            (gm_schedule){&plan->layout, &engine->shape, .unit = &engine->units[index]};
        size_t ranked_rows = plan->layout.program->margins ? chunk_rows(plan, true) : 0;
        size_t scored_rows = plan->layout.gives_scores ? chunk_rows(plan, false) : 0;
        for (int chunk = 0; chunk < GM_LINK_DEPTH; chunk++)
            GM_TRY(gm_chunk_create(&plan->codec, ranked_rows, scored_rows, &unit->chunks[chunk]));
        GM_TRY(place_image(plan, &unit->schedule));
        GM_TRY(gm_schedule_load(&unit->schedule));
    }
    return gm_engine_drain(engine);
}

static gm_status upload(engine_plan *plan, double timeout) {
    gm_status status = gm_engine_begin(plan->engine, timeout);
    return gm_engine_end(plan->engine, status == GM_OK ? equip_units(plan) : status,
                         &plan->unreported);
}

static gm_status prepare(gm_engine *engine, const gm_graph *graph, const gm_program *program,
                         double timeout, void **opaque) {
    if (!graph->is_kmeans && !engine->shape.runs_networks)
        return GM_FAIL(GM_ERROR_DEVICE,
                       "%s holds an engine for K-means only; load a whole engine to run a network",
                       engine->link->name);
    GM_SPAN(GM_STAGE_ALLOCATE);
    engine_plan *plan = gm_alloc(1, sizeof *plan + engine->link->units * sizeof(unit_plan));
    if (!plan)
        return GM_OUT_OF_MEMORY();
    plan->engine = engine;
    gm_status status = gm_layout_create(program, !graph->is_kmeans, engine, &plan->layout);
    if (status == GM_OK)
        status = gm_codec_create(&plan->layout, graph, &plan->codec);
    if (status == GM_OK)
        status = upload(plan, timeout);
    if (status == GM_OK)
        *opaque = plan;
    else
        release(plan);
    return status;
}

static gm_status deal_chunks(engine_plan *plan, gm_job *job) {
    size_t units = plan->engine->link->units, group_rows = plan->layout.group_rows;
    size_t most_rows = chunk_rows(plan, gm_program_ranks(plan->layout.program, &job->outputs));
    // Whole rounds of equal chunks keep every unit busy to the end.
    size_t chunks = gm_round_up(gm_divide_up(job->rows.count, most_rows), units);
    size_t first = 0;
    for (size_t turn = 0; first < job->rows.count && !gm_job_fails_before(job, first); turn++) {
        unit_plan *unit = &plan->units[turn % units];
        gm_chunk *chunk = &unit->chunks[turn / units % GM_LINK_DEPTH];
        size_t left = job->rows.count - first;
        size_t rows = GM_MIN(gm_round_up(gm_divide_up(left, chunks - turn), group_rows), left);
        // That finishes the chunk which last used this one's memory.
        GM_TRY(gm_queue_catch_up(&unit->schedule.unit->queue));
        gm_chunk_begin(chunk, job, first, rows);
        GM_TRY(gm_schedule_chunk(&unit->schedule, chunk));
        first += rows;
    }
    return gm_engine_drain(plan->engine);
}

static gm_status run(void *opaque, gm_job *job, gm_report *report) {
    engine_plan *plan = opaque;
    gm_engine *engine = plan->engine;
    gm_report_add(report, &plan->unreported);
    plan->unreported = (gm_report){0};
    report->peak_macs_per_cycle = gm_layout_peak(&plan->layout, engine);
    gm_status status = gm_engine_begin(engine, job->timeout);
    return gm_engine_end(engine, status == GM_OK ? deal_chunks(plan, job) : status, report);
}

const gm_backend gm_engine_backend = {prepare, run, release};
