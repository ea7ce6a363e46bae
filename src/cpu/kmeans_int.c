// SPDX-License-Identifier: Apache-2.0
// K-means for `emu`. A program's sums are linear in the codes, halves or not, so a screen can rule
// out the centroids that neither win nor come within the margin. Only the rest get 64-bit sums.
//
// Where a program reads both halves, the screen sees them joined, with the high half's weights.
// What the low half's own weights add to that is small, and widens the screen's window.
#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"
#include "cpu/encode.h"
#include "cpu/exact.h"
#include "cpu/kernel.h"
#include "cpu/screen.h"

#include <math.h>
#include <string.h>

enum {
    HALF_FACTOR = 1 << GM_HALF_SHIFT,
    LARGEST_LOW = HALF_FACTOR / 2,
};

// Columns of one term that the same shifts follow.
typedef struct stretch {
    const gm_int_term *term;
    size_t first, count;
    int64_t factor;
} stretch;

typedef struct int_kmeans {
    gm_kernel kernel;
    const gm_program *program;
    size_t columns;
    size_t stride; // of a row of codes
    size_t low_at; // where the low halves start; 0 where the program reads none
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

static size_t joined_values(const int_kmeans *kmeans) {
    return kmeans->low_at ? kmeans->shape.batch_rows * kmeans->columns : 0;
}

static gm_rows join_halves(const int_kmeans *kmeans, const int16_t *codes, size_t count,
                           float *joined) {
    size_t columns = kmeans->columns;
    for (size_t row = 0; row < count; row++, codes += kmeans->stride)
        for (size_t column = 0; column < columns; column++)
            joined[row * columns + column] =
                (float)(codes[column] * HALF_FACTOR + codes[kmeans->low_at + column]);
    return (gm_rows){joined, GM_FLOAT32, count, columns, columns * sizeof *joined};
}

static size_t run(const gm_kernel *kernel, const gm_rows *rows, const gm_outputs *outputs,
                  void *scratch) {
    const int_kmeans *kmeans = (const int_kmeans *)kernel;
    float *joined = (float *)((char *)scratch + kmeans->shape.scratch_bytes);
    int16_t *codes = (int16_t *)(joined + joined_values(kmeans));
    for (size_t first = 0; first < rows->count; first += kmeans->shape.batch_rows) {
        size_t count = GM_MIN(rows->count - first, kmeans->shape.batch_rows);
        gm_batch batch = {
            .rows = {codes, GM_INT16, count, kmeans->columns, kmeans->stride * sizeof *codes},
            .source = gm_rows_slice(rows, first, count),
            .labels = outputs->labels + first,
        };
        int_judge judge = {{settle, NULL}, kmeans, codes, outputs->flags + first};
        gm_encode(kmeans->encoder, &batch.source, codes, kmeans->stride, judge.flags);
        if (kmeans->low_at)
            batch.rows = join_halves(kmeans, codes, count, joined);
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
            factor *= HALF_FACTOR;
            kmeans->stretches[kmeans->stretch_count++] = (stretch){term, 0, term->shift_at, factor};
        }
    }
    kmeans->bias_factor = factor;
}

typedef struct frame {
    const int_kmeans *kmeans;
    double *origin, *scale;
    double *unscale; // from a weight of a row of codes to the screen's
    double *weights; // of a row of codes
} frame;

// Sets the frame's weights, and returns the bias.
static double add_stretches(const frame *view, uint32_t centroid) {
    const int_kmeans *kmeans = view->kmeans;
    double *weights = memset(view->weights, 0, kmeans->stride * sizeof *weights);
    for (size_t index = 0; index < kmeans->stretch_count; index++) {
        const stretch *part = &kmeans->stretches[index];
        const int16_t *own = weights_of(part, centroid);
        for (size_t column = 0; column < part->count; column++)
            weights[part->first + column] += (double)part->factor * own[column];
    }
    double low_bias = kmeans->low_at ? weights[kmeans->low_at + kmeans->columns] : 0;
    return (double)(kmeans->program->layers->bias[centroid] * kmeans->bias_factor) + low_bias;
}

static double describe(const void *context, uint32_t centroid, double *weights) {
    const frame *view = context;
    double bias = add_stretches(view, centroid);
    for (size_t column = 0; column < view->kmeans->columns; column++)
        weights[column] = view->weights[column] * view->unscale[column];
    return bias;
}

