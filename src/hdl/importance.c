// SPDX-License-Identifier: Apache-2.0
// Ranges from the tails of the sample, and importance by carrying errors back from the outputs.
#include "hdl/study.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/random.h"
#include "base/status.h"

#include <math.h>
#include <string.h>

enum {
    MAX_TAIL = 64,
    MAX_PROBES = 4, // more outputs than this are probed together, with random signs
    BLOCK_ROWS = 64,
};

static const double TAIL_SCALES = 6;       // of headroom beyond the highest value seen
static const double LEAST_HEADROOM = 0.15; // of the span
static const double QUIET_SHARE = 0.05; // of the span at which a feature would matter as others do
static const double STEEP_GAP = 2;      // a wider gap between two classes is narrowed to this
static const double STEEP_SLOPE = 0.4;  // of the last function's steepest
static const double LEAST_SLOPE = 0.15; // of a hidden function that is flat on this row
static const double NEARBY = 0.3;       // of a deviation
static const double LEAST_SHARE = 0.05; // of its typical importance that a feature has on any row

gm_tail gm_tail_of(const double *values, size_t count, double sign) {
    size_t size = GM_MIN(count, GM_MIN(GM_MAX(count / 40, 5), MAX_TAIL)), filled = 0;
    double top[MAX_TAIL + 1] = {0}; // falling
    for (size_t index = 0; index < count; index++) {
        size_t place = filled;
        for (; place && top[place - 1] < sign * values[index]; place--)
            top[place] = top[place - 1];
        top[place] = sign * values[index];
        filled += filled < size;
    }
    gm_tail tail = {top[0], top[size ? size - 1 : 0],
                    .share = (double)size / (double)GM_MAX(count, 1)};
    for (size_t index = 0; index + 1 < size; index++) {
        tail.scale += (top[index] - tail.start) / (double)(size - 1);
        tail.power += tail.start > 0 ? log(top[index] / tail.start) / (double)(size - 1) : 0;
    }
    return tail;
}

static double headroom(const gm_tail *tail, double span) {
    return fmax(fmax(TAIL_SCALES * tail->scale, tail->highest - tail->start),
                LEAST_HEADROOM * span);
}

static void find_reach(const gm_study *study, const gm_column_scan *column, gm_feature *feature) {
    gm_tail below = gm_tail_of(feature->sums, study->rows, -1);
    gm_tail above = gm_tail_of(feature->sums, study->rows, 1);
    feature->seen_low = column ? column->low : -below.highest;
    feature->seen_high = column ? column->high : above.highest;
    double span = feature->seen_high - feature->seen_low, mean = 0, squares = 0;
    feature->low = feature->seen_low - headroom(&below, span);
    feature->high = feature->seen_high + headroom(&above, span);
    for (size_t row = 0; row < study->rows; row++)
        mean += feature->sums[row] / (double)study->rows;
    for (size_t row = 0; row < study->rows; row++)
        squares += (feature->sums[row] - mean) * (feature->sums[row] - mean);
    feature->deviation = sqrt(squares / (double)study->rows);
}

static bool is_flat(const gm_function *function, gm_range sums) {
    if (function->kind == GM_CLIP)
        return sums.high < function->alpha || sums.low > function->beta;
    return function->kind == GM_RELU && sums.high < 0;
}

gm_range gm_study_values(const gm_study *study, size_t index) {
    const gm_feature *feature = &study->features[index];
    const gm_feature_map *map = &study->graph.input;
    if (index < study->graph.inputs) {
        double first = (feature->low - map->offset[index]) * map->scale[index];
        double last = (feature->high - map->offset[index]) * map->scale[index];
        return (gm_range){fmin(first, last), fmax(first, last)};
    }
    const gm_layer *layer = study->graph.layers;
    for (const size_t *next = study->starts + 2; *next <= index; next++)
        layer++;
    return gm_function_range(&layer->function, (gm_range){feature->low, feature->high});
}

