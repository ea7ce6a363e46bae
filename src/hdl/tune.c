// SPDX-License-Identifier: Apache-2.0
// One number, the squared error that is worth a LUT, sets every width and weight. It is searched
// for.
#include "hdl/tune.h"

#include "base/memory.h"
#include "base/status.h"
#include "hdl/cost.h"
#include "hdl/pipeline.h"
#include "model/evaluate.h"

#include <math.h>

enum {
    USUAL_TRIES = 4,
    MAX_TRIES = 12,
};

static const double WORST_ROW = 0.8;     // of the tolerance, that a calibration row may use
static const double RARE_ROW = 4e-6;     // the share of unseen rows that may pass the tolerance
static const double MOST_GROWTH = 16;    // from the start of the errors' tail to such a row
static const double WRONG_LABELS = 0.2;  // of the rows, times the tolerance
static const double LABEL_MARGIN = 0.45; // of those, that the near misses may predict
static const double NEAR_MISS = 30;
static const double CLEAR_VALUES = 0.01; // of the tolerance, between the two largest
static const double SATURATED_ROWS = 0.005;
static const double FIRST_NOISE = 0.015; // times the weights
static const double CLOSE_ENOUGH = 0.88;
static const double ROUNDING = 1e-11; // of float64, in the model's own sums

void gm_design_free(gm_design *design) {
    if (!design)
        return;
    gm_waves_release(&design->waves);
    gm_net_release(&design->net);
    gm_stash_release(&design->stash);
    free(design);
}

static gm_status build(gm_design *design) {
    const gm_study *study = design->brief->study;
    const gm_graph *graph = &study->graph;
    gm_stash *stash = &design->stash;
    GM_TRY(gm_net_create(design->brief->fabric, &design->net));
    GM_TAKE(stash, design->signals, study->starts[graph->layer_count + 1]);
    GM_TAKE(stash, design->flags, study->starts[graph->layer_count + 1]);
    GM_TAKE(stash, design->last_errors, study->rows * gm_graph_outputs(graph));
    GM_TAKE(stash, design->multiplier_savings, design->brief->weight_starts[graph->layer_count]);
    GM_TAKE(stash, design->layers, graph->layer_count);
    if (stash->failed)
        return GM_OUT_OF_MEMORY();
    GM_TRY(gm_design_inputs(design));
    for (uint32_t index = 0; index < graph->layer_count; index++)
        GM_TRY(gm_design_layer(design, index));
    GM_TRY(gm_design_ending(design));
    return gm_waves_fill(&design->waves, design->results, design->output_count + 1);
}

// ---- Judging ------------------------------------------------------------------------------------

// The model's values from the circuit's last sums. Gives how far those moved the gap between the
// float model's label and its rival.
static double finish_sums(const gm_design *design, size_t row, double *values) {
    const gm_study *study = design->brief->study;
    const gm_feature *last = gm_study_tensor(study, study->graph.layer_count);
    uint32_t outputs = gm_graph_outputs(&study->graph);
    for (uint32_t output = 0; output < outputs; output++)
        values[output] = last[output].sums[row] + design->last_errors[row * outputs + output];
    double gap = 0;
    bool agrees = gm_graph_finish(&study->graph, values, &gap) == study->labels[row];
    double moved = fabs((agrees ? gap : -gap) - study->gaps[row]);
    if (study->stops_at_sums || study->ending != GM_END_IN_LABEL)
        return moved;
    // Codes are compared, and the function's flat part makes ties that an error can break too.
    double step = design->signals[last - study->features].step * study->graph.output.scale[0];
    return 2 * moved + fabs(step) / 2;
}

// Returns the label that the host would get, and any values that it would get too.
static int32_t read_results(const gm_design *design, size_t row, double *values) {
    const gm_study *study = design->brief->study;
    uint32_t outputs = gm_graph_outputs(&study->graph);
    if (study->ending == GM_END_IN_LABEL)
        return (int32_t)gm_waves_at(&design->waves, design->results[0], row);
    for (uint32_t output = 0; output < outputs; output++) {
        const gm_field *field = &design->outputs[output];
        double code = (double)gm_waves_at(&design->waves, design->results[output], row);
        values[output] = code * field->scale + field->offset;
    }
    if (study->ending == GM_END_IN_VALUES && study->graph.head != GM_HEAD_NONE)
        gm_finish_on_host(study->graph.head, &study->graph.output, outputs, values);
    int32_t label = 0;
    for (uint32_t output = 1; output < outputs; output++)
        label = values[output] > values[label] ? (int32_t)output : label;
    return outputs > 1 ? label : values[0] > 0.5;
}

