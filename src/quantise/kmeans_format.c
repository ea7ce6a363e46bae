// SPDX-License-Identifier: Apache-2.0
// The offsets and gains of a K-means program's input.
#include "quantise/kmeans.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

// Headroom over the sample's range grows with the length of the column's tail.
#define LEAST_HEADROOM 1.375
#define MOST_HEADROOM 4.0
#define DEVIATIONS_IN_SHORT_TAIL 5.0
// Columns that are narrower than the widest by less than this take its range.
#define KINDRED_RANGE 2.0

static double widest_span(const gm_graph *graph, const gm_survey *survey) {
    double span = 0;
    for (size_t column = 0; column < graph->inputs; column++)
        span = GM_MAX(survey->high[column] - survey->low[column], span);
    return span;
}

uint32_t gm_lossless_bits(const gm_graph *graph, const gm_survey *survey) {
    if (survey->grid == 0)
        return GM_MAX_HALVES_BITS + 1;
    return (uint32_t)ilogb(fmax(widest_span(graph, survey) / survey->grid, 1)) + 1;
}

static double code_limit(const gm_kmeans_draft *draft) {
    return ldexp(1, (int)draft->form.bits - 1);
}

// Small codes keep the norm small, so the offset is as near to the centre as leaves each column
// room for values that the sample missed. Where no value was negative, none is expected.
static void place_on_grid(gm_kmeans_draft *draft) {
    const gm_survey *survey = draft->survey;
    double grid = survey->grid, limit = code_limit(draft);
    double room = survey->complete ? 0 : 2 * widest_span(draft->graph, survey) / grid;
    bool negatives = false;
    for (size_t column = 0; column < draft->graph->inputs; column++)
        negatives |= survey->low[column] < 0;
    for (size_t column = 0; column < draft->graph->inputs; column++) {
        double low = survey->low[column] / grid, high = survey->high[column] / grid;
        double spare = 2 * limit - 1 - (high - low);
        double below = fmin(fmin(room, floor(spare / 2)), negatives ? INFINITY : low);
        double above = fmin(room, spare - below);
        double offset = nearbyint(survey->centre[column] / grid);
        offset = fmin(fmax(offset, high + above - (limit - 1)), low - below + limit);
        // Values that nearly fill the range of an integer type will reach its ends.
        if (spare < (high - low) / 8 && low >= -limit && high < limit)
            offset = 0;
        else if (spare < (high - low) / 8 && low >= 0 && high < 2 * limit)
            offset = limit;
        draft->program->input.offset[column] = offset * grid;
        draft->step[column] = fabs(draft->graph->input.scale[column]) * grid;
        draft->reach[column] = draft->step[column] * limit;
    }
}

static void place_by_range(gm_kmeans_draft *draft) {
    const gm_survey *survey = draft->survey;
    double widest = 0, limit = code_limit(draft);
    for (size_t column = 0; column < draft->graph->inputs; column++) {
        double offset = survey->centre[column];
        if (survey->in_float32)
            offset = (float)offset;
        double range = fmax(survey->high[column] - offset, offset - survey->low[column]);
        double tail = range / (DEVIATIONS_IN_SHORT_TAIL * survey->deviation[column]);
        if (!survey->complete)
            range *= fmin(fmax(tail, LEAST_HEADROOM), MOST_HEADROOM);
        draft->program->input.offset[column] = offset;
        draft->step[column] = range * fabs(draft->graph->input.scale[column]) / (limit - 1);
        widest = GM_MAX(widest, draft->step[column]); // fmax here crashes GCC 12 for AArch64
    }
    // Rows that are all the same have no range; any small one will do.
    for (size_t column = 0; widest == 0 && column < draft->graph->inputs; column++)
        widest = 0x1p-40 * fabs(survey->centre[column] * draft->graph->input.scale[column]);
    widest = widest > 0 ? widest : 0x1p-100;
    for (size_t column = 0; column < draft->graph->inputs; column++) {
        draft->step[column] = fmin(KINDRED_RANGE * draft->step[column], widest);
        draft->step[column] = fmax(draft->step[column], widest * 0x1p-40);
        draft->reach[column] = widest * (limit + 1) * 1.001;
    }
}

