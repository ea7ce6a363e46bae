// SPDX-License-Identifier: Apache-2.0
// Quantises a network: drafts programs with less and less headroom, until one is well inside the
// tolerance on the calibration sample.
#include "quantise/quantise.h"

#include "base/memory.h"
#include "base/status.h"
#include "model/evaluate.h"
#include "quantise/draft.h"
#include "quantise/reference.h"
#include "quantise/ties.h"

#include <math.h>

enum {
    // Inside a timed call the sample is one row in so many, within these bounds.
    CALL_SHARE = 32,
    MIN_CALL_ROWS = 256,
    MAX_CALL_ROWS = 2048,
    MIN_FULL_ROWS = 512,
    FEW_ROWS = 16,
    INDEPENDENT_FEATURES = 64, // more than these tend to reach their extremes in the same rows
    SHIFT_PLAN = 1,            // pays only where later rows may be unlike the sample
    OUTLIER_ROUNDS = 3,        // the wildest rows hide the merely wild
};

// Multiplications in one pass over a full sample, and what keeping track of a feature is worth.
static const double FULL_SAMPLE_WORK = 2e10, FEATURE_WORK = 32;
// The shares of the sample that may count as outliers, once no plan can cover them. The last is for
// codes such as -9999 that stand for missing values.
static const double OUTLIER_SHARES[] = {0.002, 0.015, 0.15};
// Rows that were not measured must keep the tolerance too, so a sample's deviation must be within
// it by this factor, or by more with each layer of a deep network, whose errors have longer tails.
static const double LEAST_SPARE_FACTOR = 1.5, SPARE_FACTOR_A_LAYER = 0.2, MOST_SPARE_FACTOR = 6;
// A draft is good enough that keeps the sample's redone rows under this.
static const double CONTENT_REDO_SHARE = GM_ORDINARY_REDO_SHARE / 2;
// Only beyond this strain is it worth giving up rows as outliers.
static const double DIRE_STRAIN = 2;
// A draft with less headroom must be this much better to replace an earlier one.
static const double WORTH_LESS_HEADROOM = 0.8;
static const double WORST_ROW_LUCK = 1.5;

static const gm_plan PLANS_16_BIT[] = {
    {.input = {4, 0.5, false}, .hidden = {4, 0.5, false}, .table_slack = 8},
    {.input = {3, 0.5, false}, .hidden = {3, 0.5, false}, .table_slack = 1},
    {.input = {2.5, 0.5, false}, .hidden = {2, 0.75, false}, .table_slack = 1},
    {.input = {2, 0.5, false}, .hidden = {1.45, 0.5, false}, .table_slack = 1},
    {.input = {1.25, 0.25, false},
     .hidden = {1.25, 0.25, false},
     .table_slack = 1,
     .own_steps = true},
};

typedef struct candidate {
    gm_program *program;
    bool acceptable;
    double risk;       // at 1, the deviation to be feared on unseen rows reaches the tolerance
    double saturation; // the share of unseen rows that is expected to saturate
    double redone;     // the same, with the sample's redone rows
    // Up to 1, neither the risk nor the redone rows are a worry. For a draft that is not acceptable
    // it is the measured deviation, over what was allowed.
    double strain;
} candidate;

typedef struct search {
    const gm_quantise_options *options;
    gm_calibration calibration;
    double *level_reaches;
    gm_row_error *errors;
    uint8_t *outliers; // a mark for each sample row
    candidate best;
} search;

// ---- One draft ----------------------------------------------------------------------------------

static bool has_seen_all(const search *state) {
    return state->options->for_one_call && state->calibration.is_whole;
}

// Codes are scarce, so headroom shrinks as the sample grows and its extremes settle.
static gm_plan plan_8_bit(const search *state) {
    double factor = fmin(1 + 16 / sqrt((double)state->calibration.spread_rows), 4);
    return (gm_plan){
        .input = {factor, 0.75, true}, .hidden = {factor, 0.5, true}, .table_slack = 1.5};
}

// Headroom is for rows that have not been seen.
static gm_plan trim_plan(const search *state, gm_plan plan) {
    bool inputs_known = state->calibration.spread_rows == state->calibration.sample.count;
    if (state->options->for_one_call && inputs_known)
        plan.input = (gm_headroom){1, 0.125, false};
    if (has_seen_all(state))
        plan.hidden = (gm_headroom){state->options->bits == 8 ? 1.03 : 1.125, 0.125, false};
    return plan;
}