// The error bound is the product of two lengths, and is least where each column is shared evenly
// between the row and the weights. Returns the most that joining the halves can change a sum.
static double balance_columns(const frame *view) {
    const int_kmeans *kmeans = view->kmeans;
    const double *weights = view->weights, unit = kmeans->low_at ? 1.0 / HALF_FACTOR : 1;
    double *largest = view->scale, *mismatch = view->unscale, change = 0;
    for (uint32_t centroid = 0; centroid < kmeans->program->layers->width; centroid++) {
        add_stretches(view, centroid);
        for (size_t column = 0; column < kmeans->columns; column++) {
            double weight = weights[column] * unit;
            largest[column] = GM_MAX(largest[column], fabs(weight));
            mismatch[column] =
                GM_MAX(mismatch[column], fabs(weights[kmeans->low_at + column] - weight));
        }
    }
    for (size_t column = 0; column < kmeans->columns; column++) {
        change += mismatch[column] * LARGEST_LOW;
        view->scale[column] = ldexp(1, (ilogb(GM_MAX(largest[column], 1)) + 1) / 2);
        view->unscale[column] = unit / view->scale[column];
    }
    return change;
}

// Adds the most that the norm can be: a constant, and a part for each unit of a row's size.
static void add_norm(const frame *view, double *lead) {
    const int_kmeans *kmeans = view->kmeans;
    double squares = 0;
    for (size_t column = 0; column < kmeans->columns; column++)
        squares += view->unscale[column] * view->unscale[column];
    for (size_t index = 0; index < kmeans->stretch_count; index++) {
        const stretch *part = &kmeans->stretches[index];
        double factor = part->term->in_norm ? (double)part->factor : 0;
        lead[1] += part->first ? 0 : factor * sqrt(squares);
        // A high half exceeds its share of the joined code by a half at most.
        if (kmeans->low_at)
            lead[0] += factor * (double)(kmeans->columns + 1) * (part->first ? LARGEST_LOW : 0.5);
    }
}

static gm_status make_screen(int_kmeans *kmeans, gm_isa isa) {
    size_t columns = kmeans->columns;
    double *room = gm_alloc(3 * columns + kmeans->stride, sizeof *room);
    if (!room)
        return GM_OUT_OF_MEMORY();
    frame view = {kmeans, room, room + columns, room + 2 * columns, room + 3 * columns};
    gm_screen_plan plan = {
        .columns = (uint32_t)columns,
        .centroids = kmeans->program->layers->width,
        .origin = view.origin,
        .scale = view.scale,
        .describe = describe,
        .context = &view,
    };
    for (uint32_t centroid = 0; centroid < plan.centroids; centroid++)
        plan.lead[0] = GM_MAX(plan.lead[0], kmeans->program->margins[centroid]);
    plan.lead[0] += 2 * balance_columns(&view);
    add_norm(&view, plan.lead);
    plan.grid = plan.lead[0] == 0 && plan.lead[1] == 0;
    gm_status status = gm_screen_create(&plan, isa, &kmeans->screen, &kmeans->shape);
    free(room);
    return status;
}

static gm_status make_blind_screen(int_kmeans *kmeans, gm_isa isa) {
    gm_screen_plan plan = {.columns = (uint32_t)kmeans->columns,
                           .centroids = kmeans->program->layers->width,
                           .blind = true};
    return gm_screen_create(&plan, isa, &kmeans->screen, &kmeans->shape);
}

static gm_status create(const gm_program *program, gm_isa isa, bool brief, gm_kernel **kernel) {
    int_kmeans *made = gm_alloc(1, sizeof *made);
    if (!made)
        return GM_OUT_OF_MEMORY();
    made->program = program;
    made->stride = gm_input_width(&program->input);
    made->columns = program->input.columns;
    made->low_at = program->layers->terms[0].shift_at;
    made->loops = gm_exact_loops_for(isa);
    find_stretches(made);
    gm_status status = gm_encoder_create(&program->input, isa, &made->encoder);
    if (status == GM_OK)
        status = (brief ? make_blind_screen : make_screen)(made, isa);
    if (status != GM_OK) {
        release(&made->kernel);
        return status;
    }
    size_t code_bytes = made->shape.batch_rows * made->stride * sizeof(int16_t) +
                        joined_values(made) * sizeof(float);
    made->kernel = (gm_kernel){.block_rows = made->shape.block_rows,
                               .scratch_bytes = made->shape.scratch_bytes + code_bytes,
                               .run = run,
                               .free = release};
    *kernel = &made->kernel;
    return GM_OK;
}

gm_status gm_int_kmeans_create(const gm_program *program, gm_isa isa, gm_kernel **kernel) {
    return create(program, isa, false, kernel);
}

gm_status gm_brief_int_kmeans_create(const gm_program *program, gm_isa isa, gm_kernel **kernel) {
    return create(program, isa, true, kernel);
}
