// SPDX-License-Identifier: Apache-2.0
// One layer's formats. There is no multiplier after the sum, so a neuron's output step is its
// weight step times a power of two, and the two are chosen together.
#include "quantise/draft.h"

#include "base/memory.h"
#include "base/status.h"
#include "quantise/activation_table.h"
#include "quantise/weights.h"

#include <math.h>

// How much coarser the worst output may become for the sake of one step for all.
static const double COMMON_STEP_COST_16_BIT = 4, COMMON_STEP_COST_8_BIT = 2.5;
// A function is a straight line where it leaves one by less than this share of its values.
static const double STRAIGHT = 0x1p-18;

typedef struct layer_draft {
    gm_draft *draft;
    uint32_t index;
    const gm_function *function;
    const gm_spread *spreads;
    const double *level_reaches;
    gm_int_layer *layer;
    gm_neuron *neurons;
    gm_range *ranges;       // of each sum
    double source_variance; // of the codes that one sum adds up, in total
    double codes;           // how many a feature has
} layer_draft;

// Where a neuron's sums fall among the numbers that its shift gives: the codes, or a table's
// arguments.
typedef struct placement {
    double sum, number; // this sum gives exactly this number
    double step;
    bool may_grow; // a larger step does as well
} placement;

static int shift_into_table(const layer_draft *work) {
    return work->layer->table ? 16 - (int)work->draft->program->bits : 0;
}

static int least_shift(const layer_draft *work) {
    return work->draft->program->bits == 8 ? GM_MIN_SHIFT_8_BIT : 0;
}

static double least_weight_step(const layer_draft *work, uint32_t output, const placement *place) {
    const gm_neuron *neuron = &work->neurons[output];
    double distance = fabs(neuron->mean_sum - place->sum) + (fabs(place->number) + 1) * place->step;
    // Twice, since the step may yet double.
    return gm_least_weight_step(work->draft, neuron, 2 * distance);
}

// Sets the neuron's shift, weight step and origin, and returns the step that it has in the end.
static double place_neuron(const layer_draft *work, uint32_t output, placement place) {
    gm_neuron *neuron = &work->neurons[output];
    int extra = shift_into_table(work), least = least_shift(work) - extra;
    double weight_step = least_weight_step(work, output, &place);
    int exponent = place.step > ldexp(weight_step, least) ? ilogb(place.step / weight_step) : least;

    // The ratio is no power of two: either the weights or the outputs must be coarser than needed.
    double coarse_weights = ldexp(place.step, -exponent) / weight_step;
    double ratio = ldexp(1, exponent);
    double noise = coarse_weights * coarse_weights * (work->source_variance + ratio * ratio);
    if (place.may_grow && work->source_variance + 4 * ratio * ratio < noise)
        exponent++;
    else
        weight_step *= fmax(coarse_weights, 1);

    double step = ldexp(weight_step, exponent);
    work->layer->shift[output] = (uint8_t)(exponent + extra);
    neuron->weight_step = weight_step;
    neuron->origin = place.sum - place.number * step;
    neuron->half = exponent > 0 ? (ldexp(1, exponent) - 1) / 2 : 0;
    return step;
}

// ---- Hidden layers ------------------------------------------------------------------------------

static void find_ranges(const layer_draft *work) {
    const gm_draft *draft = work->draft;
    for (uint32_t output = 0; output < work->layer->width; output++) {
        const gm_neuron *neuron = &work->neurons[output];
        gm_range range = gm_widen_spread(&work->spreads[output], work->level_reaches[output],
                                         &draft->plan->hidden);
        // Room for the sources' rounding, and for the float32 in which the spread was taken.
        double noise =
            2 * sqrt(neuron->largest_effect * neuron->total_effect) + 0x1p-20 * neuron->magnitude;
        work->ranges[output] = (gm_range){range.low - noise, range.high + noise};
    }
}

// No codes can take the sum farther than this from its mean.
static double farthest_swing(const layer_draft *work, uint32_t output) {
    return work->codes * work->neurons[output].total_effect;
}

static double chord_slope(const gm_function *function, gm_range range) {
    double rise = gm_function_apply(function, range.high) - gm_function_apply(function, range.low);
    return range.high > range.low ? rise / (range.high - range.low) : 0;
}

// True of the identity, and of any function where the rows are all much alike.
static bool is_straight(const layer_draft *work) {
    for (uint32_t output = 0; output < work->layer->width; output++) {
        gm_range range = work->ranges[output];
        gm_range values = gm_function_range(work->function, range);
        double allowance = STRAIGHT * fmax(fabs(values.low), fabs(values.high));
        double start = gm_function_apply(work->function, range.low);
        double slope = chord_slope(work->function, range), width = range.high - range.low;
        double probes[] = {width / 4, width / 2, width * 3 / 4, fmin(fmax(-range.low, 0), width)};
        for (size_t probe = 0; probe < GM_COUNT_OF(probes); probe++)
            if (fabs(gm_function_apply(work->function, range.low + probes[probe]) - start -
                     slope * probes[probe]) > allowance)
                return false;
    }
    return true;
}

