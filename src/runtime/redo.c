// SPDX-License-Identifier: Apache-2.0
#include "runtime/redo.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/rows.h"
#include "base/status.h"
#include "cpu/network.h"
#include "model/evaluate.h"
#include "runtime/span.h"

#include <string.h>

enum {
    MOST_WAITING = 16,
    WAITING_BYTES = 1 << 20,
};

typedef struct batch {
    _Alignas(GM_CACHE_LINE) size_t count;
    size_t rows[MOST_WAITING];
    void *scratch;
    double *tensors;
    char *inputs, *values;
} batch;

struct gm_redo {
    const gm_graph *graph;
    const gm_rows *rows;
    const gm_outputs *outputs;
    gm_kernel *kernel; // or NULL
    size_t room;       // of a batch
    batch batches[];   // one a worker
};

static gm_status equip(gm_redo *redo, bool tries_float32) {
    const gm_graph *graph = redo->graph;
    size_t input_bytes = graph->inputs * sizeof(double);
    size_t value_bytes = graph->is_kmeans ? 0 : gm_graph_outputs(graph) * sizeof(double);
    redo->room = 1;
    if (tries_float32 && !graph->is_kmeans &&
        gm_graph_weights(graph) * sizeof(float) > GM_NEAR_WEIGHT_BYTES) {
        GM_TRY(gm_float_network_create_apart(graph, gm_isa_best(), &redo->kernel));
        size_t fitting = GM_MAX(WAITING_BYTES / (input_bytes + value_bytes), 1);
        redo->room = GM_MIN(GM_MIN(fitting, MOST_WAITING), redo->kernel->block_rows);
    } else if (tries_float32) {
        GM_TRY(gm_float_kernel_create(graph, gm_isa_best(), &redo->kernel));
    }
    for (batch *own = redo->batches; own < redo->batches + gm_pool_size(); own++) {
        own->scratch = gm_alloc(redo->kernel ? redo->kernel->scratch_bytes : 0, 1);
        own->tensors = gm_alloc(gm_graph_tensor_values(graph), sizeof(double));
        own->inputs = gm_alloc(redo->kernel ? redo->room : 0, input_bytes);
        own->values = gm_alloc(redo->kernel ? redo->room : 0, value_bytes);
        if (!own->scratch || !own->tensors || !own->inputs || !own->values)
            return GM_OUT_OF_MEMORY();
    }
    return GM_OK;
}

gm_status gm_redo_create(const gm_graph *graph, bool tries_float32, gm_redo **redo) {
    gm_redo *made = gm_alloc(1, sizeof *made + gm_pool_size() * sizeof(batch));
    if (!made)
        return GM_OUT_OF_MEMORY();
    made->graph = graph;
    gm_status status = equip(made, tries_float32);
    if (status == GM_OK)
        *redo = made;
    else
        gm_redo_free(made);
    return status;
}

void gm_redo_free(gm_redo *redo) {
    if (!redo)
        return;
    for (batch *own = redo->batches; own < redo->batches + gm_pool_size(); own++) {
        free(own->scratch);
        free(own->tensors);
        free(own->inputs);
        free(own->values);
    }
    gm_kernel_free(redo->kernel);
    free(redo);
}

void gm_redo_begin(gm_redo *redo, const gm_rows *rows, const gm_outputs *outputs) {
    redo->rows = rows;
    redo->outputs = outputs;
    for (unsigned worker = 0; worker < gm_pool_size(); worker++)
        redo->batches[worker].count = 0;
}

static void redo_in_float64(const gm_redo *redo, double *tensors, size_t row) {
    const gm_graph *graph = redo->graph;
    gm_row_read(redo->rows, row, tensors);
    int32_t label = gm_graph_evaluate(graph, tensors);
    size_t values_at = gm_graph_tensor_values(graph) - gm_graph_outputs(graph);
    gm_outputs_store(graph, redo->outputs, row, label, tensors + values_at);
}

// Flags the rows that it could not answer.
static void redo_in_float32(const gm_redo *redo, const batch *own, uint8_t *flags) {
    const gm_rows *all = redo->rows;
    const gm_outputs *outputs = redo->outputs;
    size_t row_bytes = all->columns * gm_type_size(all->type);
    size_t value_bytes = gm_graph_outputs(redo->graph) * gm_type_size(redo->graph->value_type);
    int32_t labels[MOST_WAITING];
    for (size_t index = 0; index < own->count; index++)
        memcpy(own->inputs + index * row_bytes, gm_row_at(all, own->rows[index]), row_bytes);
    redo->kernel->run(
        redo->kernel, &(gm_rows){own->inputs, all->type, own->count, all->columns, row_bytes},
        &(gm_outputs){outputs->labels ? labels : NULL, outputs->values ? own->values : NULL, flags},
        own->scratch);
    for (size_t index = 0; index < own->count; index++) {
        size_t row = own->rows[index];
        if (outputs->labels)
            outputs->labels[row] = labels[index];
        if (outputs->values)
            memcpy((char *)outputs->values + row * value_bytes, own->values + index * value_bytes,
                   value_bytes);
    }
}

static void redo_batch(void *context, size_t number, unsigned worker) {
    (void)worker;
    gm_redo *redo = context;
    batch *own = &redo->batches[number];
    uint8_t flags[MOST_WAITING] = {0};
    if (redo->kernel && own->count)
        redo_in_float32(redo, own, flags);
    for (size_t index = 0; index < own->count; index++)
        if (!redo->kernel || flags[index])
            redo_in_float64(redo, own->tensors, own->rows[index]);
    own->count = 0;
}

void gm_redo_add(gm_redo *redo, unsigned worker, size_t row) {
    batch *own = &redo->batches[worker];
    own->rows[own->count++] = row;
    if (own->count == redo->room)
        redo_batch(redo, worker, worker);
}

void gm_redo_finish(gm_redo *redo) {
    batch *first = redo->batches, *end = first + gm_pool_size();
    size_t waiting = 0;
    for (const batch *own = first; own < end; own++)
        waiting += own->count;
    if (!waiting)
        return;
    GM_SPAN(GM_STAGE_REDO);
    if (waiting > GM_MIN(redo->kernel->shared_rows, redo->room)) {
        gm_pool_run(gm_pool_size(), redo_batch, redo);
        return;
    }
    // The kernel spreads so few rows over the pool by itself.
    for (batch *other = first + 1; other < end; other++)
        while (other->count)
            first->rows[first->count++] = other->rows[--other->count];
    redo_batch(redo, 0, 0);
}
