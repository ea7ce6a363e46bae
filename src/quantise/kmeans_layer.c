// SPDX-License-Identifier: Apache-2.0
// The weights, biases and margins of a K-means program. But for rounding, centroid c's sum is
//
//   scale * (|row - nearest|^2 - |row - c|^2) / 2  +  a term that all centroids share.
#include "quantise/kmeans.h"

#include "base/memory.h"
#include "base/status.h"
#include "quantise/centroids.h"

#include <math.h>
#include <string.h>

#define HALF_FACTOR ((int64_t)1 << GM_HALF_SHIFT)
// Between these, float64's squares neither overflow nor lose more than LOST_TO_UNDERFLOW.
#define LARGEST_DISTANCE 1e140
#define LOST_TO_UNDERFLOW 1e-290
// Live sums keep to this share of the limit, which leaves the others room to lie below them all.
#define LIVE_SHARE 0.9
#define DEAD_SHARE (31.0 / 32)       // has no low half
#define LARGEST_FLOAT64_ERROR 0x1p24 // in a sum

// What is known of a live centroid before the scale is, in units of squared distance.
typedef struct centroid_terms {
    double bias;
    double float64_error;
} centroid_terms;

typedef struct builder {
    gm_kmeans_draft draft;
    size_t columns, count;
    centroid_terms *terms;
    double *distance; // of each centroid from the origin
    double nearest_distance;
    double map_error; // how far the rounding of the input map can move a row
} builder;

static double length_of(const double *vector, size_t columns) {
    double squares = 0;
    for (size_t column = 0; column < columns; column++)
        squares += vector[column] * vector[column];
    return sqrt(squares);
}

static double distance_between(const double *a, const double *b, size_t columns) {
    double squares = 0;
    for (size_t column = 0; column < columns; column++)
        squares += (a[column] - b[column]) * (a[column] - b[column]);
    return sqrt(squares);
}

// Bounds the float64 rounding, in the defining distance and in our own arithmetic, of a score that
// is made of lengths up to this.
static double float64_error(const builder *build, double length) {
    length += build->map_error;
    return (0x1p-51 * (double)(build->columns + 8) * length + build->map_error) * length +
           LOST_TO_UNDERFLOW;
}

// Returns false where the numbers are beyond float64.
static bool find_nearest(builder *build) {
    gm_kmeans_draft *draft = &build->draft;
    const gm_graph *graph = draft->graph;
    build->nearest_distance = INFINITY;
    for (size_t index = 0; index < build->count; index++) {
        const double *centroid = gm_centroid(graph, index);
        build->distance[index] = distance_between(centroid, draft->origin, build->columns);
        if (build->distance[index] < build->nearest_distance) {
            build->nearest_distance = build->distance[index];
            draft->nearest = centroid;
        }
    }
    double reach = length_of(draft->reach, build->columns);
    if (!gm_feature_map_is_identity(&graph->input, graph->inputs))
        build->map_error = 0x1p-50 * (length_of(draft->origin, build->columns) + reach);
    double largest = build->nearest_distance + reach + build->map_error;
    return largest + length_of(graph->input.offset, build->columns) < LARGEST_DISTANCE;
}

// A centroid is dead where the nearest one beats it everywhere within reach.
static void find_live(builder *build) {
    gm_kmeans_draft *draft = &build->draft;
    double shared = length_of(draft->reach, build->columns) + build->nearest_distance;
    for (size_t index = 0; index < build->count; index++) {
        const double *centroid = gm_centroid(draft->graph, index);
        if (draft->repeats[index] || !(build->distance[index] < 1e3 * LARGEST_DISTANCE))
            continue;
        double bias = 0, largest_gain = 0;
        for (size_t column = 0; column < build->columns; column++) {
            double own = centroid[column], other = draft->nearest[column];
            bias -=
                (own - other) * ((own - draft->origin[column]) + (other - draft->origin[column]));
            largest_gain += fabs(own - other) * draft->reach[column];
        }
        build->terms[index].bias = bias / 2;
        draft->live[index] =
            bias / 2 + largest_gain + 2 * float64_error(build, shared + build->distance[index]) >=
            0;
    }
}

