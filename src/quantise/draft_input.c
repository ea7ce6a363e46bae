// SPDX-License-Identifier: Apache-2.0
// A network's input format: the width on the link, and each column's offset and gain.
#include "quantise/draft.h"

#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"

#include <math.h>

// Up to this magnitude in codes, float32 is off by a small part of one.
static const double FLOAT32_CODES = 0x1p19;
static const double FLOAT32_EXPONENTS = 0x1p100;

enum {
    WALL_ROWS = 1024, // that are searched for a wall
    WALL_HITS = 2,    // a column, on average
    FILLING_SHARE = 4 // one column in so many
};

static gm_range overall_range(const gm_calibration *calibration) {
    gm_range range = {INFINITY, -INFINITY};
    for (uint32_t column = 0; column < calibration->graph->inputs; column++) {
        range.low = fmin(range.low, calibration->spreads[column].low);
        range.high = fmax(range.high, calibration->spreads[column].high);
    }
    return range;
}

// Whether all columns hold integers that span no more than a byte.
static bool fits_bytes(const gm_calibration *calibration) {
    bool fits = true;
    for (uint32_t column = 0; column < calibration->graph->inputs; column++)
        fits &= calibration->columns[column].whole &&
                calibration->spreads[column].high - calibration->spreads[column].low <= UINT8_MAX;
    return fits;
}

// Whether many columns span over half of this width, as an image's pixels do.
static bool many_fill(const gm_calibration *calibration, double width) {
    uint32_t columns = calibration->graph->inputs, wide = 0;
    for (uint32_t column = 0; column < columns; column++)
        wide += calibration->spreads[column].high - calibration->spreads[column].low > width / 2;
    return wide * FILLING_SHARE >= columns;
}

// Whether the rows are bytes by nature, so that later rows will be bytes too.
static bool fills_bytes(const gm_calibration *calibration) {
    gm_range range = overall_range(calibration);
    bool typed = gm_type_size(calibration->sample.type) == 1;
    return fits_bytes(calibration) && many_fill(calibration, UINT8_MAX) &&
           (typed || (range.low == 0 && range.high == UINT8_MAX));
}

// A wall is an overall extreme that many values sit on, as scaled pixels do on 0 and 1: later rows
// will not pass it. A category's 1 is no evidence of a wall for the other columns.
static gm_status find_walls(const gm_calibration *calibration, gm_range *walls) {
    const gm_rows *sample = &calibration->sample;
    double *raw = gm_alloc(sample->columns, sizeof *raw);
    if (!raw)
        return GM_OUT_OF_MEMORY();
    gm_range range = overall_range(calibration);
    size_t on_low = 0, on_high = 0, stride = gm_divide_up(sample->count, WALL_ROWS);
    for (size_t row = 0; row < sample->count; row += stride) {
        gm_row_read(sample, row, raw);
        for (size_t column = 0; column < sample->columns; column++) {
            on_low += raw[column] == range.low;
            on_high += raw[column] == range.high && !calibration->columns[column].whole;
        }
    }
    free(raw);
    if (range.low < range.high && on_low > WALL_HITS * sample->columns)
        walls->low = range.low;
    if (range.low < range.high && on_high > WALL_HITS * sample->columns)
        walls->high = range.high;
    return GM_OK;
}

static gm_range column_range(const gm_draft *draft, uint32_t column, gm_range walls) {
    const gm_spread *spread = &draft->calibration->spreads[column];
    gm_range range = gm_widen_spread(spread, draft->level_reaches[column], &draft->plan->input);
    // A count or a category that was never seen to change will change by 1 when it does.
    bool has_others = draft->calibration->spread_rows > 1 && !draft->for_one_call;
    if (has_others && draft->calibration->columns[column].whole && draft->plan->input.floor >= 0.5)
        range = (gm_range){fmin(range.low, spread->high - 1), fmax(range.high, spread->low + 1)};
    return (gm_range){fmax(range.low, walls.low), fmin(range.high, walls.high)};
}