static gm_status build_program(gm_draft *draft) {
    const gm_graph *graph = draft->calibration->graph;
    size_t features = gm_feature_count(draft->calibration);
    gm_program *program = draft->program = gm_alloc(1, sizeof *program);
    if (!program)
        return GM_OUT_OF_MEMORY();
    program->bits = draft->asked_bits == 8 ? 8 : 16;
    program->layer_count = graph->layer_count;
    program->layers = gm_alloc(graph->layer_count, sizeof *program->layers);
    double *coding = gm_alloc(features, 4 * sizeof *coding);
    gm_status status = program->layers && coding ? GM_OK : GM_OUT_OF_MEMORY();
    if (status == GM_OK) {
        draft->coding =
            (gm_coding){coding, coding + features, coding + 2 * features, coding + 3 * features};
        status = gm_draft_input(draft);
    }
    for (uint32_t index = 0; status == GM_OK && index < graph->layer_count; index++)
        status = gm_draft_layer(draft, index);
    free(coding);
    return status;
}

static gm_status set_margins(const gm_draft *draft, double gap) {
    gm_program *program = draft->program;
    const gm_int_layer *last = gm_last_int_layer(program);
    // The gap was measured on scores, which lack the sums' low bits.
    double margin = ceil(gap / draft->ranking_step) + ldexp(1, last->shift[0]);
    if (margin >= gm_margin_limit(program))
        return GM_OK;
    program->margins = gm_alloc(last->width, sizeof *program->margins);
    if (!program->margins)
        return GM_OUT_OF_MEMORY();
    for (uint32_t output = 0; output < last->width; output++)
        program->margins[output] = (uint32_t)margin;
    return GM_OK;
}

// Fills in what was measured, and returns the share of rows that more precision might have spared.
static double summarise(const search *state, gm_program *program) {
    const gm_calibration *calibration = &state->calibration;
    bool ties_flagged = gm_checks_tie_gap(calibration->graph, &(gm_outputs){0});
    bool ties_matter = ties_flagged || gm_graph_ranks_by_sums(calibration->graph);
    double rows = (double)calibration->sample.count;
    double deviation = 0, flagged_deviation = 0, redone = 0, avoidable = 0, wrong_labels = 0;
    for (size_t row = 0; row < calibration->sample.count; row++) {
        const gm_row_error *error = &state->errors[row];
        bool near_tie = error->gap < program->tie_gap;
        bool flagged = error->saturated || (near_tie && ties_flagged);
        redone += flagged;
        avoidable += error->saturated || (near_tie && ties_matter && calibration->gaps[row] > 0);
        wrong_labels += error->label_differs && !near_tie && !error->saturated;
        double *largest = flagged ? &flagged_deviation : &deviation;
        *largest = GM_MAX(*largest, error->deviation);
    }
    // Handing most of the work to the host is no way to meet the tolerance.
    if (redone > GM_MOST_REDO_SHARE * rows + 1)
        deviation = fmax(deviation, flagged_deviation);
    program->measured = (gm_calibration_result){
        .tolerance = state->options->tolerance,
        .deviation = deviation,
        .label_agreement = 1 - wrong_labels / rows,
        .redone_share = redone / rows,
    };
    return avoidable / rows;
}

// How many times the sample's largest deviation an unseen row's may be. A few rows of a deep
// network magnify errors far more than most; a probability moves only if such a row is also near a
// tie.
static double unseen_factor(const search *state) {
    if (has_seen_all(state))
        return 1.25;
    double factor = gm_graph_gives_probabilities(state->calibration.graph) ? 3 : 6;
    return factor + 16 / (double)state->calibration.sample.count;
}

static double spare_factor(const search *state) {
    double by_depth = SPARE_FACTOR_A_LAYER * state->calibration.graph->layer_count;
    return has_seen_all(state) ? 1 : fmin(fmax(by_depth, LEAST_SPARE_FACTOR), MOST_SPARE_FACTOR);
}

// The share of unseen rows that will saturate for want of full headroom. Each feature's extreme is
// passed by one row in a sample's worth, and the tail beyond falls off steeply.
static double unseen_saturation(const search *state, const gm_plan *plan) {
    if (has_seen_all(state))
        return 0;
    double features = fmin((double)gm_feature_count(&state->calibration), INDEPENDENT_FEATURES);
    double tail = pow(plan->hidden.factor, -4) - pow(PLANS_16_BIT->hidden.factor, -4);
    return features * tail / (double)state->calibration.spread_rows;
}

static bool is_better(const candidate *fresh, const candidate *best) {
    if (!best->program || fresh->acceptable != best->acceptable)
        return !best->program || fresh->acceptable;
    // Less headroom is more precise, even where the sample's one worst row happens not to show it.
    if (fresh->acceptable && best->risk > 1 && fresh->risk < WORST_ROW_LUCK * best->risk &&
        fresh->redone <= GM_ORDINARY_REDO_SHARE)
        return true;
    return fresh->strain <= 1 || fresh->strain < WORTH_LESS_HEADROOM * best->strain;
}

