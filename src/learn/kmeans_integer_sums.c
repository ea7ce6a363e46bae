// SPDX-License-Identifier: Apache-2.0
// Cluster sums in integers, on emu and on the engine. The host adds the codes of each flagged row
// to its true cluster, so the sums do not depend on which rows were flagged.
#include "learn/kmeans.h"

#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"
#include "cpu/encode.h"
#include "quantise/centroids.h"
#include "quantise/kmeans_plan.h"
#include "runtime/cluster_sums.h"
#include "runtime/span.h"

#include <math.h>
#include <string.h>

// Where rounding may move a row by more than this share of its usual distance from its centroid,
// the host makes the sums. The inertia is off by at most twice as much.
#define MOST_ROUNDING 2e-5

enum {
    REDO_BYTES = 4 << 20,
    BLOCK_CODES = 1 << 13,
};

struct gm_integer_sums {
    gm_kmeans_plan *plan;
    double flagged; // share of the rows, in the last iteration
    uint8_t *flags;
    int32_t *labels; // only with weights

    const gm_input_format *format;
    gm_summer *summer;
    gm_encoder *encoder;
    double held_squares; // around the centre, of the rows as the format holds them; NaN until known
};

// One iteration. Strays are rows that the format does not hold.
typedef struct iteration {
    gm_points *points;
    const gm_graph *graph;
    gm_cluster_sums codes;
    int16_t *row_codes;
    double *row;
    size_t flagged, strays;
    gm_kmeans_sums stray_sums; // with their inertia
} iteration;

static void drop_format(gm_integer_sums *device) {
    if (device->summer)
        device->summer->free(device->summer);
    gm_encoder_free(device->encoder);
    device->summer = NULL;
    device->encoder = NULL;
    device->format = NULL;
}

void gm_integer_sums_free(gm_points *points) {
    gm_integer_sums *device = points->integer_sums;
    if (!device)
        return;
    drop_format(device);
    gm_kmeans_plan_free(device->plan);
    free(device->labels);
    free(device->flags);
    free(device);
    points->integer_sums = NULL;
}

static gm_status create(gm_points *points, const gm_graph *graph) {
    GM_SPAN(GM_STAGE_SCAN);
    gm_integer_sums *device = points->integer_sums = gm_alloc(1, sizeof *device);
    if (!device)
        return GM_OUT_OF_MEMORY();
    device->flags = gm_alloc(points->rows.count / 8 + 1, 1);
    device->labels = gm_alloc(points->weights ? points->rows.count : 0, sizeof *device->labels);
    if (!device->flags || !device->labels)
        return GM_OUT_OF_MEMORY();
    GM_TRY(gm_kmeans_plan_create(graph, &points->rows, &device->plan));
    points->widest_column = gm_kmeans_plan_widest_column(device->plan, graph);
    return GM_OK;
}

static gm_status send_rows(const gm_points *points, const gm_input_format *format) {
    GM_SPAN(points->engine ? GM_STAGE_ALLOCATE : GM_STAGE_PACK);
    gm_integer_sums *device = points->integer_sums;
    drop_format(device);
    GM_TRY(gm_encoder_create(format, gm_isa_best(), &device->encoder));
    GM_TRY(points->engine ? gm_engine_summer_create(points->engine, format, &points->rows,
                                                    points->timeout, &device->summer)
                          : gm_processor_summer_create(format, &points->rows, &device->summer));
    device->format = format;
    device->held_squares = NAN;
    return GM_OK;
}

static void count_redone(gm_points *points, size_t rows) {
    points->report.flagged_rows = points->report.redone_rows += rows;
}

// ---- Labels from a backend ----------------------------------------------------------------------

// Where labelling happens, and what it took.
typedef struct labeller {
    const gm_backend *backend;
    gm_engine *engine;
    double timeout;
    gm_report *report;
    uint64_t redone;
} labeller;

