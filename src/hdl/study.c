// SPDX-License-Identifier: Apache-2.0
#include "hdl/study.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/rows.h"
#include "base/status.h"
#include "model/evaluate.h"
#include "quantise/calibrate.h"

#include <math.h>
#include <string.h>

enum {
    MAX_ROWS = 8192,
    MIN_CAPPED_ROWS = 256,
    MAX_CELLS = 1 << 22, // rows times features
    MAX_FIT_ROWS = 2048,
    EXACT_ROWS = 256,
    BLOCK_ROWS = 64,
    USUAL_GAP = 4, // between the two best scores of K-means, once they are scaled
};

uint32_t gm_dense_inputs(const gm_graph *graph, const gm_layer *layer) {
    return layer->terms->kind == GM_TERM_DENSE ? gm_tensor_width(graph, layer->terms->source) : 0;
}

uint32_t gm_fan_in(const gm_graph *graph, const gm_layer *layer) {
    return GM_MAX(gm_dense_inputs(graph, layer), 1) + layer->term_count - 1;
}

gm_synapse gm_synapse_at(const gm_study *study, const gm_layer *layer, uint32_t neuron,
                         uint32_t input) {
    uint32_t dense = gm_dense_inputs(&study->graph, layer);
    const gm_term *term = &layer->terms[input >= GM_MAX(dense, 1)];
    if (input < dense)
        return (gm_synapse){study->starts[term->source] + input,
                            term->weights[(size_t)neuron * dense + input]};
    return (gm_synapse){study->starts[term->source] + neuron, term->weights[neuron]};
}

// ---- The form that is built ---------------------------------------------------------------------

static double *copy_of(gm_stash *stash, const double *values, size_t count) {
    double *copy = GM_TAKE(stash, copy, count);
    return copy ? memcpy(copy, values, count * sizeof *copy) : NULL;
}

static double squared_distance(const double *left, const double *right, uint32_t count) {
    double total = 0;
    for (uint32_t index = 0; index < count; index++)
        total += (left[index] - right[index]) * (left[index] - right[index]);
    return total;
}

// Where only the differences of the last sums matter, the most central neuron is taken from all,
// and so needs no logic. K-means' scores are (x - m)(c - m) - |c - m|^2 / 2 for that centroid m.
static gm_status centre_last_layer(gm_study *study) {
    gm_layer *layer = &study->graph.layers[study->graph.layer_count - 1];
    uint32_t inputs = gm_dense_inputs(&study->graph, layer);
    const double *given = layer->terms->weights, *centre = given;
    double *mean = GM_TAKE(&study->stash, mean, inputs);
    layer->terms->weights = copy_of(&study->stash, given, (size_t)inputs * layer->width);
    layer->bias = copy_of(&study->stash, layer->bias, layer->width);
    if (!mean || !layer->terms->weights || !layer->bias)
        return GM_OUT_OF_MEMORY();
    for (size_t index = 0; index < (size_t)inputs * layer->width; index++)
        mean[index % inputs] += given[index] / layer->width;
    for (const double *row = given; row < given + (size_t)inputs * layer->width; row += inputs)
        if (squared_distance(row, mean, inputs) < squared_distance(centre, mean, inputs))
            centre = row;
    for (uint32_t neuron = 0; neuron < layer->width; neuron++) {
        double *weights = layer->terms->weights + (size_t)neuron * inputs, bias = 0;
        for (uint32_t input = 0; input < inputs; input++) {
            weights[input] -= centre[input];
            bias -= weights[input] * (centre[input] + weights[input] / 2);
        }
        layer->bias[neuron] = study->is_kmeans ? bias : layer->bias[neuron];
    }
    return GM_OK;
}

static bool output_map_keeps_order(const gm_graph *graph) {
    for (uint32_t output = 0; output < gm_graph_outputs(graph); output++)
        if (graph->output.scale[output] != graph->output.scale[0] || graph->output.scale[0] <= 0 ||
            graph->output.offset[output] != graph->output.offset[0])
            return false;
    return true;
}

// The label depends on the output map, so that becomes a last layer.
static gm_status build_output_map(gm_study *study) {
    gm_graph *graph = &study->graph;
    uint32_t outputs = gm_graph_outputs(graph);
    if (graph->head != GM_HEAD_NONE)
        return GM_FAIL(GM_ERROR_INPUT, "the model scales each class differently after its softmax, "
                                       "which a circuit cannot rank; use --emit values");
    graph->layers[graph->layer_count] = (gm_layer){
        .name = "output scale",
        .width = outputs,
        .term_count = 1,
        .terms = {{GM_TERM_DIAGONAL, graph->layer_count, graph->output.scale}},
        .bias = graph->output.offset,
    };
    graph->layer_count++;
    GM_TAKE(&study->stash, graph->output.offset, outputs);
    if (!GM_TAKE(&study->stash, graph->output.scale, outputs) || study->stash.failed)
        return GM_OUT_OF_MEMORY();
    for (uint32_t output = 0; output < outputs; output++)
        graph->output.scale[output] = 1;
    return GM_OK;
}