// The middle of the live centroids' range gives the weights most bits. But rounded data costs each
// centroid in proportion to its weights, and then the usual ones had better be near the reference.
static void choose_reference(builder *build) {
    gm_kmeans_draft *draft = &build->draft;
    size_t columns = build->columns, live = 0;
    double *low = draft->extent, *high = draft->extent + columns;
    memcpy(low, draft->nearest, columns * sizeof *low);
    memcpy(high, draft->nearest, columns * sizeof *high);
    gm_rows centroids = gm_centroid_rows(draft->graph);
    if (!draft->form.lossless)
        gm_rows_middle(&centroids, draft->reference);
    for (size_t index = 0; index < build->count; index++) {
        const double *centroid = gm_centroid(draft->graph, index);
        if (!draft->live[index])
            continue;
        live++;
        for (size_t column = 0; column < columns; column++) {
            low[column] = GM_MIN(centroid[column], low[column]);
            high[column] = GM_MAX(centroid[column], high[column]);
            draft->usual_weight += fabs(centroid[column] - draft->reference[column]);
        }
    }
    draft->usual_weight /= (double)live;
    for (size_t column = 0; column < columns; column++) {
        double reference = draft->form.lossless
                               ? (low[column] + high[column]) / 2
                               : fmin(fmax(draft->reference[column], low[column]), high[column]);
        draft->reference[column] = reference;
        draft->extent[column] = fmax(high[column] - reference, reference - low[column]);
    }
}

static double largest_weight(const builder *build) {
    return build->draft.program->layers->term_count == 2 ? (INT16_MAX - 1.0) * HALF_FACTOR
                                                         : INT16_MAX - 0.01;
}

// What 1 in a sum is worth, as a product of a code and a weight.
static double sum_unit(const builder *build) {
    return build->draft.form.drops_low_product ? HALF_FACTOR : 1;
}

static double largest_scale(builder *build) {
    const gm_kmeans_draft *draft = &build->draft;
    double largest_product = 0, largest_sum = 0, largest_error = 0;
    for (size_t column = 0; column < build->columns; column++)
        largest_product = fmax(largest_product, fabs(draft->step[column]) * draft->extent[column]);
    double shared = length_of(draft->reach, build->columns) + build->nearest_distance +
                    distance_between(draft->reference, draft->origin, build->columns);
    for (size_t index = 0; index < build->count; index++) {
        const double *centroid = gm_centroid(draft->graph, index);
        if (!draft->live[index])
            continue;
        double sum = fabs(build->terms[index].bias);
        for (size_t column = 0; column < build->columns; column++)
            sum += fabs(centroid[column] - draft->reference[column]) * draft->reach[column];
        build->terms[index].float64_error = float64_error(build, shared + build->distance[index]);
        largest_sum = fmax(largest_sum, sum);
        largest_error = fmax(largest_error, build->terms[index].float64_error);
    }
    double room = 0.98 * LIVE_SHARE * (double)gm_sum_limit(draft->program);
    return fmin(largest_weight(build) / largest_product,
                sum_unit(build) * fmin(room / largest_sum, LARGEST_FLOAT64_ERROR / largest_error));
}

// The least scale at which nothing is rounded, here or in the defining float64 distances; or 0.
static double exact_scale(const builder *build, double most) {
    const gm_kmeans_draft *draft = &build->draft;
    const gm_feature_map *map = &draft->graph->input;
    if (draft->rounding != 0 || draft->form.drops_low_product)
        return 0;
    double grid = 0x1p200, largest = 0, farthest = 0, finest = sqrt(2 / most);
    for (size_t column = 0; column < build->columns; column++) {
        int exponent = 0;
        if (map->scale[column] != 0 && frexp(fabs(map->scale[column]), &exponent) != 0.5)
            return 0;
        double offset = map->offset[column] * map->scale[column];
        if (draft->step[column] != 0)
            grid = fmin(grid, fabs(draft->step[column]));
        grid = gm_refine_grid(grid, offset);
        largest = fmax(largest, fabs(draft->origin[column]) + fabs(offset));
    }
    for (size_t index = 0; index < build->count; index++) {
        const double *centroid = gm_centroid(draft->graph, index);
        for (size_t column = 0; draft->live[index] && column < build->columns; column++) {
            grid = gm_refine_grid(grid, centroid[column]);
            if (grid < finest)
                return 0;
        }
        farthest = draft->live[index] ? fmax(farthest, build->distance[index]) : farthest;
    }
    // Sums of squares stay whole numbers of grid^2 below 2^53. The reference may be half a unit
    // off the grid, and a bias half a square.
    farthest = 2 * farthest + length_of(draft->reach, build->columns);
    return farthest < 0x1p26 * grid && largest < 0x1p50 * grid ? 2 / (grid * grid) : 0;
}