// Whatever its inputs do within their ranges.
static gm_range possible_sums(const gm_study *study, const gm_layer *layer, uint32_t neuron) {
    gm_range sums = {layer->bias[neuron], layer->bias[neuron]};
    for (uint32_t input = 0; input < gm_fan_in(&study->graph, layer); input++) {
        gm_synapse synapse = gm_synapse_at(study, layer, neuron, input);
        gm_range values = gm_study_values(study, synapse.feature);
        sums.low += fmin(synapse.weight * values.low, synapse.weight * values.high);
        sums.high += fmax(synapse.weight * values.low, synapse.weight * values.high);
    }
    return sums;
}

// No row shows how precise a neuron must be that was flat on all of them, so it is only watched.
static void judge_life(const gm_study *study, const gm_layer *layer, uint32_t neuron,
                       gm_feature *feature) {
    if (!is_flat(&layer->function, (gm_range){feature->seen_low, feature->seen_high}))
        return;
    feature->low = feature->seen_low;
    feature->high = feature->seen_high;
    feature->is_dead = is_flat(&layer->function, possible_sums(study, layer, neuron));
    feature->is_watched = !feature->is_dead;
}

void gm_study_reach(gm_study *study) {
    const gm_graph *graph = &study->graph;
    for (uint32_t input = 0; input < graph->inputs; input++) {
        gm_feature *feature = &study->features[input];
        find_reach(study, &study->columns[input], feature);
        if (study->takes_bytes) {
            feature->low = study->byte_low;
            feature->high = study->byte_high;
        }
    }
    for (uint32_t index = 0; index < graph->layer_count; index++) {
        const gm_layer *layer = &graph->layers[index];
        for (uint32_t neuron = 0; neuron < layer->width; neuron++) {
            gm_feature *feature = &gm_study_tensor(study, index + 1)[neuron];
            find_reach(study, NULL, feature);
            judge_life(study, layer, neuron, feature);
            for (uint32_t input = 0; input < gm_fan_in(graph, layer); input++) {
                gm_synapse synapse = gm_synapse_at(study, layer, neuron, input);
                study->features[synapse.feature].fan_out += synapse.weight && !feature->is_dead;
            }
        }
    }
}

// ---- The ending ---------------------------------------------------------------------------------

static double slope_at(const gm_function *function, double x, double reach) {
    if (function->kind == GM_IDENTITY)
        return 1;
    return (gm_function_apply(function, x + reach) - gm_function_apply(function, x - reach)) /
           (2 * reach);
}

static double near(double x) {
    return 1e-6 * (1 + fabs(x));
}

static double steepest(const gm_function *function, const gm_feature *feature) {
    double middle = fmin(fmax(0, feature->low), feature->high), slope = 0;
    double places[] = {feature->low, feature->high, feature->seen_low, feature->seen_high, middle};
    for (size_t index = 0; index < GM_COUNT_OF(places); index++)
        slope = fmax(slope, fabs(slope_at(function, places[index], near(places[index]))));
    return slope;
}

static void steepen_ending(gm_study *study) {
    const gm_layer *layer = gm_last_layer(&study->graph);
    const gm_feature *features = gm_study_tensor(study, study->graph.layer_count);
    for (uint32_t output = 0; output < layer->width; output++) {
        double least = STEEP_SLOPE * steepest(&layer->function, &features[output]);
        for (size_t row = 0; row < study->rows; row++) {
            double sum = features[output].sums[row];
            double slope = slope_at(&layer->function, sum, near(sum));
            study->slopes[row * layer->width + output] = fabs(slope) > least ? slope : least;
        }
    }
    for (size_t row = 0; row < study->rows && study->graph.head != GM_HEAD_NONE; row++) {
        double *shares = study->shares + row * layer->width;
        double best = -INFINITY, second = -INFINITY, total = 0;
        for (uint32_t output = 0; output < layer->width; output++) {
            second = fmax(second, fmin(best, features[output].values[row]));
            best = fmax(best, features[output].values[row]);
        }
        double temperature = layer->width > 1 ? fmax(1, (best - second) / STEEP_GAP) : 1;
        for (uint32_t output = 0; output < layer->width; output++)
            total += shares[output] = exp((features[output].values[row] - best) / temperature);
        for (uint32_t output = 0; output < layer->width; output++)
            shares[output] /= total;
    }
}