static gm_status shape_graph(const gm_graph *given, gm_study *study) {
    gm_graph *graph = &study->graph;
    *graph = *given;
    if (!GM_TAKE(&study->stash, graph->layers, given->layer_count + 1))
        return GM_OUT_OF_MEMORY();
    memcpy(graph->layers, given->layers, given->layer_count * sizeof *graph->layers);
    study->is_kmeans = given->is_kmeans;
    graph->is_kmeans = false;
    graph->head = given->is_kmeans ? GM_HEAD_SOFTMAX : given->head;
    bool ranks = study->ending == GM_END_IN_LABEL && gm_graph_outputs(graph) > 1;
    study->is_classifier = study->ending == GM_END_IN_LABEL || graph->ends_in_label ||
                           graph->head != GM_HEAD_NONE || gm_graph_gives_probabilities(graph);
    if (ranks && !output_map_keeps_order(graph))
        GM_TRY(build_output_map(study));

    const gm_layer *last = gm_last_layer(graph);
    bool is_linear = last->function.kind == GM_IDENTITY;
    study->stops_at_sums = is_linear ||
                           (ranks && gm_function_is_strictly_increasing(&last->function)) ||
                           (study->ending == GM_END_IN_LABEL && gm_graph_ranks_by_sums(graph));
    if (study->ending != GM_END_IN_VALUES && graph->head != GM_HEAD_NONE && is_linear &&
        gm_dense_inputs(graph, last))
        GM_TRY(centre_last_layer(study));
    return GM_OK;
}

// ---- The float model ----------------------------------------------------------------------------

typedef struct float_job {
    gm_study *study;
    const gm_rows *sample;
    double *scratch; // all features, for each thread
} float_job;

// The held-back rows come last, and are spread evenly over the sample.
static size_t place_of(const gm_study *study, size_t row) {
    size_t held = study->rows - study->fit_rows, before = row * held / study->rows;
    return (row + 1) * held / study->rows > before ? study->fit_rows + before : row - before;
}

static void run_row(gm_study *study, size_t row, double *tensors) {
    const gm_graph *graph = &study->graph;
    for (uint32_t input = 0; input < graph->inputs; input++) {
        study->features[input].sums[row] = tensors[input];
        tensors[input] = (tensors[input] - graph->input.offset[input]) * graph->input.scale[input];
        study->features[input].values[row] = tensors[input];
    }
    double *answers = study->answers + row * gm_graph_outputs(graph);
    for (uint32_t index = 0; index < graph->layer_count; index++) {
        const gm_layer *layer = &graph->layers[index];
        gm_feature *features = gm_study_tensor(study, index + 1);
        double *sums = tensors + study->starts[index + 1];
        gm_layer_sums(graph, layer, tensors, sums);
        if (layer == gm_last_layer(graph))
            memcpy(answers, sums, layer->width * sizeof *sums);
        for (uint32_t neuron = 0; neuron < layer->width; neuron++) {
            features[neuron].sums[row] = sums[neuron];
            sums[neuron] = gm_function_apply(&layer->function, sums[neuron]);
            features[neuron].values[row] = sums[neuron];
        }
    }
    study->labels[row] = gm_graph_finish(graph, answers, &study->gaps[row]);
    if (study->is_kmeans && gm_graph_outputs(graph) == 1) // which is not two classes
        study->labels[row] = 0;
}

static size_t feature_count(const gm_study *study) {
    return study->starts[study->graph.layer_count + 1];
}

static void run_block(void *context, size_t block, unsigned worker) {
    const float_job *job = context;
    gm_study *study = job->study;
    double *tensors = job->scratch + worker * feature_count(study);
    for (size_t row = block * BLOCK_ROWS; row < GM_MIN(study->rows, (block + 1) * BLOCK_ROWS);
         row++) {
        gm_row_read(job->sample, row, tensors);
        run_row(study, place_of(study, row), tensors);
    }
}

