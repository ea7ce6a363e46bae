// SPDX-License-Identifier: Apache-2.0
#include "cpu/network.h"

#include "base/rows.h"
#include "base/status.h"
#include "model/evaluate.h"

#include <sys/mman.h>

#define HUGE_PAGE (2 << 20)
#define BATCH_UNIT 48 // a multiple of every tile's rows and of every vector's lanes
#define BATCH_BYTES (2 << 20)
#define BLOCK_MULTIPLICATIONS (1 << 21)

static gm_float_network_creator *const FLOAT_BUILDS[] = {GM_ISA_ADDRESSES(gm_float_network_create)};

gm_status gm_float_network_create(const gm_graph *graph, gm_isa isa, gm_kernel **kernel) {
    return FLOAT_BUILDS[isa](graph, false, kernel);
}

gm_status gm_float_network_create_apart(const gm_graph *graph, gm_isa isa, gm_kernel **kernel) {
    return FLOAT_BUILDS[isa](graph, true, kernel);
}

gm_status gm_int_network_create(const gm_program *program, const gm_graph *graph, gm_isa isa,
                                gm_kernel **kernel) {
    static gm_int_network_creator *const builds[] = {GM_ISA_ADDRESSES(gm_int_network_create)};
    return builds[isa](program, graph, isa, kernel);
}

size_t gm_float_network_trace(const gm_kernel *kernel, const gm_rows *rows,
                              const gm_outputs *outputs, float *const *sums, void *scratch) {
    return ((const gm_traced_kernel *)kernel)->trace(kernel, rows, outputs, sums, scratch);
}

// Huge pages spare the faults and the TLB's misses, and fill the cache's sets evenly.
void *gm_alloc_weights(size_t count, size_t size) {
    size_t bytes = 0;
    void *memory = NULL;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX - HUGE_PAGE)
        return NULL;
    size_t unit = bytes >= HUGE_PAGE / 2 ? HUGE_PAGE : GM_CACHE_LINE;
    bytes = gm_round_up(bytes, unit);
    if (posix_memalign(&memory, unit, bytes) != 0)
        return NULL;
    if (unit == HUGE_PAGE)
        madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

// Room that one tensor after another takes.
typedef struct slot {
    size_t offset, size;
    uint32_t last_use; // the last tensor that is made from its present one
} slot;

static uint32_t last_use(const gm_graph *graph, uint32_t tensor) {
    for (uint32_t made = graph->layer_count; made > tensor; made--) {
        const gm_layer *layer = &graph->layers[made - 1];
        if (layer->terms[0].source == tensor ||
            layer->terms[layer->term_count - 1].source == tensor)
            return made;
    }
    return tensor;
}

gm_status gm_place_tensors(const gm_graph *graph, uint32_t first, uint32_t last, size_t unit,
                           gm_tensor_place **places, size_t *total) {
    *places = gm_alloc(graph->layer_count + 1, sizeof **places);
    slot *slots = gm_alloc(graph->layer_count + 1, sizeof *slots), *end = slots;
    if (!*places || !slots) {
        free(slots);
        return GM_OUT_OF_MEMORY();
    }
    *total = 0;
    for (uint32_t tensor = first; tensor <= last; tensor++) {
        size_t stride = gm_padded_stride(gm_tensor_width(graph, tensor), unit);
        slot *free_slot = slots;
        while (free_slot < end && (free_slot->last_use >= tensor || free_slot->size < stride))
            free_slot++;
        if (free_slot == end) {
            // An eighth to spare, so that widths that keep growing need few slots.
            *end++ = (slot){.offset = *total, .size = stride + stride / 8 / unit * unit};
            *total += free_slot->size;
        }
        free_slot->last_use = last_use(graph, tensor);
        (*places)[tensor] = (gm_tensor_place){free_slot->offset, stride};
    }
    free(slots);
    return GM_OK;
}

size_t gm_batch_rows(uint64_t weight_bytes, size_t row_bytes) {
    // The further off the weights are, the more rows they must serve each time that they are
    // fetched.
    size_t wanted = weight_bytes < GM_NEAR_WEIGHT_BYTES / 2    ? BATCH_UNIT
                    : weight_bytes < GM_NEAR_WEIGHT_BYTES * 32 ? 2 * BATCH_UNIT
                                                               : GM_MOST_BATCH_ROWS;
    size_t room = GM_MAX(BATCH_BYTES / row_bytes, 1);
    return GM_MIN(wanted, room < BATCH_UNIT ? room : room - room % BATCH_UNIT);
}

size_t gm_block_rows(const gm_graph *graph, size_t batch_rows) {
    uint64_t batch_cost = batch_rows * (gm_graph_weights(graph) + 256);
    return batch_rows * (size_t)GM_MAX(BLOCK_MULTIPLICATIONS / batch_cost, 1);
}

size_t gm_run_batches(const gm_graph *graph, size_t batch_rows, const gm_rows *rows,
                      const gm_outputs *outputs, gm_batch_runner *runner, const void *context) {
    size_t flagged = 0;
    uint8_t own_flags[GM_MOST_BATCH_ROWS];
    for (size_t first = 0; first < rows->count; first += batch_rows) {
        gm_rows batch = gm_rows_slice(rows, first, GM_MIN(batch_rows, rows->count - first));
        gm_outputs batch_outputs = gm_outputs_from(graph, outputs, first);
        if (!batch_outputs.flags)
            batch_outputs.flags = own_flags;
        runner(context, &batch, &batch_outputs, first);
        uint8_t count = 0;
        for (size_t row = 0; row < batch.count; row++)
            count += batch_outputs.flags[row];
        flagged += count;
    }
    return flagged;
}