// Whether the float model's label is beyond doubt, so that the circuit's can be called wrong.
static bool has_clear_label(const gm_study *study, size_t row) {
    if (study->ending == GM_END_IN_LABEL)
        return study->gaps[row] > (study->is_exact ? -1 : ROUNDING);
    // Probabilities that round to the same value say nothing, whatever the sums were.
    uint32_t outputs = gm_graph_outputs(&study->graph);
    const double *answers = study->answers + row * outputs, *best = &answers[study->labels[row]];
    for (const double *other = answers; outputs > 1 && other < answers + outputs; other++)
        if (other != best && *best - *other <= CLEAR_VALUES * study->tolerance)
            return false;
    return true;
}

// Returns the near misses: rows whose label an error NEAR_MISS times as large could change.
static size_t compare_rows(const gm_design *design, double *values, double *strains,
                           gm_verdict *verdict) {
    const gm_study *study = design->brief->study;
    uint32_t outputs = gm_graph_outputs(&study->graph);
    size_t near_misses = 0;
    for (size_t row = 0; row < study->rows; row++) {
        if (gm_waves_at(&design->waves, design->results[design->output_count], row)) {
            verdict->saturated_rows++;
            continue;
        }
        double gap_error = finish_sums(design, row, values), error = 0;
        int32_t label = read_results(design, row, values);
        if (study->is_classifier && has_clear_label(study, row)) {
            verdict->wrong_labels += label != study->labels[row];
            near_misses +=
                NEAR_MISS * gap_error > study->gaps[row] && (outputs > 1 || !study->is_kmeans);
        }
        for (uint32_t output = 0; output < outputs; output++) {
            double off = fabs(values[output] - study->answers[row * outputs + output]);
            error = GM_MAX(error, off / study->units[output]);
            values[output] = design->last_errors[row * outputs + output];
        }
        verdict->error = fmax(verdict->error, error);
        if (row >= study->fit_rows)
            verdict->held_back_error = fmax(verdict->held_back_error, error);
        if (study->is_exact)
            continue;
        gm_study_expose(study, row, values);
        strains[row] = error / study->tolerance;
        for (uint32_t output = 0; output < outputs; output++)
            strains[row] = GM_MAX(strains[row], fabs(values[output]));
    }
    return near_misses;
}

// The level that only rare rows would pass.
static double rare_level(const double *errors, size_t count) {
    gm_tail tail = gm_tail_of(errors, count, 1);
    return count ? tail.start + tail.scale * log(tail.share / RARE_ROW) : 0;
}

// The same where a few rows magnify errors far more than the rest, which takes many rows to see.
static double rare_level_by_power(const double *errors, size_t count) {
    gm_tail tail = gm_tail_of(errors, count, 1);
    return tail.start * fmin(pow(tail.share / RARE_ROW, tail.power), MOST_GROWTH);
}

// A count of rows as a strain. One that is allowed says nothing, and a small one is mostly chance.
static double count_strain(size_t count, double allowed) {
    return (double)count > allowed ? fmin((double)count / allowed, 1 + 0.1 * (double)count) : 0;
}

static gm_status judge(gm_design *design, gm_verdict *verdict) {
    const gm_study *study = design->brief->study;
    double *values = GM_TAKE(&design->stash, values, gm_graph_outputs(&study->graph));
    double *strains = GM_TAKE(&design->stash, strains, study->rows);
    uint64_t *read = GM_TAKE(&design->stash, read, design->net.count);
    if (!values || !strains || !read)
        return GM_OUT_OF_MEMORY();
    *verdict = (gm_verdict){0};
    size_t near_misses = compare_rows(design, values, strains, verdict);
    if (study->is_exact) {
        verdict->strain = verdict->error > ROUNDING || verdict->wrong_labels ? INFINITY : 0;
        return GM_OK;
    }
    // Wrong labels are too rare to count well. Of the near misses, 1 in 2 * NEAR_MISS would be one.
    double rows = (double)study->rows, wrong_labels = WRONG_LABELS * study->tolerance * rows;
    double all[] = {
        verdict->error / (WORST_ROW * study->tolerance),
        rare_level(strains, study->rows),
        rare_level_by_power(strains, study->rows),
        rare_level(strains + study->fit_rows, study->rows - study->fit_rows),
        (double)near_misses / fmax(LABEL_MARGIN * wrong_labels * 2 * NEAR_MISS, 3),
        count_strain(verdict->wrong_labels, wrong_labels),
        count_strain(verdict->saturated_rows, SATURATED_ROWS * rows),
    };
    for (size_t index = 0; index < GM_COUNT_OF(all); index++)
        verdict->strain = fmax(verdict->strain, all[index]);

    gm_circuit_size size = {0};
    gm_net_find_read_bits(&design->net, design->results, design->output_count + 1, read);
    for (size_t index = 0; index < design->net.count; index++)
        if (read[index])
            gm_size_count(&design->net, &design->net.nodes[index], &size);
    verdict->luts = size.luts;
    return GM_OK;
}

// ---- Searching ----------------------------------------------------------------------------------