static int compare_doubles(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

// By a power of two, so that exact scores stay exact.
static void scale_scores(gm_study *study) {
    const gm_layer *layer = study->graph.layers;
    qsort(study->gaps, study->rows, sizeof *study->gaps, compare_doubles);
    size_t ties = 0;
    while (ties + 1 < study->rows && !study->gaps[ties])
        ties++;
    double usual = study->gaps[(ties + study->rows) / 2];
    double factor = isnormal(usual) ? exp2(ceil(log2(USUAL_GAP / usual))) : 1;
    for (size_t index = 0; index < (size_t)layer->width * study->graph.inputs; index++)
        layer->terms->weights[index] *= factor;
    for (uint32_t neuron = 0; neuron < layer->width; neuron++)
        layer->bias[neuron] *= factor;
}

static gm_status make_room(gm_study *study) {
    gm_stash *stash = &study->stash;
    size_t outputs = gm_graph_outputs(&study->graph), rows = study->rows;
    size_t count = feature_count(study), cells = 2 * rows + study->fit_rows;
    double *columns = GM_TAKE(stash, columns, count * cells);
    GM_TAKE(stash, study->features, count);
    GM_TAKE(stash, study->answers, rows * outputs);
    GM_TAKE(stash, study->slopes, rows * outputs);
    GM_TAKE(stash, study->shares, rows * outputs);
    GM_TAKE(stash, study->units, outputs);
    GM_TAKE(stash, study->labels, rows);
    GM_TAKE(stash, study->gaps, rows);
    if (stash->failed)
        return GM_OUT_OF_MEMORY();
    for (size_t index = 0; index < count; index++, columns += cells)
        study->features[index] =
            (gm_feature){columns, columns + rows, .importance = columns + 2 * rows};
    return GM_OK;
}

static gm_status run_sample(const gm_rows *sample, gm_study *study) {
    study->rows = sample->count;
    study->fit_rows = GM_MIN(study->rows - study->rows / 4, MAX_FIT_ROWS);
    GM_TRY(make_room(study));
    float_job job = {.study = study, .sample = sample};
    if (!GM_TAKE(&study->stash, job.scratch, feature_count(study) * gm_pool_size()))
        return GM_OUT_OF_MEMORY();
    gm_pool_run(gm_divide_up(study->rows, BLOCK_ROWS), run_block, &job);
    if (study->is_kmeans) {
        scale_scores(study);
        gm_pool_run(gm_divide_up(study->rows, BLOCK_ROWS), run_block, &job);
    }
    // Squares of these numbers are added up later.
    for (size_t index = 0; index < feature_count(study); index++)
        for (size_t row = 0; row < study->rows; row++)
            if (!(fabs(study->features[index].sums[row]) < 1e100))
                return GM_FAIL(GM_ERROR_INPUT, "the model's numbers pass 1e100 on these rows; "
                                               "check --scale and --offset");
    return GM_OK;
}

static void find_units(gm_study *study) {
    size_t outputs = gm_graph_outputs(&study->graph);
    double largest = 0;
    for (size_t output = 0; output < outputs; output++) {
        double low = INFINITY, high = -INFINITY;
        for (size_t row = 0; row < study->rows; row++) {
            low = fmin(low, study->answers[row * outputs + output]);
            high = fmax(high, study->answers[row * outputs + output]);
        }
        study->units[output] =
            gm_graph_gives_probabilities(&study->graph) ? 1 : gm_deviation_unit(low, high);
        largest = fmax(largest, study->units[output]);
    }
    for (size_t output = 0; output < outputs; output++) // one that was always 0
        if (!study->units[output])
            study->units[output] = largest ? largest : 1;
}

static bool has_short_centroids(const gm_study *study, const gm_graph *graph) {
    for (size_t index = 0; index < (size_t)graph->layers->width * graph->inputs; index++) {
        size_t input = index % graph->inputs;
        double centroid = graph->layers->terms->weights[index];
        if (!study->columns[input].whole || graph->input.scale[input] != 1 ||
            fmod(graph->input.offset[input], 1) != 0 || fmod(centroid, 0.25) != 0 ||
            fmax(fabs(centroid), fmax(-study->columns[input].low, study->columns[input].high)) >
                UINT16_MAX)
            return false;
    }
    return true;
}

static void find_bytes(gm_study *study) {
    double low = 0, high = 1;
    for (uint32_t input = 0; input < study->graph.inputs; input++) {
        if (!study->columns[input].whole)
            return;
        low = fmin(low, study->columns[input].low);
        high = fmax(high, study->columns[input].high);
    }
    double reach = exp2(ceil(log2(fmax(-low, high + 1))));
    study->byte_low = low < 0 ? -reach : 0;
    study->byte_high = reach - 1;
    study->takes_bytes = reach - study->byte_low <= 256;
}

gm_status gm_study_model(const gm_graph *graph, const gm_rows *rows, gm_study *study) {
    GM_TRY(shape_graph(graph, study));
    GM_TAKE(&study->stash, study->columns, graph->inputs);
    GM_TAKE(&study->stash, study->starts, study->graph.layer_count + 2);
    if (study->stash.failed)
        return GM_OUT_OF_MEMORY();
    GM_TRY(gm_scan_columns(rows, study->columns));
    find_bytes(study);
    // Integer rows tie between such centroids, and only exact scores settle ties.
    study->is_exact |= graph->is_kmeans && has_short_centroids(study, graph);
    for (uint32_t tensor = 0; tensor <= study->graph.layer_count; tensor++)
        study->starts[tensor + 1] = study->starts[tensor] + gm_tensor_width(&study->graph, tensor);

    size_t most = GM_MIN(MAX_ROWS, GM_MAX(MAX_CELLS / feature_count(study), MIN_CAPPED_ROWS));
    gm_rows sample;
    GM_TRY(gm_rows_sample(rows, study->is_exact ? EXACT_ROWS : most, &sample));
    gm_status status = run_sample(&sample, study);
    free((void *)sample.data);
    GM_TRY(status);
    find_units(study);
    if (study->is_exact)
        return GM_OK;
    gm_study_reach(study);
    return gm_study_importance(study);
}
