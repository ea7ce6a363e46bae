// SPDX-License-Identifier: Apache-2.0
// Cluster sums for emu. Integer sums are exact in any order, so an iteration only moves the rows
// whose cluster has changed, and each thread keeps a share of the sums.
#include "runtime/cluster_sums.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/rows.h"
#include "base/status.h"
#include "cpu/encode.h"
#include "cpu/kernel.h"

#include <string.h>

enum {
    NO_CLUSTER = -1,
    ROWS_A_BYTE = 8, // of flags
    TASKS_A_THREAD = 16,
};

typedef struct processor_summer {
    gm_summer summer;
    gm_rows rows;
    size_t width;
    gm_encoder *encoder;
    int32_t *clusters; // the one whose sums hold each row
    size_t cluster_count;
    size_t share_size;
    int64_t *shares; // [worker][cluster][width + 1], with the count last
} processor_summer;

typedef struct iteration {
    const processor_summer *own;
    const gm_kernel *kernel;
    size_t task_rows;
    size_t labels_at, codes_at, flags_at, worker_bytes;
    char *scratch;
    uint8_t *flag_bits;
} iteration;

static void add_codes(int64_t *restrict sums, const int16_t *codes, size_t width, int sign) {
    for (size_t column = 0; column < width; column++)
        sums[column] += sign * codes[column];
    sums[width] += sign;
}

static void sum_block(const iteration *call, size_t first, size_t count, unsigned worker) {
    const processor_summer *own = call->own;
    char *scratch = call->scratch + worker * call->worker_bytes;
    int32_t *labels = (int32_t *)(scratch + call->labels_at), *clusters = own->clusters + first;
    int16_t *codes = (int16_t *)(scratch + call->codes_at);
    uint8_t *flags = (uint8_t *)scratch + call->flags_at;
    gm_rows rows = gm_rows_slice(&own->rows, first, count);
    call->kernel->run(call->kernel, &rows, &(gm_outputs){labels, NULL, flags}, scratch);

    int64_t *share = own->shares + worker * own->share_size;
    size_t width = own->width;
    for (size_t row = 0; row < count; row++) {
        int32_t from = clusters[row], to = flags[row] ? NO_CLUSTER : labels[row];
        if (flags[row])
            call->flag_bits[(first + row) / ROWS_A_BYTE] |= 1U << (first + row) % ROWS_A_BYTE;
        if (from == to)
            continue;
        gm_rows one = gm_rows_slice(&rows, row, 1);
        gm_encode(own->encoder, &one, codes, width, &flags[row]);
        if (from != NO_CLUSTER)
            add_codes(share + (size_t)from * (width + 1), codes, width, -1);
        if (to != NO_CLUSTER)
            add_codes(share + (size_t)to * (width + 1), codes, width, 1);
        clusters[row] = to;
    }
}

static void run_task(void *context, size_t task, unsigned worker) {
    const iteration *call = context;
    size_t first = task * call->task_rows, block = call->kernel->block_rows;
    size_t end = GM_MIN(first + call->task_rows, call->own->rows.count);
    for (; first < end; first += block)
        sum_block(call, first, GM_MIN(block, end - first), worker);
}

static gm_status start_afresh(processor_summer *own, size_t cluster_count) {
    free(own->shares);
    own->share_size = gm_round_up(cluster_count * (own->width + 1), GM_CACHE_LINE);
    own->shares = gm_alloc(own->share_size, gm_pool_size() * sizeof *own->shares);
    own->cluster_count = own->shares ? cluster_count : 0;
    for (size_t row = 0; row < own->rows.count; row++)
        own->clusters[row] = NO_CLUSTER;
    return own->shares ? GM_OK : GM_OUT_OF_MEMORY();
}

static void add_shares(const processor_summer *own, const gm_cluster_sums *result) {
    size_t width = own->width;
    memset(result->sums, 0, own->cluster_count * width * sizeof *result->sums);
    memset(result->counts, 0, own->cluster_count * sizeof *result->counts);
    for (unsigned worker = 0; worker < gm_pool_size(); worker++)
        for (size_t cluster = 0; cluster < own->cluster_count; cluster++) {
            const int64_t *share = own->shares + worker * own->share_size + cluster * (width + 1);
            for (size_t column = 0; column < width; column++)
                result->sums[cluster * width + column] += share[column];
            result->counts[cluster] += (uint64_t)share[width];
        }
}

static gm_status iterate(gm_summer *summer, const gm_graph *graph, const gm_program *program,
                         const gm_cluster_sums *result, gm_report *report) {
    (void)report;
    processor_summer *own = (processor_summer *)summer;
    if (own->cluster_count != gm_graph_outputs(graph))
        GM_TRY(start_afresh(own, gm_graph_outputs(graph)));
    gm_kernel *kernel = NULL;
    GM_TRY(gm_int_kmeans_create(program, gm_isa_best(), &kernel));
    size_t count = own->rows.count, block = kernel->block_rows;
    size_t blocks = gm_divide_up(count / TASKS_A_THREAD / gm_pool_size() + 1, block);
    iteration call = {own, kernel, gm_round_up(blocks * block, ROWS_A_BYTE),
                      .flag_bits = result->flags};
    call.labels_at = gm_round_up(kernel->scratch_bytes, GM_CACHE_LINE);
    call.codes_at = call.labels_at + block * sizeof(int32_t);
    call.flags_at = call.codes_at + own->width * sizeof(int16_t);
    call.worker_bytes = gm_round_up(call.flags_at + block, GM_CACHE_LINE);
    call.scratch = gm_alloc(gm_pool_size(), call.worker_bytes);
    gm_status status = call.scratch ? GM_OK : GM_OUT_OF_MEMORY();
    if (status == GM_OK) {
        memset(result->flags, 0, gm_divide_up(count, ROWS_A_BYTE));
        gm_pool_run(gm_divide_up(count, call.task_rows), run_task, &call);
        add_shares(own, result);
    }
    free(call.scratch);
    gm_kernel_free(kernel);
    return status;
}

static void release(gm_summer *summer) {
    processor_summer *own = (processor_summer *)summer;
    gm_encoder_free(own->encoder);
    free(own->clusters);
    free(own->shares);
    free(own);
}

gm_status gm_processor_summer_create(const gm_input_format *format, const gm_rows *rows,
                                     gm_summer **summer) {
    processor_summer *made = gm_alloc(1, sizeof *made);
    if (!made)
        return GM_OUT_OF_MEMORY();
    *made = (processor_summer){{iterate, release},
                               *rows,
                               gm_input_width(format),
                               .clusters = gm_alloc(rows->count, sizeof(int32_t))};
    gm_status status = made->clusters ? gm_encoder_create(format, gm_isa_best(), &made->encoder)
                                      : GM_OUT_OF_MEMORY();
    if (status == GM_OK)
        *summer = &made->summer;
    else
        release(&made->summer);
    return status;
}