static void format_straight(const layer_draft *work) {
    gm_int_layer *layer = work->layer;
    layer->flag_low = layer->flag_high = true;
    for (uint32_t output = 0; output < layer->width; output++) {
        gm_range range = work->ranges[output];
        double middle = (range.low + range.high) / 2;
        double step = (range.high - range.low) / (work->codes - 2);
        // The line ends with the range, so only the identity may reach beyond it.
        bool endless = work->function->kind == GM_IDENTITY;
        step = place_neuron(work, output, (placement){middle, 0, step, endless});
        layer->offset[output] = gm_function_apply(work->function, middle);
        layer->step[output] = step * chord_slope(work->function, range);
    }
}

// The lowest code is 0, or the least sum that any codes can give where that is more.
static void format_rectifier(const layer_draft *work) {
    const gm_draft *draft = work->draft;
    gm_int_layer *layer = work->layer;
    layer->flag_high = true;
    for (uint32_t output = 0; output < layer->width; output++) {
        const gm_spread *spread = &work->spreads[output];
        const gm_headroom *headroom = &draft->plan->hidden;
        double bottom = fmax(work->neurons[output].mean_sum - farthest_swing(work, output), 0);
        // As wide as a quiet feature that goes both ways.
        double quiet = 2 * headroom->factor * headroom->floor * work->level_reaches[output];
        double top = work->ranges[output].high;
        // Sums far below 0 say little about how far above it they may go.
        if (spread->mean < 0)
            top = fmin(top, headroom->factor *
                                (fmax(spread->high, 0) + 2 * work->level_reaches[output]));
        double step = (fmax(top, bottom + quiet) - bottom) / (work->codes - 1);
        step = place_neuron(work, output, (placement){bottom, -work->codes / 2, step, true});
        layer->offset[output] = work->neurons[output].origin;
        layer->step[output] = step;
    }
}

// The square of the error that reaches the next layer, from a table that goes `depth` times as far
// below 0 as above it.
static double scale_free_noise(const layer_draft *work, double depth) {
    gm_range values = gm_function_range(work->function, (gm_range){-depth, 1});
    double step = hypot((depth + 1) / (UINT16_MAX + 1), (values.high - values.low) / work->codes);
    double noise = 0;
    for (uint32_t output = 0; output < work->layer->width; output++) {
        gm_range range = work->ranges[output];
        double error = step * fmax(-range.low / depth, range.high);
        if (work->level_reaches[output] > 0)
            noise += pow(error / work->level_reaches[output], 2);
    }
    return noise;
}

// Sums often go much farther below 0 than above. Only a few depths are on offer, and only a clear
// gain is taken, so that layers tend to share their table.
static double choose_depth(const layer_draft *work) {
    static const double DEPTHS[] = {3, 15};
    double depth = 1;
    for (size_t index = 0; index < GM_COUNT_OF(DEPTHS); index++)
        if (scale_free_noise(work, DEPTHS[index]) < 0.6 * scale_free_noise(work, depth))
            depth = DEPTHS[index];
    return depth;
}

// One table around 0 serves every neuron, each at a scale of its own.
static void format_scale_free(const layer_draft *work) {
    gm_int_layer *layer = work->layer;
    double depth = choose_depth(work);
    gm_table_request request = {work->function, work->draft->program->bits, {-depth, 1}, 0, 1};
    gm_table_format table = gm_table_build(&request, layer->table);
    double table_step = (table.domain.high - table.domain.low) / (UINT16_MAX + 1);
    double zero = -table.domain.low / table_step + INT16_MIN;
    layer->flag_low = !table.flat_low;
    layer->flag_high = !table.flat_high;
    for (uint32_t output = 0; output < layer->width; output++) {
        gm_range range = work->ranges[output];
        double step = fmax(-range.low / depth, range.high) * table_step;
        double scale = place_neuron(work, output, (placement){0, zero, step, true}) / table_step;
        layer->offset[output] = table.offset * scale;
        layer->step[output] = table.step * scale;
    }
}