static gm_status attempt(const gm_brief *brief, double noise, gm_design **design,
                         gm_verdict *verdict) {
    *design = gm_alloc(1, sizeof **design);
    if (!*design)
        return GM_OUT_OF_MEMORY();
    **design = (gm_design){.brief = brief, .noise = noise};
    GM_TRY(build(*design));
    GM_TRY(judge(*design, verdict));
    gm_waves_release(&(*design)->waves);
    (*design)->waves = (gm_waves){0};
    return GM_OK;
}

static int compare_falling(const void *left, const void *right) {
    const float *first = *(const float *const *)left, *second = *(const float *const *)right;
    return *first != *second ? (*first < *second) - (*first > *second)
                             : (first > second) - (first < second);
}

// A trial without multipliers shows which weights' digits cost most.
static gm_status place_multipliers(gm_brief *brief, size_t multipliers, double noise) {
    size_t count = brief->weight_starts[brief->study->graph.layer_count];
    gm_design *trial = NULL;
    gm_verdict verdict;
    const float **savings = NULL;
    gm_status status = attempt(brief, noise, &trial, &verdict);
    if (status == GM_OK && !(savings = gm_take(&trial->stash, count, sizeof(float *))))
        status = GM_OUT_OF_MEMORY();
    if (status == GM_OK) {
        for (size_t index = 0; index < count; index++)
            savings[index] = &trial->multiplier_savings[index];
        qsort(savings, count, sizeof(float *), compare_falling);
        for (size_t index = 0; index < GM_MIN(count, multipliers) && *savings[index] > 0; index++)
            brief->has_multiplier[savings[index] - trial->multiplier_savings] = true;
    }
    gm_design_free(trial);
    return status;
}

static gm_status refuse(const gm_study *study, const gm_verdict *nearest) {
    if (study->is_exact)
        return GM_FAIL(GM_ERROR_TOLERANCE, "the float model's own sums are rounded");
    return GM_FAIL(GM_ERROR_TOLERANCE,
                   "the nearest had an error of %.3g, with %zu wrong labels and %zu saturated rows "
                   "in %zu",
                   nearest->error, nearest->wrong_labels, nearest->saturated_rows, study->rows);
}

static gm_status search(const gm_brief *brief, double noise, gm_design **best,
                        gm_verdict *verdict) {
    verdict->strain = INFINITY;
    for (unsigned try = 1; try <= MAX_TRIES; try++) {
        gm_design *design = NULL;
        gm_verdict found;
        gm_status status = attempt(brief, noise, &design, &found);
        if (status != GM_OK) {
            gm_design_free(design);
            return status == GM_ERROR_TOLERANCE && *best ? GM_OK : status;
        }
        bool is_good = found.strain <= 1;
        if (*best ? is_good && found.luts < verdict->luts : found.strain <= verdict->strain)
            *verdict = found;
        if (is_good && verdict->luts == found.luts) {
            gm_design *replaced = *best;
            *best = design;
            design = replaced;
            *verdict = found;
        }
        gm_design_free(design);
        if (brief->study->is_exact ||
            (*best && (try >= USUAL_TRIES || verdict->strain >= CLOSE_ENOUGH)))
            break;
        // The error goes as the root of the noise. Aim lower the longer nothing passes.
        double aim = *best ? 0.95 : 0.98 - 0.03 * try;
        noise *= fmin(fmax(pow(aim / found.strain, 2), 1.0 / 64), 64);
    }
    return *best ? GM_OK : refuse(brief->study, verdict);
}

gm_status gm_tune(gm_study *study, const gm_fabric *fabric, const gm_circuit_options *options,
                  gm_design **design, gm_verdict *verdict) {
    const gm_graph *graph = &study->graph;
    gm_brief *brief = GM_TAKE(&study->stash, brief, 1);
    size_t *starts = GM_TAKE(&study->stash, starts, graph->layer_count + 1);
    if (!brief || !starts)
        return GM_OUT_OF_MEMORY();
    for (uint32_t index = 0; index < graph->layer_count; index++)
        starts[index + 1] = starts[index] + (size_t)graph->layers[index].width *
                                                gm_fan_in(graph, &graph->layers[index]);
    *brief = (gm_brief){study, fabric, .depth = options->depth, .weight_starts = starts};
    if (!GM_TAKE(&study->stash, brief->has_multiplier, starts[graph->layer_count]))
        return GM_OUT_OF_MEMORY();
    gm_neuron_form *forms = NULL;
    if (!study->is_exact)
        GM_TRY(gm_find_neuron_forms(study, &forms));
    brief->forms = forms;

    double noise = FIRST_NOISE / (double)starts[graph->layer_count];
    if (options->multipliers)
        GM_TRY(place_multipliers(brief, options->multipliers, noise));
    return search(brief, noise, design, verdict);
}
