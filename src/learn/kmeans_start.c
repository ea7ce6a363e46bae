// SPDX-License-Identifier: Apache-2.0
// Chooses the rows that a run starts from. Random numbers are drawn and used in scikit-learn's
// order, so a seed gives its start unless rounding tips a draw.
#include "learn/kmeans.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/rows.h"
#include "base/status.h"
#include "learn/twister.h"

#include <float.h>
#include <math.h>
#include <string.h>

// Distances between these need no scaling for their squares to suit float32.
#define LEAST_PLAIN_SIZE 0x1p-20
#define SIZE_BITS 50

enum {
    UNIT = GM_CANDIDATE_UNIT,
    MOST_PIECE_ROWS = 256, // float32 adds up so many well, and a draw walks through them
    PIECE_VALUES = 8192,
};

static double weight_of(const gm_points *points, size_t row) {
    return points->weights ? points->weights[row] : 1;
}

// The first place whose running total is above the target, or else the last that added anything.
static size_t find_above(const double *totals, size_t count, double target) {
    size_t low = 0, high = count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (totals[middle] > target || totals[middle] == totals[count - 1])
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

// ---- Random rows --------------------------------------------------------------------------------

// Draws all that are missing, with the rows that were taken left out, until none repeats.
static gm_status draw_rows(const gm_points *points, size_t k, gm_twister *random, size_t *rows) {
    size_t count = points->rows.count;
    if (k == 1 && !points->weights) {
        *rows = (size_t)(gm_twister_uniform(random) * (double)count);
        return GM_OK;
    }
    double *totals = gm_alloc(count, sizeof *totals);
    bool *taken = gm_alloc(count, sizeof *taken);
    gm_status status = totals && taken ? GM_OK : GM_OUT_OF_MEMORY();
    for (size_t found = 0; status == GM_OK && found < k;) {
        double total = 0;
        for (size_t row = 0; row < count; row++)
            totals[row] = total += taken[row] ? 0 : weight_of(points, row);
        if (total == 0)
            status =
                GM_FAIL(GM_ERROR_INPUT,
                        "only %zu rows have a weight above 0; ask for no more clusters", found);
        for (size_t draws = k - found; total > 0 && draws; draws--) {
            size_t row = find_above(totals, count, gm_twister_uniform(random) * total);
            if (!taken[row])
                rows[found++] = row;
            taken[row] = true;
        }
    }
    free(taken);
    free(totals);
    return status;
}

// ---- Greedy k-means++ ---------------------------------------------------------------------------

// Each pass over the rows takes in the centroid that was chosen last, and tries the candidates for
// the next. The potential is the weighted sum of squared distances to the nearest centroid.
typedef struct seeding {
    const gm_points *points;
    gm_frame frame; // brings the rows within float32; its scale is NULL where they already are
    size_t piece_rows, pieces, task_pieces;
    bool goes_back;    // every other pass does, and so starts on rows that are still in the cache
    size_t room_bytes; // twice for each worker
    char *rooms;

    gm_trial trial;
    size_t slots;
    size_t *contenders; // the rows of the trial's candidates
    float *candidates, *weights;
    float *potentials; // [piece][slot]
    double *totals;    // running over the pieces, with the chosen centroid
} seeding;

static gm_rows as_floats(const seeding *state, size_t first, size_t count, unsigned worker) {
    const gm_points *points = state->points;
    char *room = state->rooms + 2 * state->room_bytes * worker, *spare = room + state->room_bytes;
    gm_rows raw = gm_rows_slice(&points->rows, first, count);
    gm_rows rows = points->loops->as_floating(&raw, room);
    if (state->frame.scale)
        return points->loops->centre(&rows, &state->frame, (float *)spare);
    if (rows.data == room || first + count + UNIT <= points->rows.count)
        return rows;
    // The last rows have nothing after them that may be read.
    size_t bytes = rows.columns * sizeof(float);
    for (size_t row = 0; row < count; row++)
        memcpy(room + row * bytes, gm_row_at(&rows, row), bytes);
    return (gm_rows){room, GM_FLOAT32, count, rows.columns, bytes};
}

static void try_piece(const seeding *state, size_t piece, unsigned worker) {
    size_t first = piece * state->piece_rows;
    size_t count = GM_MIN(state->piece_rows, state->points->rows.count - first);
    gm_rows floats = as_floats(state, first, count, worker);
    gm_trial trial = state->trial;
    trial.nearest += first;
    trial.weights = state->weights ? state->weights + first : NULL;
    state->points->loops->try_candidates(&floats, &trial, state->potentials + piece * state->slots);
}

static void try_pieces(void *context, size_t task, unsigned worker) {
    const seeding *state = context;
    size_t last_task = (state->pieces - 1) / state->task_pieces;
    size_t first = (state->goes_back ? last_task - task : task) * state->task_pieces;
    for (size_t piece = first; piece < GM_MIN(first + state->task_pieces, state->pieces); piece++)
        try_piece(state, piece, worker);
}

static void set_candidates(seeding *state, size_t count) {
    size_t columns = state->points->rows.columns, slots = gm_round_up(count, UNIT);
    state->trial.count = count;
    memset(state->candidates, 0, gm_round_up(columns, UNIT) * slots * sizeof(float));
    for (size_t index = 0; index < count; index++) {
        const float *values = as_floats(state, state->contenders[index], 1, 0).data;
        for (size_t column = 0; column < columns; column++)
            state->candidates[(column / UNIT * slots + index) * UNIT + column % UNIT] =
                values[column];
    }
}

// Returns the candidate with the least potential; the first is none, unless it is alone.
static size_t run_trial(seeding *state, size_t count) {
    set_candidates(state, count);
    state->goes_back = !state->goes_back;
    gm_pool_run(gm_divide_up(state->pieces, state->task_pieces), try_pieces, state);
    size_t best = 0;
    double least = INFINITY, total = 0;
    for (size_t index = 1; index < count; index++) {
        double potential = 0;
        for (size_t piece = 0; piece < state->pieces; piece++)
            potential += state->potentials[piece * state->slots + index];
        best = potential < least ? index : best;
        least = GM_MIN(potential, least);
    }
    for (size_t piece = 0; piece < state->pieces; piece++)
        state->totals[piece] = total += state->potentials[piece * state->slots + best];
    return state->contenders[best];
}

// In proportion to each row's part of the potential. The trial holds the last centroid alone.
static size_t draw_candidate(const seeding *state, double share) {
    double target = share * state->totals[state->pieces - 1];
    size_t piece = find_above(state->totals, state->pieces, target);
    size_t first = piece * state->piece_rows, chosen = state->contenders[0];
    size_t end = GM_MIN(first + state->piece_rows, state->points->rows.count);
    double total = piece ? state->totals[piece - 1] : 0;
    try_piece(state, piece, 0);
    for (size_t row = first; row < end && total <= target; row++) {
        double part =
            (double)state->trial.nearest[row] * (state->weights ? state->weights[row] : 1);
        chosen = part > 0 ? row : chosen;
        total += part;
    }
    return chosen;
}

static void choose_frame(seeding *state, double *scale) {
    const gm_points *points = state->points;
    double size = sqrt(points->centred_squares);
    bool plain = size == 0 || (size > LEAST_PLAIN_SIZE && size < ldexp(1, SIZE_BITS));
    if (plain && !points->is_mapped && gm_type_fits_float(points->rows.type))
        return;
    double gain = plain ? 1 : ldexp(1, SIZE_BITS - 1 - ilogb(size));
    for (size_t column = 0; column < points->rows.columns; column++)
        scale[column] = fmin(fabs(points->map.scale[column]) * gain, DBL_MAX);
    state->frame = (gm_frame){points->centred.origin, scale};
}

static void set_rows(const seeding *state) {
    const gm_points *points = state->points;
    double heaviest = 0;
    for (size_t row = 0; row < points->rows.count; row++)
        state->trial.nearest[row] = INFINITY;
    memset(state->trial.nearest + points->rows.count, 0, UNIT * sizeof(float));
    for (size_t row = 0; points->weights && row < points->rows.count; row++)
        heaviest = GM_MAX(heaviest, points->weights[row]);
    for (size_t row = 0; points->weights && row < points->rows.count; row++)
        state->weights[row] = (float)(points->weights[row] / heaviest);
}

static gm_status choose_greedily(seeding *state, size_t k, size_t trials,
                                 const gm_kmeans_options *options, size_t restart,
                                 gm_twister *random, size_t *rows) {
    set_rows(state);
    state->contenders[0] = rows[0];
    run_trial(state, 1);
    for (size_t chosen = 1; chosen < k; chosen++) {
        GM_TRY(gm_kmeans_tell(options, (gm_kmeans_progress){restart, .chosen = chosen}));
        set_candidates(state, 1);
        for (size_t index = 1; index <= trials; index++)
            state->contenders[index] = draw_candidate(state, gm_twister_uniform(random));
        rows[chosen] = state->contenders[0] = run_trial(state, trials + 1);
    }
    return GM_OK;
}

gm_status gm_points_start(const gm_points *points, size_t k, const gm_kmeans_options *options,
                          size_t restart, gm_twister *random, size_t *rows) {
    GM_TRY(draw_rows(points, options->method == GM_KMEANS_RANDOM ? k : 1, random, rows));
    if (options->method == GM_KMEANS_RANDOM || k == 1)
        return GM_OK;
    size_t count = points->rows.count, columns = points->rows.columns;
    size_t trials = options->trials ? options->trials : 2 + (size_t)log((double)k);
    seeding state = {points, .slots = gm_round_up(trials + 1, UNIT)};
    state.piece_rows = GM_MIN(gm_round_up(PIECE_VALUES / columns + 1, UNIT), MOST_PIECE_ROWS);
    state.pieces = gm_divide_up(count, state.piece_rows);
    state.task_pieces = gm_divide_up(state.pieces, gm_points_stretches(points, trials));
    state.room_bytes = gm_round_up(
        (state.piece_rows * columns + GM_FLOATS_OVERRUN) * sizeof(double), GM_CACHE_LINE);
    state.rooms = gm_alloc(2 * (size_t)gm_pool_size(), state.room_bytes);
    state.contenders = gm_alloc(state.slots, sizeof(size_t));
    state.trial.candidates = state.candidates =
        gm_alloc(state.slots, points->padded * sizeof(float));
    state.trial.nearest = reallocarray(NULL, count + UNIT, sizeof(float));
    state.weights = points->weights ? gm_alloc(count + UNIT, sizeof(float)) : NULL;
    state.potentials = gm_alloc(state.pieces, state.slots * sizeof(float));
    state.totals = gm_alloc(state.pieces + points->padded, sizeof(double));
    bool whole = state.rooms && state.contenders && state.candidates && state.trial.nearest &&
                 (state.weights || !points->weights) && state.potentials && state.totals;
    if (whole)
        choose_frame(&state, state.totals + state.pieces);
    gm_status status = whole ? choose_greedily(&state, k, trials, options, restart, random, rows)
                             : GM_OUT_OF_MEMORY();
    free(state.totals);
    free(state.potentials);
    free(state.weights);
    free(state.trial.nearest);
    free(state.candidates);
    free(state.contenders);
    free(state.rooms);
    return status;
}