static gm_status judge(const search *state, const gm_draft *draft, candidate *fresh) {
    gm_program *program = draft->program;
    double tolerance = state->options->tolerance;
    GM_TRY(gm_measure_rows(&state->calibration, program, state->errors));
    gm_tie_gaps gaps =
        gm_choose_tie_gaps(&state->calibration, state->errors, program->bits, tolerance);
    program->tie_gap = gaps.values;
    double redone = summarise(state, program), deviation = program->measured.deviation;
    double feared = fmax(unseen_factor(state) * deviation, has_seen_all(state) ? 0 : gaps.exposure);
    double allowed = tolerance / spare_factor(state);
    fresh->acceptable = program->bits == 8 || deviation <= allowed;
    fresh->risk = feared / tolerance;
    fresh->saturation = unseen_saturation(state, draft->plan);
    fresh->redone = redone + fresh->saturation;
    // A wrong value is far worse than a redone row, so the risk weighs steeply.
    double worry = fmax(pow(fresh->risk, 4), fresh->redone / CONTENT_REDO_SHARE);
    fresh->strain = fresh->acceptable ? worry : deviation / allowed;
    return draft->ranking_step > 0 ? set_margins(draft, gaps.labels) : GM_OK;
}

static gm_status try_plan(search *state, gm_plan plan) {
    plan = trim_plan(state, plan);
    gm_draft draft = {
        .calibration = &state->calibration,
        .level_reaches = state->level_reaches,
        .plan = &plan,
        .asked_bits = state->options->bits,
        .for_one_call = state->options->for_one_call,
    };
    gm_status status = build_program(&draft);
    candidate fresh = {.program = draft.program};
    if (status == GM_OK)
        status = judge(state, &draft, &fresh);
    if (status == GM_OK && is_better(&fresh, &state->best)) {
        gm_program_free(state->best.program);
        state->best = fresh;
    } else {
        gm_program_free(fresh.program);
    }
    return status;
}

// ---- The search ---------------------------------------------------------------------------------

static bool is_content(const search *state) {
    return state->best.program && (state->best.strain <= 1 || state->options->bits == 8);
}

static gm_status try_plans(search *state) {
    if (state->options->bits == 8)
        return try_plan(state, plan_8_bit(state));
    for (size_t index = 0; index < GM_COUNT_OF(PLANS_16_BIT) && !is_content(state); index++)
        if (index != SHIFT_PLAN || !state->options->for_one_call)
            GM_TRY(try_plan(state, PLANS_16_BIT[index]));
    return GM_OK;
}

static gm_status mark_outliers(search *state, double share, bool *wild) {
    return gm_mark_outlying_rows(&state->calibration, state->level_reaches, share, state->outliers,
                                 wild);
}

static bool is_dire(const search *state) {
    return state->options->bits != 8 &&
           (state->best.strain > DIRE_STRAIN || !state->best.acceptable);
}

static void release_search(search *state) {
    gm_program_free(state->best.program);
    gm_calibration_release(&state->calibration);
    free(state->level_reaches);
    free(state->errors);
    free(state->outliers);
    *state = (search){.options = state->options};
}

static gm_status search_on_sample(search *state, const gm_graph *graph, const gm_rows *rows,
                                  const gm_column_scan *columns, size_t sample_rows) {
    release_search(state);
    GM_TRY(gm_calibrate(graph, rows, columns, sample_rows, &state->calibration));
    state->level_reaches = gm_alloc(gm_feature_count(&state->calibration), sizeof(double));
    state->errors = gm_alloc(state->calibration.sample.count, sizeof *state->errors);
    state->outliers = gm_alloc(state->calibration.sample.count, 1);
    if (!state->level_reaches || !state->errors || !state->outliers)
        return GM_OUT_OF_MEMORY();
    GM_TRY(gm_find_level_reaches(&state->calibration, state->level_reaches));
    return try_plans(state);
}

// A few wild rows can stretch the ranges until the others have no precision left. Without them the
// ranges are narrow again, and they are redone like any row that saturates.
static gm_status search_without_outliers(search *state) {
    for (size_t index = 0; index < GM_COUNT_OF(OUTLIER_SHARES) && is_dire(state); index++) {
        if (OUTLIER_SHARES[index] > GM_ORDINARY_REDO_SHARE && state->best.acceptable)
            break;
        int rounds = 0;
        for (; rounds < OUTLIER_ROUNDS; rounds++) {
            bool wild = false;
            GM_TRY(mark_outliers(state, OUTLIER_SHARES[index], &wild));
            if (!wild)
                break;
            GM_TRY(gm_calibration_narrow(&state->calibration, state->outliers));
            GM_TRY(gm_find_level_reaches(&state->calibration, state->level_reaches));
        }
        if (rounds)
            GM_TRY(try_plans(state));
    }
    return GM_OK;
}