static double output_gain(const gm_study *study, uint32_t output) {
    return study->graph.output.scale[output] / (study->units[output] * study->tolerance);
}

// Multiplies by the head's Jacobian, or by its transpose.
static void through_head(const gm_study *study, size_t row, bool backwards, double *errors) {
    uint32_t outputs = gm_graph_outputs(&study->graph);
    const double *shares = study->shares + row * outputs;
    bool is_log = study->graph.head == GM_HEAD_LOG_SOFTMAX;
    if (study->graph.head == GM_HEAD_NONE)
        return;
    double common = 0;
    for (uint32_t output = 0; output < outputs; output++)
        common += errors[output] * (is_log && backwards ? 1 : shares[output]);
    for (uint32_t output = 0; output < outputs; output++)
        errors[output] = is_log ? errors[output] - common * (backwards ? shares[output] : 1)
                                : (errors[output] - common) * shares[output];
}

void gm_study_expose(const gm_study *study, size_t row, double *errors) {
    uint32_t outputs = gm_graph_outputs(&study->graph);
    for (uint32_t output = 0; output < outputs; output++)
        errors[output] *= study->slopes[row * outputs + output];
    through_head(study, row, false, errors);
    for (uint32_t output = 0; output < outputs; output++)
        errors[output] *= output_gain(study, output);
}

// ---- Backwards ----------------------------------------------------------------------------------

typedef struct backward_job {
    const gm_study *study;
    size_t features;
    double *scratch;     // [thread][feature]
    double *value_parts; // [feature][fit row]
} backward_job;

// Leaves each feature's effect on the probed outputs in `effects`, which starts with theirs.
static void carry_back(const gm_study *study, size_t row, double *effects) {
    const gm_graph *graph = &study->graph;
    for (uint32_t index = graph->layer_count; index--;) {
        const gm_layer *layer = &graph->layers[index];
        const gm_feature *features = gm_study_tensor(study, index + 1);
        uint32_t dense = gm_dense_inputs(graph, layer), fan_in = gm_fan_in(graph, layer);
        double *sources = effects + study->starts[layer->terms->source];
        for (uint32_t neuron = 0; neuron < layer->width; neuron++) {
            double sum = features[neuron].sums[row];
            double effect =
                effects[study->starts[index + 1] + neuron] *
                (layer == gm_last_layer(graph) ? study->slopes[row * layer->width + neuron]
                 : features[neuron].is_watched ? LEAST_SLOPE
                                               : slope_at(&layer->function, sum, near(sum)));
            const double *weights = layer->terms->weights + (size_t)neuron * dense;
            for (uint32_t input = 0; effect && input < dense; input++)
                sources[input] += effect * weights[input];
            for (uint32_t input = dense; input < fan_in; input++) {
                gm_synapse synapse = gm_synapse_at(study, layer, neuron, input);
                effects[synapse.feature] += effect * synapse.weight;
            }
        }
    }
}

static void probe_block(void *context, size_t block, unsigned worker) {
    const backward_job *job = context;
    const gm_study *study = job->study;
    uint32_t outputs = gm_graph_outputs(&study->graph);
    double *effects = job->scratch + worker * job->features,
           *last = effects + job->features - outputs;
    uint64_t random = block;
    for (size_t row = block * BLOCK_ROWS; row < GM_MIN(study->fit_rows, (block + 1) * BLOCK_ROWS);
         row++) {
        for (uint32_t probe = 0; probe < GM_MIN(outputs, MAX_PROBES); probe++) {
            memset(effects, 0, job->features * sizeof *effects);
            for (uint32_t output = probe; output < outputs; output += MAX_PROBES)
                last[output] = output_gain(study, output) * (gm_random_next(&random) % 2 ? 1 : -1);
            through_head(study, row, true, last);
            carry_back(study, row, effects);
            for (size_t index = 0; index < job->features; index++)
                job->value_parts[index * study->fit_rows + row] += effects[index] * effects[index];
        }
    }
}