static gm_status label_rows(labeller *place, const gm_graph *graph, const gm_program *program,
                            const gm_rows *rows, int32_t *labels) {
    gm_job *job = NULL;
    void *plan = NULL;
    GM_TRY(gm_job_create(graph, program != NULL, true, &job));
    job->timeout = place->timeout;
    gm_job_begin(job, rows, &(gm_outputs){.labels = labels});
    gm_status status = place->backend->prepare(place->engine, graph, program, job->timeout, &plan);
    if (status == GM_OK) {
        status = place->backend->run(plan, job, place->report);
        place->backend->release(plan);
    }
    if (status == GM_OK)
        status = gm_job_end(job, &place->redone);
    gm_job_free(job);
    return status;
}

gm_status gm_label_rows(const gm_graph *graph, const gm_rows *rows, int32_t *labels) {
    labeller here = {&gm_processor_backend, .report = &(gm_report){0}};
    return label_rows(&here, graph, NULL, rows, labels);
}

// The device's sums know nothing of weights, so it only labels the rows.
static gm_status sum_with_weights(gm_points *points, const gm_graph *graph,
                                  const gm_program *program, gm_kmeans_sums *sums) {
    gm_integer_sums *device = points->integer_sums;
    labeller there = {points->backend, points->engine, points->timeout, .report = &points->report};
    GM_TRY(label_rows(&there, graph, program, &points->rows, device->labels));
    count_redone(points, (size_t)there.redone);
    device->flagged = (double)there.redone / (double)points->rows.count;
    return gm_sum_in_floats(points, graph, device->labels, sums);
}

// ---- Flagged rows -------------------------------------------------------------------------------

static void add_stray(iteration *work, size_t row, size_t cluster) {
    const gm_points *points = work->points;
    size_t columns = points->rows.columns;
    gm_kmeans_sums *sums = &work->stray_sums;
    work->strays++;
    sums->counts[cluster]++;
    gm_row_read(&points->rows, row, work->row);
    for (size_t column = 0; column < columns; column++)
        sums->sums[cluster * columns + column] +=
            work->row[column] - points->centred.origin[column];
    gm_rows one = {work->row, GM_FLOAT64, 1, columns, columns * sizeof(double)};
    sums->inertia += points->loops->inertia(&one, &points->map, &(int32_t){0},
                                            gm_centroid(work->graph, cluster), NULL);
}

static gm_status redo_batch(iteration *work, const gm_rows *batch, const size_t *rows,
                            int32_t *labels) {
    const gm_integer_sums *device = work->points->integer_sums;
    size_t width = gm_input_width(device->format);
    GM_TRY(gm_label_rows(work->graph, batch, labels));
    for (size_t index = 0; index < batch->count; index++) {
        size_t cluster = (size_t)labels[index];
        uint8_t strays = 0;
        gm_rows one = gm_rows_slice(batch, index, 1);
        gm_encode(device->encoder, &one, work->row_codes, width, &strays);
        if (strays) {
            add_stray(work, rows[index], cluster);
            continue;
        }
        work->codes.counts[cluster]++;
        for (size_t column = 0; column < width; column++)
            work->codes.sums[cluster * width + column] += work->row_codes[column];
    }
    return GM_OK;
}

// The first flagged row from this one on, or `count`.
static size_t next_flagged(const uint8_t *flags, size_t row, size_t count) {
    for (; row < count; row = (row | 7) + 1)
        if (flags[row / 8] >> row % 8)
            return GM_MIN(row + (size_t)__builtin_ctz(flags[row / 8] >> row % 8), count);
    return count;
}