static gm_status fill_layer_deviations(search *state) {
    gm_program *program = state->best.program;
    program->layers[program->layer_count - 1].deviation = program->measured.deviation;
    return gm_measure_layers(&state->calibration, program);
}

// Blames the layer that multiplies the deviation most.
static gm_status fail_on_tolerance(search *state) {
    const gm_program *program = state->best.program;
    GM_TRY(fill_layer_deviations(state));
    uint32_t culprit = 0;
    double before = 0x1p-16, steepest = 0;
    for (uint32_t index = 0; index < program->layer_count; index++) {
        double deviation = program->layers[index].deviation;
        if (deviation / before > steepest) {
            steepest = deviation / before;
            culprit = index;
        }
        before = fmax(before, deviation);
    }
    return GM_FAIL(GM_ERROR_TOLERANCE,
                   "no 16-bit format keeps the outputs within the tolerance of %g: the best is off "
                   "by %.2g%s, and layer '%s' adds the most; compile with a larger --tolerance, "
                   "calibrate on rows like those that the model was trained on, or use -d cpu",
                   state->options->tolerance, program->measured.deviation,
                   program->measured.deviation > state->options->tolerance
                       ? ""
                       : ", which leaves too little room for other rows",
                   state->calibration.graph->layers[culprit].name);
}

// An output may hardly differ over a handful of rows, which leaves it almost no tolerance. Redoing
// them costs less than the search did, so the first column gets codes that no value meets exactly.
static void flag_every_row(gm_program *program) {
    program->input.lossless = true;
    program->input.in_float32 = false;
    if (program->input.gain[0] == 0)
        program->input.gain[0] = 1;
    program->input.offset[0] += 0.001 / program->input.gain[0];
    program->measured.deviation = 0;
    program->measured.label_agreement = program->measured.redone_share = 1;
}

// A small sample is trusted only where it shows a wide margin, and cannot tell how rare wild rows
// are.
static gm_status search_on_small_sample(search *state, const gm_graph *graph, const gm_rows *rows,
                                        const gm_column_scan *columns, bool *needs_more) {
    size_t count = GM_MIN(GM_MAX(rows->count / CALL_SHARE, MIN_CALL_ROWS), MAX_CALL_ROWS);
    GM_TRY(search_on_sample(state, graph, rows, columns, count));
    bool is_final = state->options->bits == 8 || state->calibration.is_whole;
    bool doubtful = state->best.risk > 1 || state->best.saturation > CONTENT_REDO_SHARE;
    *needs_more = doubtful && !is_final;
    if (is_final || *needs_more || !is_dire(state))
        return GM_OK;
    return mark_outliers(state, GM_MOST_REDO_SHARE, needs_more);
}

static double row_work(const gm_graph *graph) {
    return (double)gm_graph_weights(graph) + FEATURE_WORK * (double)gm_graph_tensor_values(graph);
}

static gm_status run_search(search *state, const gm_graph *graph, const gm_rows *rows,
                            gm_column_scan *columns) {
    bool for_one_call = state->options->for_one_call;
    GM_TRY(gm_scan_columns(rows, columns));
    bool needs_more = true;
    if (for_one_call)
        GM_TRY(search_on_small_sample(state, graph, rows, columns, &needs_more));
    if (needs_more) {
        double count = fmax(FULL_SAMPLE_WORK / row_work(graph), MIN_FULL_ROWS);
        GM_TRY(search_on_sample(state, graph, rows, columns,
                                (size_t)fmin(count, (double)rows->count)));
    }
    if (rows->count > FEW_ROWS)
        GM_TRY(search_without_outliers(state));
    state->best.program->measured.rows = rows->count;
    if (state->best.acceptable)
        return for_one_call ? GM_OK : fill_layer_deviations(state);
    if (!for_one_call || rows->count > FEW_ROWS)
        return fail_on_tolerance(state);
    flag_every_row(state->best.program);
    return GM_OK;
}

gm_status gm_quantise_network(const gm_graph *graph, const gm_rows *rows,
                              const gm_quantise_options *options, gm_program **program) {
    gm_column_scan *columns = gm_alloc(graph->inputs, sizeof *columns);
    if (!columns)
        return GM_OUT_OF_MEMORY();
    search state = {.options = options};
    gm_status status = run_search(&state, graph, rows, columns);
    if (status == GM_OK) {
        *program = state.best.program;
        state.best.program = NULL;
    }
    release_search(&state);
    free(columns);
    return status;
}
