// SPDX-License-Identifier: Apache-2.0
#include "quantise/ranges.h"

#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"

#include <math.h>

// A feature that nothing reads reaches this many times as far as the widest of its tensor.
static const double IDLE_REACH = 1024;
// Where no input varies, each reaches this share of its own value.
static const double CONSTANT_REACH = 0x1p-12;
// A span below this counts as none, so that its inverse can be squared.
static const double LEAST_SPAN = 1e-100;
// A normal sample's extreme lies within so many deviations of the mean; beyond, the tail is long.
static const double SHORT_TAIL = 4, LONGEST_TAIL = 16;
// Rows are wild that lie this many times as far out as the rest.
static const double WILD_DISTANCE = 3;

gm_range gm_function_range(const gm_function *function, gm_range range) {
    double first = gm_function_apply(function, range.low);
    double last = gm_function_apply(function, range.high);
    double middle = gm_function_apply(function, fmin(fmax(0, range.low), range.high));
    return (gm_range){fmin(fmin(first, last), middle), fmax(fmax(first, last), middle)};
}

// The span of what the next layers read: raw values for the input, or else the function's.
static double read_span(const gm_calibration *calibration, uint32_t tensor, uint32_t index) {
    const gm_spread *spread = &gm_tensor_spreads(calibration, tensor)[index];
    gm_range range = {spread->low, spread->high};
    if (tensor)
        range = gm_function_range(&calibration->graph->layers[tensor - 1].function, range);
    return range.high - range.low;
}

// How far each of this layer's sums must move before it matters.
static double telling_span(const gm_calibration *calibration, const double *reaches,
                           uint32_t tensor, uint32_t index) {
    size_t feature = calibration->starts[tensor] + index;
    const gm_spread *spread = &calibration->spreads[feature];
    if (tensor == calibration->graph->layer_count)
        return gm_deviation_unit(spread->low, spread->high);
    return fmax(spread->high - spread->low, reaches[feature]);
}

// A feature's influence is the sum of the squares of its weights, each over its sum's telling span.
static void add_influences(const gm_calibration *calibration, const double *reaches,
                           uint32_t tensor, double *influences) {
    const gm_layer *layer = &calibration->graph->layers[tensor - 1];
    for (uint32_t output = 0; output < layer->width; output++) {
        double span = telling_span(calibration, reaches, tensor, output);
        double inverse = span > LEAST_SPAN ? 1 / span : 0;
        for (const gm_term *term = layer->terms; term < layer->terms + layer->term_count; term++) {
            bool dense = term->kind == GM_TERM_DENSE;
            size_t count = dense ? gm_tensor_width(calibration->graph, term->source) : 1;
            const double *restrict weights = term->weights + output * count;
            double *restrict totals =
                influences + calibration->starts[term->source] + (dense ? 0 : output);
            for (size_t input = 0; input < count; input++)
                totals[input] += (weights[input] * inverse) * (weights[input] * inverse);
        }
    }
}

static double constant_input_reach(const gm_calibration *calibration, uint32_t column) {
    double value = fabs(calibration->spreads[column].mean);
    double scale = fabs(calibration->graph->input.scale[column]);
    return CONSTANT_REACH * (value > LEAST_SPAN ? value : scale > LEAST_SPAN ? 1 / scale : 1);
}

static void level_tensor(const gm_calibration *calibration, uint32_t tensor, double *influences,
                         double *reaches) {
    const gm_graph *graph = calibration->graph;
    uint32_t width = gm_tensor_width(graph, tensor);
    double squares = 0, widest = 0;
    for (uint32_t index = 0; index < width; index++) {
        double span = read_span(calibration, tensor, index);
        influences[index] =
            sqrt(influences[index]) * (tensor ? 1 : fabs(graph->input.scale[index]));
        squares += (influences[index] * span) * (influences[index] * span);
        widest = fmax(widest, span);
    }
    double typical = sqrt(squares / width);
    for (uint32_t index = 0; index < width; index++) {
        // Where the quotient is no number, fmin takes the other.
        reaches[index] = fmin(typical / influences[index], IDLE_REACH * widest);
        if (!tensor && reaches[index] < LEAST_SPAN)
            reaches[index] = constant_input_reach(calibration, index);
    }
}

gm_status gm_find_level_reaches(const gm_calibration *calibration, double *reaches) {
    double *influences = gm_alloc(gm_feature_count(calibration), sizeof *influences);
    if (!influences)
        return GM_OUT_OF_MEMORY();
    // Backwards, so that every reader of a tensor has been counted when its turn comes.
    for (uint32_t tensor = calibration->graph->layer_count; tensor > 0; tensor--) {
        add_influences(calibration, reaches, tensor, influences);
        size_t start = calibration->starts[tensor - 1];
        level_tensor(calibration, tensor - 1, influences + start, reaches + start);
    }
    free(influences);
    return GM_OK;
}

// How far past the extreme one side goes. A short side still gets a share of the whole span.
static double side_room(const gm_spread *spread, double side, const gm_headroom *headroom) {
    double room = (headroom->factor - 1) * fmax(side, (spread->high - spread->low) / 4);
    if (!headroom->by_tails || spread->deviation == 0)
        return room;
    return room * fmin(fmax(side / spread->deviation, SHORT_TAIL), LONGEST_TAIL) / SHORT_TAIL;
}

gm_range gm_widen_spread(const gm_spread *spread, double level_reach, const gm_headroom *headroom) {
    double least = headroom->factor * headroom->floor * level_reach;
    double low = spread->low - side_room(spread, spread->mean - spread->low, headroom);
    double high = spread->high + side_room(spread, spread->high - spread->mean, headroom);
    return (gm_range){fmin(low, spread->mean - least), fmax(high, spread->mean + least)};
}

static int compare_doubles(const void *left, const void *right) {
    double first = *(const double *)left, second = *(const double *)right;
    return (first > second) - (first < second);
}

gm_status gm_mark_outlying_rows(const gm_calibration *calibration, const double *reaches,
                                double share, uint8_t *marks, bool *wild) {
    const gm_rows *sample = &calibration->sample;
    double *distances = gm_alloc(2 * sample->count + sample->columns, sizeof *distances);
    if (!distances)
        return GM_OUT_OF_MEMORY();
    double *sorted = distances + sample->count, *raw = sorted + sample->count;
    for (size_t row = 0; row < sample->count; row++) {
        gm_row_read(sample, row, raw);
        for (size_t column = 0; column < sample->columns; column++)
            distances[row] +=
                fabs(raw[column] - calibration->spreads[column].mean) / reaches[column];
        sorted[row] = distances[row];
    }
    qsort(sorted, sample->count, sizeof *sorted, compare_doubles);
    size_t marked = GM_MIN((size_t)ceil(share * (double)sample->count), sample->count - 1);
    for (size_t row = 0; row < sample->count; row++)
        marks[row] = distances[row] > sorted[sample->count - 1 - marked];
    *wild = sorted[sample->count - 1] > WILD_DISTANCE * sorted[sample->count - 1 - marked];
    free(distances);
    return GM_OK;
}