static gm_status redo_flagged(iteration *work) {
    GM_SPAN(GM_STAGE_REDO);
    const gm_rows *all = &work->points->rows;
    size_t bytes = all->columns * gm_type_size(all->type);
    size_t most = GM_MIN(REDO_BYTES / (bytes + sizeof(size_t)) + 1, all->count);
    char *copies = malloc(most * bytes);
    size_t *rows = malloc(most * sizeof *rows);
    int32_t *labels = malloc(most * sizeof *labels);
    gm_status status = copies && rows && labels ? GM_OK : GM_OUT_OF_MEMORY();
    size_t row = next_flagged(work->codes.flags, 0, all->count);
    while (status == GM_OK && row < all->count) {
        gm_rows batch = {copies, all->type, 0, all->columns, bytes};
        for (; row < all->count && batch.count < most; batch.count++) {
            memcpy(copies + batch.count * bytes, gm_row_at(all, row), bytes);
            rows[batch.count] = row;
            row = next_flagged(work->codes.flags, row + 1, all->count);
        }
        work->flagged += batch.count;
        status = redo_batch(work, &batch, rows, labels);
    }
    free(labels);
    free(rows);
    free(copies);
    return status;
}

// ---- From codes to sums -------------------------------------------------------------------------

static void decode(const iteration *work, gm_kmeans_sums *sums) {
    const gm_points *points = work->points;
    const gm_input_format *format = points->integer_sums->format;
    size_t columns = format->columns, half = gm_in_halves(format) ? gm_half_width(format) : 0;
    for (size_t cluster = 0; cluster < gm_graph_outputs(work->graph); cluster++) {
        const int64_t *codes = work->codes.sums + cluster * gm_input_width(format);
        double count = sums->weights[cluster] = (double)sums->counts[cluster];
        for (size_t column = 0; column < columns; column++) {
            int64_t total =
                codes[half + column] + (half ? codes[column] * (1 << GM_HALF_SHIFT) : 0);
            sums->sums[cluster * columns + column] =
                (double)total / format->gain[column] +
                count * (format->offset[column] - points->centred.origin[column]);
        }
    }
}

static double block_squares(const gm_points *points, const int16_t *codes, const uint8_t *strays,
                            size_t count) {
    const gm_input_format *format = points->integer_sums->format;
    size_t width = gm_input_width(format), half = gm_in_halves(format) ? width / 2 : 0;
    double squares = 0, high_unit = half ? 1 << GM_HALF_SHIFT : 0;
    for (size_t column = 0; column < format->columns; column++) {
        double scale = points->map.scale[column], step = scale / format->gain[column];
        double start = (format->offset[column] - points->centred.origin[column]) * scale, own = 0;
        for (size_t row = 0; row < count; row++) {
            const int16_t *code = codes + row * width + column;
            double gap = start + step * (code[half] + high_unit * code[0]);
            own += strays[row] ? 0 : gap * gap;
        }
        squares += own;
    }
    return squares;
}

// The inertia is a small difference between these squares and what the sums explain, so both must
// come from the same rounded rows.
static gm_status find_held_squares(const iteration *work) {
    const gm_points *points = work->points;
    gm_integer_sums *device = points->integer_sums;
    if (device->format->lossless && !work->strays) {
        device->held_squares = points->centred_squares;
        return GM_OK;
    }
    size_t width = gm_input_width(device->format), most = gm_divide_up(BLOCK_CODES, width);
    int16_t *codes = gm_alloc(most, width * sizeof *codes + 1);
    if (!codes)
        return GM_OUT_OF_MEMORY();
    uint8_t *strays = (uint8_t *)(codes + most * width);
    device->held_squares = 0;
    for (size_t first = 0; first < points->rows.count; first += most) {
        gm_rows block =
            gm_rows_slice(&points->rows, first, GM_MIN(most, points->rows.count - first));
        gm_encode(device->encoder, &block, codes, width, strays);
        device->held_squares += block_squares(points, codes, strays, block.count);
    }
    free(codes);
    return GM_OK;
}