static void format_curve(const layer_draft *work) {
    gm_int_layer *layer = work->layer;
    gm_table_request request = {
        .function = work->function,
        .bits = work->draft->program->bits,
        .needed = {INFINITY, -INFINITY},
        .slack = work->draft->plan->table_slack,
    };
    for (uint32_t output = 0; output < layer->width; output++) {
        request.needed.low = fmin(request.needed.low, work->ranges[output].low);
        request.needed.high = fmax(request.needed.high, work->ranges[output].high);
    }
    // A neuron's step cannot be finer than its weights', so a steep one widens the table.
    double farthest = fmax(-request.needed.low, request.needed.high);
    for (uint32_t output = 0; output < layer->width; output++) {
        const gm_neuron *neuron = &work->neurons[output];
        double distance = 4 * (fabs(neuron->mean_sum) + farthest);
        double step = ldexp(gm_least_weight_step(work->draft, neuron, distance),
                            least_shift(work) - shift_into_table(work));
        request.least_width = fmax(request.least_width, step * (UINT16_MAX + 1));
    }
    gm_table_format table = gm_table_build(&request, layer->table);
    double middle = (table.domain.low + table.domain.high) / 2;
    double step = (table.domain.high - table.domain.low) / (UINT16_MAX + 1);
    layer->flag_low = !table.flat_low;
    layer->flag_high = !table.flat_high;
    for (uint32_t output = 0; output < layer->width; output++) {
        place_neuron(work, output, (placement){middle, 0, step, false});
        layer->offset[output] = table.offset;
        layer->step[output] = table.step;
    }
}

// The outputs' means and variances, from the middles of four equal shares of a normal sum.
static void describe_codes(const layer_draft *work) {
    static const double POINTS[] = {-1.37, -0.34, 0.34, 1.37};
    static const double SHARE = 0.25;
    gm_coding coding = gm_tensor_coding(work->draft, work->index + 1);
    for (uint32_t output = 0; output < work->layer->width; output++) {
        const gm_spread *spread = &work->spreads[output];
        double offset = work->layer->offset[output], step = work->layer->step[output];
        double mean = 0, squares = 0;
        for (size_t point = 0; step != 0 && point < GM_COUNT_OF(POINTS); point++) {
            double sum = work->neurons[output].mean_sum + POINTS[point] * spread->deviation;
            double code = (gm_function_apply(work->function, sum) - offset) / step;
            code = GM_MIN(GM_MAX(code, -work->codes / 2), work->codes / 2);
            mean += SHARE * code;
            squares += SHARE * code * code;
        }
        coding.step[output] = step;
        coding.mean[output] = offset + step * mean;
        coding.mean_code[output] = mean;
        coding.code_variance[output] = squares - mean * mean;
    }
}

static gm_status format_hidden(const layer_draft *work) {
    const gm_function *function = work->function;
    bool scale_free = gm_function_is_scale_free(function);
    find_ranges(work);
    if (is_straight(work)) {
        format_straight(work);
    } else if (scale_free && gm_function_apply(function, -1) == 0 &&
               gm_function_apply(function, 1) == 1) {
        format_rectifier(work);
    } else {
        work->layer->table = gm_alloc(GM_TABLE_SEGMENTS + 1, sizeof(int16_t));
        if (!work->layer->table)
            return GM_OUT_OF_MEMORY();
        (scale_free ? format_scale_free : format_curve)(work);
    }
    describe_codes(work);
    gm_round_weights(work->draft, work->index, work->neurons);
    return GM_OK;
}

// ---- The last layer -----------------------------------------------------------------------------

static const uint64_t MOST_RANKED_WEIGHTS = GM_MAX_RANKED; // half of the smallest engine's

// The device can rank sums only if they have one step and one origin. Returns that step, or 0 where
// it would cost an output of small range too much.
static double common_weight_step(const layer_draft *work, double origin) {
    const gm_draft *draft = work->draft;
    const gm_graph *graph = draft->calibration->graph;
    uint32_t width = work->layer->width;
    // The engine holds one group's ranking, so weights that may not fit in one run would pass by
    // again for every group. Scores have no such cost, and beside so many products they are cheap.
    uint64_t weights =
        (uint64_t)width * gm_tensor_width(graph, gm_last_layer(graph)->terms->source);
    if (draft->plan->own_steps || width < 2 || weights > MOST_RANKED_WEIGHTS ||
        !gm_graph_ranks_by_sums(graph))
        return 0;
    // Logits all count alike, whatever their ranges.
    bool logits = graph->head != GM_HEAD_NONE || gm_graph_gives_probabilities(graph);
    double common = 0, least_unit = INFINITY, worst_own = 0;
    for (uint32_t output = 0; output < width; output++) {
        const gm_neuron *neuron = &work->neurons[output];
        const gm_spread *spread = &work->spreads[output];
        double unit = logits ? 1 : gm_deviation_unit(spread->low, spread->high);
        common = fmax(common, gm_least_weight_step(draft, neuron, neuron->mean_sum - origin));
        least_unit = fmin(least_unit, unit);
        if (unit > 0)
            worst_own = fmax(worst_own, gm_least_weight_step(draft, neuron, 0) / unit);
    }
    double cost = draft->program->bits == 8 ? COMMON_STEP_COST_8_BIT : COMMON_STEP_COST_16_BIT;
    return common <= cost * worst_own * least_unit ? common : 0;
}

