// SPDX-License-Identifier: Apache-2.0
// K-means for `emu`. A program's sums are linear in the codes, halves or not, so a screen can rule
// out the centroids that neither win nor come within the margin. Only the rest get 64-bit sums.
#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"
#include "cpu/encode.h"
#include "cpu/exact.h"
#include "cpu/kernel.h"
#include "cpu/screen.h"

#include <math.h>

// Columns of one term that the same shifts follow.
typedef struct stretch {
    const gm_int_term *term;
    size_t first, count;
    int64_t factor;
} stretch;

typedef struct int_kmeans {
    gm_kernel kernel;
    const gm_program *program;
    size_t stride; // of a row of codes
    size_t width;  // of the part that the program reads
    stretch stretches[2 * GM_MAX_TERMS];
    size_t stretch_count;
    int64_t bias_factor;
    const gm_exact_loops *loops;
    gm_encoder *encoder;
    gm_screen *screen;
    gm_screen_shape shape;
} int_kmeans;

typedef struct int_judge {
    gm_judge judge;
    const int_kmeans *kmeans;
    const int16_t *codes;
    uint8_t *flags;
} int_judge;

static const int16_t *weights_of(const stretch *part, size_t centroid) {
    return part->term->weights + centroid * part->term->columns + part->first;
}

static int64_t exact_sum(const int_kmeans *kmeans, const int16_t *codes, uint32_t centroid) {
    int64_t sum = kmeans->program->layers->bias[centroid] * kmeans->bias_factor;
    for (size_t index = 0; index < kmeans->stretch_count; index++) {
        const stretch *part = &kmeans->stretches[index];
        sum += part->factor *
               kmeans->loops->dot(weights_of(part, centroid), codes + part->first, part->count);
    }
    return sum;
}

static int32_t settle(gm_judge *base, size_t row, const uint32_t *candidates, size_t count) {
    int_judge *judge = (int_judge *)base;
    const int_kmeans *kmeans = judge->kmeans;
    const int16_t *codes = judge->codes + row * kmeans->stride;
    uint32_t winner = 0;
    int64_t best = INT64_MIN, runner_up = INT64_MIN;
    for (size_t index = 0; index < count; index++) {
        int64_t sum = exact_sum(kmeans, codes, candidates[index]);
        runner_up = GM_MAX(runner_up, GM_MIN(sum, best));
        winner = sum > best ? candidates[index] : winner;
        best = GM_MAX(best, sum);
    }
    int64_t margin = kmeans->program->margins[winner];
    for (size_t index = 0; index < kmeans->stretch_count; index++) {
        const stretch *part = &kmeans->stretches[index];
        if (part->term->in_norm)
            margin +=
                part->factor * kmeans->loops->total_magnitude(codes + part->first, part->count);
    }
    judge->flags[row] |= runner_up > best - margin;
    return (int32_t)winner;
}

static size_t run(const gm_kernel *kernel, const gm_rows *rows, const gm_outputs *outputs,
                  void *scratch) {
    const int_kmeans *kmeans = (const int_kmeans *)kernel;
    int16_t *codes = (int16_t *)((char *)scratch + kmeans->shape.scratch_bytes);
    for (size_t first = 0; first < rows->count; first += kmeans->shape.batch_rows) {
        size_t count = GM_MIN(rows->count - first, kmeans->shape.batch_rows);
        gm_batch batch = {
            .rows = {codes, GM_INT16, count, kmeans->width, kmeans->stride * sizeof *codes},
            .source = gm_rows_slice(rows, first, count),
            .labels = outputs->labels + first,
        };
        int_judge judge = {{settle, NULL}, kmeans, codes, outputs->flags + first};
        gm_encode(kmeans->encoder, &batch.source, codes, kmeans->stride, judge.flags);
        gm_screen_run(kmeans->screen, &batch, &judge.judge, scratch);
    }
    uint32_t flagged = 0;
    for (size_t row = 0; row < rows->count; row++)
        flagged += outputs->flags[row];
    return flagged;
}

static void release(gm_kernel *kernel) {
    int_kmeans *kmeans = (int_kmeans *)kernel;
    gm_encoder_free(kmeans->encoder);
    gm_screen_free(kmeans->screen);
    free(kmeans);
}

// ---- The screen's plan --------------------------------------------------------------------------

