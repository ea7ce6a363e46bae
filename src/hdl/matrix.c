// SPDX-License-Identifier: Apache-2.0
// The matrix is cut into tiles. Each is searched several ways, on all cores, and the cheapest wins.
#include "hdl/matrix.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/pool.h"
#include "hdl/sharing.h"
#include "hdl/stash.h"

#include <math.h>

enum {
    SPARE_LEVELS = 3,
    MAX_SPARE_LEVELS = 20,
    MAX_TRIES = 4,
    FEW_WEIGHTS = 64, // are searched once: waking a thread would take longer
    NO_PARENT = GM_TILE_SIZE,
};

// One way to compute a tile. A column with a parent is that column, shifted, plus a difference.
typedef struct tile_try {
    uint32_t first_input, first_column;
    gm_tile tile; // of the differences
    gm_share parents[GM_TILE_SIZE];
    uint8_t order[GM_TILE_SIZE]; // parents first
    uint8_t bits[GM_TILE_SIZE], depths[GM_TILE_SIZE];
    gm_recipe recipe;
    bool is_found, failed;
} tile_try;

typedef struct matrix_job {
    const gm_constant_matrix *matrix;
    const gm_fabric *fabric;
    size_t tries; // a tile
    tile_try *all;
} matrix_job;

static int64_t share_of(gm_share share, int64_t value) {
    return (share.negative ? -value : value) * ((int64_t)1 << share.shift);
}

static unsigned count_digits(const int64_t *column, const int64_t *parent, gm_share share,
                             uint32_t inputs) {
    unsigned digits = 0;
    for (uint32_t input = 0; input < inputs; input++)
        digits += gm_digit_count(column[input] - (parent ? share_of(share, parent[input]) : 0));
    return digits;
}

// Prim's spanning tree over the columns, by the digits of their differences, with at most
// `generations` below a column that stands alone. Returns the digits that it saves.
static unsigned factor(tile_try *try, int64_t *weights, unsigned generations) {
    uint32_t inputs = try->tile.inputs, columns = try->tile.columns;
    unsigned costs[GM_TILE_SIZE], ages[GM_TILE_SIZE] = {0}, saved = 0;
    bool placed[GM_TILE_SIZE] = {0};
    for (uint32_t column = 0; column < columns; column++)
        saved += costs[column] =
            count_digits(weights + column * inputs, NULL, (gm_share){0}, inputs);
    for (uint32_t step = 0; step < columns; step++) {
        uint32_t next = NO_PARENT;
        for (uint32_t column = 0; column < columns; column++)
            if (!placed[column] && (next == NO_PARENT || costs[column] < costs[next]))
                next = column;
        placed[next] = true;
        try->order[step] = next;
        saved -= costs[next];
        for (uint32_t column = 0; column < columns && ages[next] < generations; column++) {
            for (unsigned way = 0; way < 4 && !placed[column]; way++) {
                gm_share share = {next, way / 2, way % 2};
                unsigned cost = 1 + count_digits(weights + column * inputs, weights + next * inputs,
                                                 share, inputs);
                if (cost < costs[column]) {
                    costs[column] = cost;
                    try->parents[column] = share;
                    ages[column] = ages[next] + 1;
                }
            }
        }
    }
    for (uint32_t step = columns; step--;) {
        uint32_t column = try->order[step];
        gm_share parent = try->parents[column];
        if (parent.signal == NO_PARENT)
            continue;
        for (uint32_t input = 0; input < inputs; input++)
            weights[column * inputs + input] -=
                share_of(parent, weights[parent.signal * inputs + input]);
        // The parent is one half of the child's tree at most, and the difference the other.
        try->depths[parent.signal] = GM_MIN(try->depths[parent.signal], try->depths[column] - 1);
    }
    for (uint32_t column = 0; column < columns; column++)
        try->depths[column] -= try->parents[column].signal != NO_PARENT;
    return saved;
}

// The levels of two-input adders that a tile has beyond the least that `digits` need.
static unsigned spare_levels(const matrix_job *job, unsigned digits) {
    const gm_constant_matrix *matrix = job->matrix;
    if (!matrix->depth)
        return SPARE_LEVELS;
    size_t tiles = gm_divide_up(matrix->inputs, GM_TILE_SIZE);
    double least = ceil(log(GM_MAX(digits, 1) * (double)tiles) / log(job->fabric->adder_inputs));
    return (unsigned)fmin(fmax(matrix->depth - least, 0), MAX_SPARE_LEVELS);
}