// ---- Storing a centroid -------------------------------------------------------------------------

// Leaves the high part in `value`, and returns the low one.
static int16_t split_low(int64_t *value) {
    int64_t high = (*value + HALF_FACTOR / 2) >> GM_HALF_SHIFT, low = *value - high * HALF_FACTOR;
    *value = high;
    return (int16_t)low;
}

static int16_t *weights_of(const gm_int_term *term, size_t index) {
    return term->weights + index * term->columns;
}

static void store_bias(const builder *build, size_t index, int64_t bias) {
    const gm_program *program = build->draft.program;
    gm_int_layer *layer = program->layers;
    for (size_t position = layer->term_count; position--;) {
        const gm_int_term *term = &layer->terms[position];
        if (term->shift_at)
            weights_of(term, index)[term->shift_at + build->columns] = split_low(&bias);
    }
    layer->bias[index] = bias;
}

// Returns the most that rounded data and dropped products can change this centroid's sum.
static double store_weights(const builder *build, size_t index, double scale) {
    const gm_kmeans_draft *draft = &build->draft;
    const gm_int_layer *layer = draft->program->layers;
    const double *centroid = gm_centroid(draft->graph, index);
    size_t half = layer->terms[0].shift_at;
    int16_t *high = weights_of(&layer->terms[0], index);
    int16_t *low = half ? weights_of(&layer->terms[1], index) : NULL;
    double magnitudes = 0, low_magnitudes = 0;
    for (size_t column = 0; column < build->columns; column++) {
        double exact = (centroid[column] - draft->reference[column]) * draft->step[column] * scale;
        int64_t weight = (int64_t)(exact + 0x1.8p52 - 0x1.8p52);
        magnitudes += fabs(exact);
        if (low) {
            low[column] = split_low(&weight);
            low_magnitudes += abs(low[column]);
            if (layer->terms[1].shift_at)
                low[half + column] = low[column];
        }
        high[column] = high[half + column] = (int16_t)weight;
    }
    double error = draft->rounding * magnitudes / sum_unit(build);
    // The low codes, of up to 2^14, meet no low weights and are missing from the norm.
    if (draft->form.drops_low_product)
        error += low_magnitudes / 2 + (double)build->columns / 4;
    return error * (1 + 0x1p-30);
}

// Returns the largest sum as a share of what is allowed; infinity where a margin does not fit.
static double store_centroids(const builder *build, double scale, bool exact) {
    gm_program *program = build->draft.program;
    gm_int_layer *layer = program->layers;
    double largest = 0, limit = (double)gm_sum_limit(program);
    for (uint32_t index = 0; index < build->count; index++) {
        if (!build->draft.live[index]) {
            store_bias(build, index, -(int64_t)(limit * DEAD_SHARE));
            continue;
        }
        const centroid_terms *terms = &build->terms[index];
        double error = store_weights(build, index, scale), per_unit = scale / sum_unit(build);
        // The 1 covers the rounding of the bias, and leaves the bound strict.
        error = exact ? 0 : ceil(error + terms->float64_error * per_unit + 1);
        if (!(2 * error < gm_margin_limit(program)))
            return INFINITY;
        program->margins[index] = (uint32_t)(2 * error);
        store_bias(build, index, llrint(terms->bias * per_unit) + (int64_t)error);
        largest = fmax(largest, gm_worst_sum(program, layer, index));
    }
    layer->terms[layer->term_count - 1].in_norm = !exact;
    return largest / (LIVE_SHARE * limit);
}

// ---- The whole program --------------------------------------------------------------------------

static bool has_usable_gains(const builder *build) {
    const gm_input_format *input = &build->draft.program->input;
    bool usable = true;
    for (size_t column = 0; column < build->columns; column++)
        usable &= isnormal(input->gain[column]) || build->draft.graph->input.scale[column] == 0;
    return usable;
}