static void set_origin(gm_kmeans_draft *draft) {
    const gm_feature_map *map = &draft->graph->input;
    for (size_t column = 0; column < draft->graph->inputs; column++)
        draft->origin[column] =
            (draft->program->input.offset[column] - map->offset[column]) * map->scale[column];
}

void gm_kmeans_place_codes(gm_kmeans_draft *draft) {
    (draft->form.lossless ? place_on_grid : place_by_range)(draft);
    set_origin(draft);
}

// From the gains. A float32 value may have been rounded by a part of `largest_offset` codes.
static void set_steps(gm_kmeans_draft *draft, double largest_offset) {
    const gm_input_format *input = &draft->program->input;
    const double *scale = draft->graph->input.scale;
    double limit = code_limit(draft), unit = 1;
    double precision = input->in_float32 ? 0x1p-24 : 0x1p-53;
    draft->rounding = input->lossless ? 0 : 0.5 + precision * (4 * limit + 4 + largest_offset);
    if (draft->form.reads_high_half) {
        unit = 1 << GM_HALF_SHIFT;
        limit /= unit;
        draft->rounding = 0.5 + draft->rounding / unit;
    }
    for (size_t column = 0; column < input->columns; column++) {
        draft->step[column] = scale[column] == 0 ? 0 : scale[column] / input->gain[column] * unit;
        draft->reach[column] = fabs(draft->step[column]) * (limit + draft->rounding);
    }
}

void gm_kmeans_adopt_format(gm_kmeans_draft *draft) {
    const gm_input_format *format = draft->form.format;
    gm_input_format *input = &draft->program->input;
    input->in_float32 = format->in_float32;
    memcpy(input->offset, format->offset, input->columns * sizeof *input->offset);
    memcpy(input->gain, format->gain, input->columns * sizeof *input->gain);
    set_origin(draft);
    set_steps(draft, 0);
}

// A finer step rounds the data less, but makes codes larger, and the norm with them. Narrow columns
// take the step at which the two errors are equal, which also gives them room to spare.
static void coarsen_narrow_columns(gm_kmeans_draft *draft, double largest_weight) {
    size_t columns = draft->graph->inputs;
    double widest = 0, largest_product = 0, usual_row = 0;
    for (size_t column = 0; column < columns; column++) {
        widest = fmax(widest, draft->step[column]);
        largest_product = fmax(largest_product, draft->step[column] * draft->extent[column]);
        usual_row += draft->survey->deviation[column] * fabs(draft->graph->input.scale[column]);
    }
    // fmin passes over the NaN of 0 / 0, where there is nothing to weigh.
    double even = sqrt(largest_product / largest_weight * (usual_row / draft->usual_weight));
    for (size_t column = 0; column < columns; column++) {
        double step = fmin(fmin(even, widest), largest_product / draft->extent[column]);
        draft->step[column] = draft->extent[column] == 0 ? widest : fmax(draft->step[column], step);
    }
}

void gm_kmeans_set_gains(gm_kmeans_draft *draft, double largest_weight) {
    const gm_survey *survey = draft->survey;
    const double *scale = draft->graph->input.scale;
    gm_input_format *input = &draft->program->input;
    if (!input->lossless)
        coarsen_narrow_columns(draft, largest_weight);

    double largest_offset = 0; // in codes
    input->in_float32 = survey->in_float32 && !gm_in_halves(input);
    for (size_t column = 0; column < input->columns; column++) {
        double gain =
            input->lossless ? 1 / survey->grid : fabs(scale[column]) / draft->step[column];
        double offset = input->offset[column];
        input->gain[column] = gain;
        input->in_float32 &=
            (gain == 0 || (gain > 0x1p-100 && gain < 0x1p100)) && (double)(float)offset == offset;
        largest_offset = fmax(largest_offset, fabs(offset) * gain);
    }
    // A compiled program may meet rows of a wider type, which lose bits on their way to float32.
    if (survey->type_is_final)
        largest_offset = 0;
    input->in_float32 &= largest_offset < 0x1p19;
    for (size_t column = 0; input->in_float32 && column < input->columns; column++)
        input->gain[column] = (float)input->gain[column];
    set_steps(draft, input->in_float32 ? largest_offset : 0);
}
