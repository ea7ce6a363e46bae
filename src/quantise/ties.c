// SPDX-License-Identifier: Apache-2.0
#include "quantise/ties.h"

#include "base/memory.h"

#include <float.h>
#include <math.h>

// An unseen row's gap is taken to be off by no more than the larger of these, in multiples of the
// largest error seen and of the root mean square.
static const double SAFE_LARGEST = 1.5, SAFE_ROOT_MEAN = 6;
// Rows beyond this multiple of the root mean square change their label far less than once in 1,000.
static const double LIKELY_ROOT_MEAN = 3;
// The share of rows that near ties should stay under, where the errors allow it.
static const double TIE_SHARE = 0.005;
// The largest error and the closest tie seldom meet in one row, so guarding starts a little late.
static const double GUARDED_EXPOSURE = 1.25;
static const double STEEPEST_PROBABILITY = 0.25;

enum {
    MAX_NARROWINGS = 40,
    MANY_ROWS = 100,
    TELLING_TIES = 12,
    MAX_WIDENING = 10,
    MAX_RIVALS = 3, // classes that are taken to be as close to the winner as the runner-up
};

// Exact ties are left out: no precision would spare them.
static double share_below(const gm_calibration *calibration, const gm_row_error *errors,
                          double gap) {
    size_t count = 0;
    for (size_t row = 0; row < calibration->sample.count; row++)
        count += errors[row].gap < gap && calibration->gaps[row] > 0;
    return (double)count / (double)calibration->sample.count;
}

// With large logits a small error moves a probability far, but only near a tie. Returns the gap
// beyond which the slope p(1 - p) times the error is within the tolerance.
static double guarding_gap(const gm_graph *graph, double error, double tolerance) {
    double slope = tolerance / fmin(error, 1);
    double losing = (1 - sqrt(1 - 4 * slope)) / 2;
    double rivals = fmin(gm_graph_classes(graph) - 1, MAX_RIVALS);
    return error + log(rivals * (1 - losing) / losing);
}

// Errors grow with a row's size, and so do gaps: rows with wide gaps say little about near ties.
static double mean_gap(const gm_calibration *calibration, const gm_row_error *errors) {
    double total = 0, rows = 0;
    for (const gm_row_error *row = errors; row < errors + calibration->sample.count; row++) {
        total += row->saturated ? 0 : row->gap;
        rows += !row->saturated;
    }
    return rows < MANY_ROWS ? INFINITY : total / rows;
}

gm_tie_gaps gm_choose_tie_gaps(const gm_calibration *calibration, const gm_row_error *errors,
                               uint32_t bits, double tolerance) {
    const gm_graph *graph = calibration->graph;
    double widest = 1.001 * mean_gap(calibration, errors);
    double largest = 0, squares = 0, rows = 0, exposure = 0;
    for (const gm_row_error *row = errors; row < errors + calibration->sample.count; row++) {
        if (row->saturated)
            continue;
        exposure = GM_MAX(exposure, row->exposure);
        if (row->gap > widest)
            continue;
        largest = GM_MAX(largest, row->gap_error);
        squares += row->gap_error * row->gap_error;
        rows++;
    }
    double root_mean = sqrt(squares / fmax(rows, 1));
    double safe = fmax(SAFE_LARGEST * largest, SAFE_ROOT_MEAN * root_mean);

    // At 8 bits the user has chosen speed, so few redone rows come before agreeing labels.
    double least = bits == 8 ? 0 : LIKELY_ROOT_MEAN * root_mean, gap = safe;
    // A small sample has too few ties to count, so count within a wider gap and scale down.
    double widening =
        fmin(fmax(TELLING_TIES / (TIE_SHARE * (double)calibration->sample.count), 1), MAX_WIDENING);
    for (int step = 0; step < MAX_NARROWINGS && gap > least; step++) {
        if (share_below(calibration, errors, widening * gap) <= widening * TIE_SHARE)
            break;
        gap = fmax(0.7 * gap, least);
    }
    gap = fmax(gap, DBL_MIN);

    gm_tie_gaps gaps = {gap, gap, SAFE_LARGEST * exposure};
    bool has_one_winner = graph->head == GM_HEAD_SOFTMAX || gm_graph_outputs(graph) == 1;
    if (bits == 8 || !gm_graph_gives_probabilities(graph) || !has_one_winner)
        return gaps;
    gaps.exposure = STEEPEST_PROBABILITY * fmin(safe, 1);
    if (gaps.exposure <= GUARDED_EXPOSURE * tolerance)
        return gaps;
    double guard = guarding_gap(graph, safe, tolerance);
    if (share_below(calibration, errors, guard) > GM_MOST_REDO_SHARE)
        return gaps;
    return (gm_tie_gaps){gap, guard, tolerance};
}