static bool fill_program(builder *build) {
    bool has_format = build->draft.form.format;
    (has_format ? gm_kmeans_adopt_format : gm_kmeans_place_codes)(&build->draft);
    if (!find_nearest(build))
        return false;
    find_live(build);
    choose_reference(build);
    if (!has_format)
        gm_kmeans_set_gains(&build->draft, largest_weight(build));
    double scale = has_usable_gains(build) ? largest_scale(build) : 0;
    if (!isnormal(scale))
        return false;
    double exact = exact_scale(build, scale);
    if (exact > 0 && exact <= scale && store_centroids(build, exact, true) <= 1)
        return true;
    // Rounding, and halves of opposite sign, may take the sums past their estimate.
    for (double share; (share = store_centroids(build, scale, false)) > 1;)
        scale /= fmin(share, 4) * 1.1;
    return true;
}

// All sums tie, and a tie is inside every margin.
static void flag_every_row(const builder *build) {
    gm_program *program = build->draft.program;
    for (size_t index = 0; index < build->count; index++)
        program->margins[index] = 1;
    if (build->draft.form.format)
        return;
    program->input.lossless = program->input.in_float32 = false;
    for (size_t column = 0; column < build->columns; column++)
        program->input.offset[column] = program->input.gain[column] = 0;
}

static gm_program *allocate_program(const gm_graph *graph, gm_kmeans_form form) {
    uint32_t count = gm_graph_outputs(graph);
    gm_program *program = gm_alloc(1, sizeof *program);
    gm_int_layer *layer = gm_alloc(1, sizeof *layer);
    if (!program || !layer) {
        free(program);
        free(layer);
        return NULL;
    }
    *program = (gm_program){.bits = 16, .layer_count = 1, .layers = layer};
    gm_input_format *input = &program->input;
    *input =
        (gm_input_format){.columns = graph->inputs, .bits = form.bits, .lossless = form.lossless};
    *layer = (gm_int_layer){.width = count, .term_count = 1};
    layer->terms[0].columns = form.reads_high_half ? gm_half_width(input) : gm_input_width(input);
    if (gm_in_halves(input) && !form.reads_high_half) {
        layer->term_count = 2;
        layer->terms[0].shift_at = gm_half_width(input);
        layer->terms[1] = form.drops_low_product ? (gm_int_term){.columns = gm_half_width(input)}
                                                 : layer->terms[0];
    }
    input->offset = gm_alloc(graph->inputs, sizeof(double));
    input->gain = gm_alloc(graph->inputs, sizeof(double));
    program->margins = gm_alloc(count, sizeof(uint32_t));
    layer->bias = gm_alloc(count, sizeof(int64_t));
    layer->shift = gm_alloc(count, 1);
    bool whole = input->offset && input->gain && program->margins && layer->bias && layer->shift;
    for (gm_int_term *term = layer->terms; term < layer->terms + layer->term_count; term++) {
        term->weights = gm_alloc(count, term->columns * sizeof(int16_t));
        whole &= term->weights != NULL;
    }
    if (whole)
        return program;
    gm_program_free(program);
    return NULL;
}

gm_status gm_kmeans_make_program(const gm_graph *graph, const bool *repeats,
                                 const gm_survey *survey, gm_kmeans_form form,
                                 gm_program **program) {
    size_t columns = graph->inputs, count = gm_graph_outputs(graph);
    builder build = {
        .draft = {graph, survey, form, allocate_program(graph, form), .repeats = repeats,
                  .live = gm_alloc(count, sizeof(bool))},
        .columns = columns,
        .count = count,
        .terms = gm_alloc(count, sizeof(centroid_terms)),
        .distance = gm_alloc(count + 6 * columns, sizeof(double)),
    };
    gm_kmeans_draft *draft = &build.draft;
    bool whole = draft->program && draft->live && build.terms && build.distance;
    if (whole) {
        draft->origin = build.distance + count;
        draft->step = draft->origin + columns;
        draft->reach = draft->step + columns;
        draft->reference = draft->reach + columns;
        draft->extent = draft->reference + columns; // and as much again to work in
        if (!fill_program(&build))
            flag_every_row(&build);
        *program = draft->program;
    } else {
        gm_program_free(draft->program);
    }
    free(draft->live);
    free(build.terms);
    free(build.distance);
    return whole ? GM_OK : GM_OUT_OF_MEMORY();
}