static int score_shift(const layer_draft *work, uint32_t output) {
    // Twice the worst sum leaves room for the half.
    double worst = 2 * gm_worst_sum(work->draft->program, work->layer, output) + 1;
    return GM_MAX(ilogb(worst) + 1 - (GM_SCORE_BITS - 1), 0);
}

static void format_last(const layer_draft *work) {
    gm_int_layer *layer = work->layer;
    double origin = 0;
    for (uint32_t output = 0; output < layer->width; output++)
        origin += work->neurons[output].mean_sum / layer->width;
    double common = common_weight_step(work, origin);
    for (gm_neuron *neuron = work->neurons; neuron < work->neurons + layer->width; neuron++) {
        neuron->weight_step = common ? common : gm_least_weight_step(work->draft, neuron, 0);
        neuron->origin = common ? origin : neuron->mean_sum;
    }
    gm_round_weights(work->draft, work->index, work->neurons);

    int largest_shift = 0;
    for (uint32_t output = 0; output < layer->width; output++) {
        layer->shift[output] = (uint8_t)score_shift(work, output);
        largest_shift = GM_MAX(largest_shift, layer->shift[output]);
    }
    for (uint32_t output = 0; output < layer->width; output++) {
        int shift = common ? largest_shift : layer->shift[output];
        layer->shift[output] = (uint8_t)shift;
        layer->bias[output] += ((int64_t)1 << shift) / 2;
        layer->offset[output] = work->neurons[output].origin;
        layer->step[output] = ldexp(work->neurons[output].weight_step, shift);
    }
    work->draft->ranking_step = common;
}

// ---- Any layer ----------------------------------------------------------------------------------

static gm_status allocate_layer(const gm_graph *graph, const gm_layer *source,
                                gm_int_layer *layer) {
    *layer = (gm_int_layer){
        .width = source->width,
        .term_count = source->term_count,
        .bias = gm_alloc(source->width, sizeof *layer->bias),
        .shift = gm_alloc(source->width, sizeof *layer->shift),
        .offset = gm_alloc(source->width, sizeof *layer->offset),
        .step = gm_alloc(source->width, sizeof *layer->step),
    };
    bool whole = layer->bias && layer->shift && layer->offset && layer->step;
    for (uint32_t position = 0; position < source->term_count; position++) {
        const gm_term *term = &source->terms[position];
        layer->terms[position] = (gm_int_term){
            .kind = term->kind,
            .source = term->source,
            .columns = gm_tensor_width(graph, term->source),
            .weights = gm_alloc(gm_term_size(graph, source, term), sizeof(int16_t)),
        };
        whole = whole && layer->terms[position].weights;
    }
    return whole ? GM_OK : GM_OUT_OF_MEMORY();
}

static double source_variance(const gm_draft *draft, const gm_int_layer *layer) {
    double total = 0;
    for (const gm_int_term *term = layer->terms; term < layer->terms + layer->term_count; term++) {
        const double *variances = gm_tensor_coding(draft, term->source).code_variance;
        double share = term->kind == GM_TERM_DENSE ? 1 : 1.0 / term->columns;
        for (uint32_t column = 0; column < term->columns; column++)
            total += share * variances[column];
    }
    return total;
}

gm_status gm_draft_layer(gm_draft *draft, uint32_t index) {
    const gm_graph *graph = draft->calibration->graph;
    gm_int_layer *layer = &draft->program->layers[index];
    GM_TRY(allocate_layer(graph, &graph->layers[index], layer));
    layer_draft work = {
        .draft = draft,
        .index = index,
        .function = &graph->layers[index].function,
        .spreads = gm_tensor_spreads(draft->calibration, index + 1),
        .level_reaches = draft->level_reaches + draft->calibration->starts[index + 1],
        .layer = layer,
        .neurons = gm_alloc(layer->width, sizeof(gm_neuron)),
        .ranges = gm_alloc(layer->width, sizeof(gm_range)),
        .source_variance = source_variance(draft, layer),
        .codes = 1U << draft->program->bits,
    };
    gm_status status = work.neurons && work.ranges ? GM_OK : GM_OUT_OF_MEMORY();
    if (status == GM_OK) {
        gm_survey_weights(draft, index, work.neurons);
        if (index + 1 == graph->layer_count)
            format_last(&work);
        else
            status = format_hidden(&work);
    }
    free(work.neurons);
    free(work.ranges);
    return status;
}