static void search_tile(void *context, size_t task, unsigned worker) {
    (void)worker;
    const matrix_job *job = context;
    const gm_constant_matrix *matrix = job->matrix;
    tile_try *try = &job->all[task];
    size_t down = gm_divide_up(matrix->inputs, GM_TILE_SIZE), place = task / job->tries;
    size_t across = gm_divide_up(matrix->columns, GM_TILE_SIZE), way = task % job->tries;
    try->first_input = place % down * matrix->inputs / down;
    try->first_column = place / down * matrix->columns / across;
    uint32_t inputs = (place % down + 1) * matrix->inputs / down - try->first_input;
    uint32_t columns = (place / down + 1) * matrix->columns / across - try->first_column;
    int64_t *weights = gm_alloc((size_t)inputs * columns, sizeof *weights);
    try->failed = !weights;
    if (!weights)
        return;
    try->tile = (gm_tile){inputs,
                          columns,
                          weights,
                          try->bits,
                          matrix->cut,
                          !matrix->cut,
                          job->fabric->adder_inputs == 3,
                          try->depths};

    unsigned most = 0, total = 0;
    for (uint32_t input = 0; input < inputs; input++)
        try->bits[input] = matrix->wires[try->first_input + input].bits;
    for (uint32_t column = 0; column < columns; column++) {
        const int64_t *source = matrix->weights + (try->first_column + column) * matrix->stride;
        for (uint32_t input = 0; input < inputs; input++)
            weights[column * inputs + input] = source[try->first_input + input];
        unsigned digits = count_digits(weights + column * inputs, NULL, (gm_share){0}, inputs);
        most = GM_MAX(most, digits);
        total += digits;
        try->parents[column].signal = NO_PARENT;
        try->order[column] = column;
    }
    unsigned spare = spare_levels(job, most);
    for (uint32_t column = 0; column < columns; column++)
        try->depths[column] = gm_bit_length(GM_MAX(most, 1) - 1) + spare;
    // Odd tries and lone ones factor the tile. An odd one stops if that saves too little to be
    // worth a second search.
    bool factors = way % 2 || job->tries == 1;
    unsigned saved = factors ? factor(try, weights, spare) : 0;
    try->is_found = !way || !factors || saved * (matrix->cut ? 16 : 256) > total;
    if (try->is_found)
        try->failed = !gm_find_sharing(&try->tile, way / 2, &try->recipe);
    for (uint32_t column = 0; column < columns; column++)
        if (try->parents[column].signal != NO_PARENT)
            try->recipe.cost += matrix->cut ? GM_MAX(try->bits[0], 8) : 1;
    free(weights);
}

// ---- From a recipe to nodes ---------------------------------------------------------------------

typedef struct built_signal {
    gm_addend value;
    int floor;        // the lowest exponent that any user keeps
    unsigned uses;    // by pairs and columns
    bool is_absorbed; // its one user is a pair, whose adder takes its two halves
} built_signal;

static void use_signal(built_signal *signals, gm_share share, int floor) {
    built_signal *used = &signals[share.signal];
    used->floor = used->uses++ ? GM_MIN(used->floor, floor - share.shift) : floor - share.shift;
}

static gm_addend addend_of(const built_signal *signals, gm_share share) {
    return gm_addend_times(signals[share.signal].value, share.shift, share.negative);
}