// The commonest value of a sparse column, 0 or its lowest, gets a code of its own; so does every
// integer, where they fit.
static void fit_column(const gm_draft *draft, uint32_t column, gm_range range) {
    gm_input_format *input = &draft->program->input;
    const gm_spread *spread = &draft->calibration->spreads[column];
    bool whole = draft->calibration->columns[column].whole;
    double steps = ldexp(1, (int)input->bits) - 1;
    double pivot = !whole && spread->low < 0 && spread->high > 0 ? 0 : spread->low;
    double width = fmax(range.high - range.low, 0x1p-40 * fabs(pivot) + 1e-150);
    double gain = (pivot == range.low ? steps : steps - 2) / width;

    bool must_be_exact = draft->for_one_call || input->bits < draft->program->bits;
    if (whole && (gain >= 1 || (must_be_exact && spread->high - spread->low <= steps)))
        gain = fmax(floor(gain), 1);
    double unused = fmax(steps - width * gain, 0);
    double pivot_place = round((pivot - range.low) * gain + unused / 2);
    pivot_place = fmin(pivot_place, steps - round((spread->high - pivot) * gain));
    pivot_place = fmax(pivot_place, round((pivot - spread->low) * gain));
    input->gain[column] = gain;
    input->offset[column] = pivot - (pivot_place - (steps + 1) / 2) / gain;
}

static void describe_codes(const gm_draft *draft) {
    const gm_input_format *input = &draft->program->input;
    const gm_feature_map *map = &draft->calibration->graph->input;
    gm_coding coding = gm_tensor_coding(draft, 0);
    for (uint32_t column = 0; column < input->columns; column++) {
        const gm_spread *spread = &draft->calibration->spreads[column];
        double gain = input->gain[column];
        coding.step[column] = gain == 0 ? 0 : map->scale[column] / gain;
        coding.mean[column] = (spread->mean - map->offset[column]) * map->scale[column];
        coding.mean_code[column] = (spread->mean - input->offset[column]) * gain;
        coding.code_variance[column] = (spread->deviation * gain) * (spread->deviation * gain);
    }
}

static void use_float32_if_harmless(gm_input_format *input) {
    for (uint32_t column = 0; column < input->columns; column++) {
        double gain = input->gain[column];
        if (fabs(input->offset[column]) * gain > FLOAT32_CODES || gain > FLOAT32_EXPONENTS ||
            (gain != 0 && gain < 1 / FLOAT32_EXPONENTS))
            return;
    }
    input->in_float32 = true;
    for (uint32_t column = 0; column < input->columns; column++) {
        input->offset[column] = (float)input->offset[column];
        input->gain[column] = (float)input->gain[column];
    }
}

static bool is_read(const gm_graph *graph, uint32_t column) {
    for (const gm_layer *layer = graph->layers; layer <= gm_last_layer(graph); layer++)
        for (const gm_term *term = layer->terms; term < layer->terms + layer->term_count; term++) {
            size_t size = term->source ? 0 : gm_term_size(graph, layer, term);
            for (size_t at = column; at < size; at += graph->inputs)
                if (term->weights[at] != 0)
                    return graph->input.scale[column] != 0;
        }
    return false;
}

// A column that the model drops may hold anything, so all its values get the code 0.
static void ignore_unread_columns(const gm_draft *draft) {
    gm_input_format *input = &draft->program->input;
    for (uint32_t column = 0; column < input->columns; column++)
        if (!is_read(draft->calibration->graph, column))
            input->offset[column] = input->gain[column] = 0;
}

gm_status gm_draft_input(gm_draft *draft) {
    const gm_calibration *calibration = draft->calibration;
    gm_input_format *input = &draft->program->input;
    input->columns = calibration->graph->inputs;
    input->offset = gm_alloc(input->columns, sizeof *input->offset);
    input->gain = gm_alloc(input->columns, sizeof *input->gain);
    if (!input->offset || !input->gain)
        return GM_OUT_OF_MEMORY();

    bool bytes = draft->asked_bits != 16 && fills_bytes(calibration);
    bool narrow = bytes || (draft->for_one_call && fits_bytes(calibration));
    input->bits = draft->asked_bits ? draft->asked_bits : narrow ? 8 : 16;
    // Rounding to 8 bits would break the tolerance, so a later row that needs it is redone.
    input->lossless = input->bits < draft->program->bits && !draft->for_one_call;

    gm_range walls = {-INFINITY, INFINITY};
    if (!bytes && !draft->for_one_call)
        GM_TRY(find_walls(calibration, &walls));
    // Any pixel may take any value between the walls. Other data keeps to them only where codes are
    // scarce.
    bool pixels = many_fill(calibration, walls.high - walls.low);
    if (!pixels && draft->asked_bits != 8)
        walls = (gm_range){-INFINITY, INFINITY};
    for (uint32_t column = 0; column < input->columns; column++) {
        if (!bytes) {
            fit_column(draft, column, pixels ? walls : column_range(draft, column, walls));
            continue;
        }
        input->offset[column] = calibration->sample.type == GM_INT8 ? 0 : -INT8_MIN;
        input->gain[column] = 1;
    }
    ignore_unread_columns(draft);
    describe_codes(draft);
    use_float32_if_harmless(input);
    return GM_OK;
}