// The most that the squared distances between the rows and their codes can add up to.
static double rounding_squares(const gm_points *points) {
    double total = 0;
    for (size_t column = 0; column < points->rows.columns; column++) {
        double error =
            gm_kmeans_plan_rounding(points->integer_sums->plan, column) * points->map.scale[column];
        total += error * error;
    }
    return total * (double)points->rows.count;
}

static gm_status finish(iteration *work, gm_kmeans_sums *sums) {
    gm_points *points = work->points;
    gm_integer_sums *device = points->integer_sums;
    size_t k = gm_graph_outputs(work->graph), columns = points->rows.columns;
    device->flagged = (double)work->flagged / (double)points->rows.count;
    if (isnan(device->held_squares))
        GM_TRY(find_held_squares(work));
    decode(work, sums);
    sums->inertia = gm_inertia_from_sums(points, work->graph, sums, device->held_squares);
    double rounding = rounding_squares(points);
    if (rounding > 0 && !(rounding <= MOST_ROUNDING * MOST_ROUNDING * sums->inertia)) {
        sums->inertia = NAN;
        count_redone(points, points->rows.count);
        return gm_sum_in_floats(points, work->graph, NULL, sums);
    }
    count_redone(points, work->flagged);
    sums->inertia += work->stray_sums.inertia;
    for (size_t cluster = 0; work->strays && cluster < k; cluster++) {
        sums->counts[cluster] += work->stray_sums.counts[cluster];
        sums->weights[cluster] = (double)sums->counts[cluster];
        for (size_t at = cluster * columns; at < (cluster + 1) * columns; at++)
            sums->sums[at] += work->stray_sums.sums[at];
    }
    return GM_OK;
}

static gm_status sum_codes(gm_points *points, const gm_graph *graph, const gm_program *program,
                           gm_kmeans_sums *sums) {
    gm_integer_sums *device = points->integer_sums;
    if (device->format != gm_kmeans_plan_format(device->plan))
        GM_TRY(send_rows(points, gm_kmeans_plan_format(device->plan)));
    size_t k = gm_graph_outputs(graph), width = gm_input_width(&program->input);
    iteration work = {
        .points = points,
        .graph = graph,
        .codes = {gm_alloc(k, width * sizeof(int64_t)), sums->counts, device->flags},
        .row_codes = gm_alloc(width, sizeof(int16_t)),
        .row = gm_alloc(graph->inputs, sizeof(double)),
        .stray_sums = {.sums = gm_alloc(k, graph->inputs * sizeof(double)),
                       .counts = gm_alloc(k, sizeof(uint64_t))},
    };
    bool whole = work.codes.sums && work.row_codes && work.row && work.stray_sums.sums &&
                 work.stray_sums.counts;
    gm_status status = whole ? device->summer->iterate(device->summer, graph, program, &work.codes,
                                                       &points->report)
                             : GM_OUT_OF_MEMORY();
    if (status == GM_OK)
        status = redo_flagged(&work);
    if (status == GM_OK)
        status = finish(&work, sums);
    free(work.stray_sums.counts);
    free(work.stray_sums.sums);
    free(work.row);
    free(work.row_codes);
    free(work.codes.sums);
    return status;
}

gm_status gm_sum_in_integers(gm_points *points, const gm_graph *graph, gm_kmeans_sums *sums) {
    gm_status status = points->integer_sums ? GM_OK : create(points, graph);
    gm_program *program = NULL;
    if (status == GM_OK) {
        GM_SPAN(GM_STAGE_SCAN);
        status = gm_kmeans_plan_program(points->integer_sums->plan, graph,
                                        points->integer_sums->flagged, &program);
    }
    if (status == GM_OK) {
        points->report.bits = gm_in_halves(&program->input) ? 32 : program->input.bits;
        status = (points->weights ? sum_with_weights : sum_codes)(points, graph, program, sums);
    }
    gm_program_free(program);
    // The next call then starts from nothing, whatever state this one left the device in.
    if (status != GM_OK)
        gm_integer_sums_free(points);
    return status;
}