static void build_pairs(gm_netlist *net, const tile_try *try, built_signal *signals) {
    const gm_recipe *recipe = &try->recipe;
    uint32_t inputs = try->tile.inputs;
    for (uint32_t index = 0; index < recipe->starts[try->tile.columns]; index++)
        use_signal(signals, recipe->shares[index], (int)try->tile.cut);
    for (size_t index = recipe->pair_count; index--;)
        for (unsigned half = 0; half < 2; half++)
            use_signal(signals, recipe->pairs[index].halves[half], signals[inputs + index].floor);
    for (size_t index = recipe->pair_count; try->tile.three_inputs && index--;) {
        for (unsigned half = 0; half < 2 && !signals[inputs + index].is_absorbed; half++) {
            uint32_t inner = recipe->pairs[index].halves[half].signal;
            if (inner >= inputs && signals[inner].uses == 1) {
                signals[inner].is_absorbed = true;
                break;
            }
        }
    }
    for (size_t index = 0; index < recipe->pair_count; index++) {
        built_signal *made = &signals[inputs + index];
        gm_addend addends[4];
        unsigned count = 0;
        for (unsigned half = 0; half < 2 && !made->is_absorbed; half++) {
            gm_share share = recipe->pairs[index].halves[half];
            if (!signals[share.signal].is_absorbed) {
                addends[count++] = addend_of(signals, share);
                continue;
            }
            const gm_share *inner = recipe->pairs[share.signal - inputs].halves;
            for (unsigned part = 0; part < 2; part++)
                addends[count++] =
                    gm_addend_times(addend_of(signals, inner[part]), share.shift, share.negative);
        }
        made->value = gm_addends_combine(net, addends, count, made->floor);
    }
}

static void build_columns(gm_netlist *net, const tile_try *try, const built_signal *signals,
                          gm_addends *sums) {
    const gm_recipe *recipe = &try->recipe;
    gm_addend totals[GM_TILE_SIZE] = {0};
    bool is_parent[GM_TILE_SIZE + 1] = {0};
    for (uint32_t column = 0; column < try->tile.columns; column++)
        is_parent[try->parents[column].signal] = true;
    for (uint32_t step = 0; step < try->tile.columns; step++) {
        uint32_t column = try->order[step];
        gm_addends own = {0}, *sum = is_parent[column] ? &own : &sums[column];
        for (uint32_t index = recipe->starts[column]; index < recipe->starts[column + 1]; index++)
            gm_addends_push(net, sum,
                            gm_addend_times(addend_of(signals, recipe->shares[index]),
                                            -(int)try->tile.cut, false));
        gm_share parent = try->parents[column];
        if (parent.signal != NO_PARENT)
            gm_addends_push(net, sum,
                            gm_addend_times(totals[parent.signal], parent.shift, parent.negative));
        if (!is_parent[column])
            continue;
        gm_addends_reduce(net, &own, 1, 0);
        if (own.count)
            totals[column] = own.items[0];
        totals[column].offset = own.offset;
        gm_addends_push(net, &sums[column], totals[column]);
        free(own.items);
    }
}

static void build_tile(gm_netlist *net, const gm_constant_matrix *matrix, const tile_try *try,
                       gm_addends *sums) {
    built_signal *signals = gm_alloc(try->tile.inputs + try->recipe.pair_count, sizeof *signals);
    if (!signals) {
        gm_net_fail_memory(net);
        return;
    }
    for (uint32_t input = 0; input < try->tile.inputs; input++)
        signals[input].value.wire = matrix->wires[try->first_input + input];
    build_pairs(net, try, signals);
    build_columns(net, try, signals, sums + try->first_column);
    free(signals);
}

void gm_net_multiply_matrix(gm_netlist *net, const gm_constant_matrix *matrix, gm_addends *sums,
                            double *seconds) {
    size_t tiles =
        gm_divide_up(matrix->inputs, GM_TILE_SIZE) * gm_divide_up(matrix->columns, GM_TILE_SIZE);
    matrix_job job = {matrix, net->fabric, .tries = matrix->cut || tiles > 1 ? 2 : MAX_TRIES};
    if (!matrix->cut && (size_t)matrix->inputs * matrix->columns <= FEW_WEIGHTS)
        job.tries = 1;
    job.all = gm_alloc(tiles * job.tries, sizeof *job.all);
    if (!job.all) {
        gm_net_fail_memory(net);
        return;
    }
    double start = gm_now();
    gm_pool_run(tiles * job.tries, search_tile, &job);
    *seconds += gm_now() - start;
    for (tile_try *tries = job.all; tries < job.all + tiles * job.tries; tries += job.tries) {
        const tile_try *best = tries;
        for (const tile_try *try = tries; try < tries + job.tries; try++) {
            if (try->failed)
                gm_net_fail_memory(net);
            if (try->is_found && try->recipe.cost < best->recipe.cost)
                best = try;
        }
        if (net->status == GM_OK)
            build_tile(net, matrix, best, sums);
        for (size_t way = 0; way < job.tries; way++)
            gm_recipe_release(&tries[way].recipe);
    }
    free(job.all);
}