static void find_stretches(int_kmeans *kmeans) {
    const gm_int_layer *layer = kmeans->program->layers;
    int64_t factor = 1;
    for (size_t position = layer->term_count; position--;) {
        const gm_int_term *term = &layer->terms[position];
        kmeans->stretches[kmeans->stretch_count++] =
            (stretch){term, term->shift_at, term->columns - term->shift_at, factor};
        if (term->shift_at) {
            factor *= 1 << GM_HALF_SHIFT;
            kmeans->stretches[kmeans->stretch_count++] = (stretch){term, 0, term->shift_at, factor};
        }
    }
    kmeans->bias_factor = factor;
}

typedef struct frame {
    const int_kmeans *kmeans;
    double *origin, *scale, *unscale;
} frame;

static double describe(const void *context, uint32_t centroid, double *weights) {
    const frame *view = context;
    const int_kmeans *kmeans = view->kmeans;
    for (size_t column = 0; column < kmeans->width; column++)
        weights[column] = 0;
    for (size_t index = 0; index < kmeans->stretch_count; index++) {
        const stretch *part = &kmeans->stretches[index];
        const int16_t *own = weights_of(part, centroid);
        for (size_t column = 0; column < part->count; column++)
            weights[part->first + column] += (double)part->factor * own[column];
    }
    for (size_t column = 0; column < kmeans->width; column++)
        weights[column] *= view->unscale[column];
    return (double)(kmeans->program->layers->bias[centroid] * kmeans->bias_factor);
}

// The error bound is the product of two lengths, and is least where each column is shared evenly
// between the row and the weights.
static void balance_columns(frame *view, double *weights) {
    const int_kmeans *kmeans = view->kmeans;
    for (size_t column = 0; column < kmeans->width; column++)
        view->scale[column] = view->unscale[column] = 1;
    for (uint32_t centroid = 0; centroid < kmeans->program->layers->width; centroid++) {
        describe(view, centroid, weights);
        for (size_t column = 0; column < kmeans->width; column++)
            view->scale[column] = GM_MAX(view->scale[column], fabs(weights[column]));
    }
    for (size_t column = 0; column < kmeans->width; column++) {
        view->scale[column] = ldexp(1, (ilogb(view->scale[column]) + 1) / 2);
        view->unscale[column] = 1 / view->scale[column];
    }
}

// The most that the norm can be, for a row of size 1.
static double norm_per_size(const frame *view) {
    double squares = 0;
    for (size_t index = 0; index < view->kmeans->stretch_count; index++) {
        const stretch *part = &view->kmeans->stretches[index];
        for (size_t column = 0; part->term->in_norm && column < part->count; column++) {
            double share = (double)part->factor * view->unscale[part->first + column];
            squares += share * share;
        }
    }
    return sqrt(squares);
}

static gm_status make_screen(int_kmeans *kmeans, gm_isa isa) {
    size_t width = kmeans->width;
    double *room = gm_alloc(4 * width, sizeof *room);
    if (!room)
        return GM_OUT_OF_MEMORY();
    frame view = {kmeans, room, room + width, room + 2 * width};
    balance_columns(&view, room + 3 * width);
    gm_screen_plan plan = {
        .columns = (uint32_t)width,
        .centroids = kmeans->program->layers->width,
        .origin = view.origin,
        .scale = view.scale,
        .describe = describe,
        .context = &view,
        .lead = {[1] = norm_per_size(&view)},
    };
    for (uint32_t centroid = 0; centroid < plan.centroids; centroid++)
        plan.lead[0] = GM_MAX(plan.lead[0], kmeans->program->margins[centroid]);
    plan.grid = plan.lead[0] == 0 && plan.lead[1] == 0;
    gm_status status = gm_screen_create(&plan, isa, &kmeans->screen, &kmeans->shape);
    free(room);
    return status;
}

gm_status gm_int_kmeans_create(const gm_program *program, gm_isa isa, gm_kernel **kernel) {
    int_kmeans *made = gm_alloc(1, sizeof *made);
    if (!made)
        return GM_OUT_OF_MEMORY();
    made->program = program;
    made->stride = gm_input_width(&program->input);
    made->width = program->layers->terms[0].columns;
    made->loops = gm_exact_loops_for(isa);
    find_stretches(made);
    gm_status status = gm_encoder_create(&program->input, isa, &made->encoder);
    if (status == GM_OK)
        status = make_screen(made, isa);
    if (status != GM_OK) {
        release(&made->kernel);
        return status;
    }
    size_t code_bytes = made->shape.batch_rows * made->stride * sizeof(int16_t);
    made->kernel =
        (gm_kernel){made->shape.block_rows, made->shape.scratch_bytes + code_bytes, run, release};
    *kernel = &made->kernel;
    return GM_OK;
}