// The tolerance is on the worst row, so the rows in which a feature matters most count extra.
static double typical(const double *values, size_t count) {
    double largest = 0, total = 0;
    for (size_t index = 0; index < count; index++)
        largest = GM_MAX(largest, values[index]);
    for (size_t index = 0; largest && index < count; index++)
        total += (values[index] / largest) * (values[index] / largest);
    return largest * sqrt(total / (double)count);
}

// A row near this one may fall on a slope where this one is flat.
static double hidden_slope(const gm_function *function, const gm_feature *feature, size_t row) {
    if (feature->is_watched)
        return 1;
    double sum = feature->sums[row];
    double around = slope_at(function, sum, NEARBY * feature->deviation + near(sum));
    return fmax(fmax(fabs(slope_at(function, sum, near(sum))), fabs(around)), LEAST_SLOPE);
}

static void weigh_tensor(gm_study *study, uint32_t tensor, const double *value_parts) {
    const gm_graph *graph = &study->graph;
    uint32_t width = gm_tensor_width(graph, tensor);
    for (uint32_t index = 0; index < width; index++) {
        gm_feature *feature = &gm_study_tensor(study, tensor)[index];
        const double *parts = value_parts + (study->starts[tensor] + index) * study->fit_rows;
        feature->value_importance = typical(parts, study->fit_rows);
        for (size_t row = 0; row < study->fit_rows; row++) {
            double slope = !tensor ? graph->input.scale[index]
                           : tensor == graph->layer_count
                               ? study->slopes[row * width + index]
                               : hidden_slope(&graph->layers[tensor - 1].function, feature, row);
            feature->importance[row] =
                (parts[row] + LEAST_SHARE * feature->value_importance) * slope * slope;
        }
        feature->sum_importance = typical(feature->importance, study->fit_rows);
    }
}

// A feature that hardly moved may move on unseen rows, and room for that costs little.
static void widen_quiet(gm_study *study, uint32_t tensor) {
    gm_feature *features = gm_study_tensor(study, tensor);
    uint32_t width = gm_tensor_width(&study->graph, tensor);
    double level = 0, widest = 0;
    for (gm_feature *feature = features; feature < features + width; feature++) {
        double span = feature->seen_high - feature->seen_low;
        level += span * sqrt(feature->sum_importance) / width;
        widest = fmax(widest, span);
    }
    for (gm_feature *feature = features; feature < features + width; feature++) {
        double room = fmin(QUIET_SHARE * level / sqrt(feature->sum_importance),
                           tensor ? QUIET_SHARE * widest : 1e6 * widest);
        room = fmax(room, 1e-9 * fabs(feature->seen_high) + 1e-30);
        if ((tensor || !study->takes_bytes) && !feature->is_dead && !feature->is_watched) {
            feature->low = fmin(feature->low, feature->seen_low - room);
            feature->high = fmax(feature->high, feature->seen_high + room);
        }
    }
}

gm_status gm_study_importance(gm_study *study) {
    gm_stash stash = {0};
    backward_job job = {.study = study, .features = study->starts[study->graph.layer_count + 1]};
    GM_TAKE(&stash, job.scratch, job.features * gm_pool_size());
    GM_TAKE(&stash, job.value_parts, job.features * study->fit_rows);
    if (!stash.failed) {
        steepen_ending(study);
        gm_pool_run(gm_divide_up(study->fit_rows, BLOCK_ROWS), probe_block, &job);
        for (uint32_t tensor = 0; tensor <= study->graph.layer_count; tensor++) {
            // The tensors before this one have been widened, which may let a dead neuron wake.
            for (uint32_t neuron = 0; tensor && neuron < gm_tensor_width(&study->graph, tensor);
                 neuron++)
                judge_life(study, &study->graph.layers[tensor - 1], neuron,
                           &gm_study_tensor(study, tensor)[neuron]);
            weigh_tensor(study, tensor, job.value_parts);
            widen_quiet(study, tensor);
        }
    }
    gm_stash_release(&stash);
    return stash.failed ? GM_OUT_OF_MEMORY() : GM_OK;
}
