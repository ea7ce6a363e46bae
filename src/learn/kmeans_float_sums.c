// SPDX-License-Identifier: Apache-2.0
// Cluster sums in float64. Each stretch of rows keeps sums of its own from one iteration to the
// next, and only the rows whose cluster has changed are moved.
#include "learn/kmeans.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/status.h"

#include <math.h>
#include <string.h>

// A row that leaves a sum leaves its rounding errors behind. So the sums are made afresh where the
// rows' squares add up to this many of a usual row's, or a cluster has shrunk by this factor.
#define WILD_SQUARES 0x1p40
#define MOST_SHRINKAGE 256

enum {
    TALLY_BYTES = 16 << 20,
    ROWS_A_CLUSTER = 64, // in a stretch, so that adding up the stretches costs little
    STRETCHES_A_THREAD = 4,
};

struct gm_float_sums {
    const gm_points *points;
    size_t k, stretches;
    size_t tally_size; // doubles
    double *tallies;
    uint16_t *clusters;
    int32_t *labels;  // only where the stretches are too few to share the labelling
    double *heaviest; // that each cluster has been
    bool afresh;
};

void gm_float_sums_free(gm_points *points) {
    gm_float_sums *host = points->float_sums;
    if (!host)
        return;
    free(host->heaviest);
    free(host->labels);
    free(host->clusters);
    free(host->tallies);
    free(host);
    points->float_sums = NULL;
}

static gm_status create(gm_points *points, size_t k) {
    gm_float_sums_free(points);
    gm_float_sums *host = points->float_sums = gm_alloc(1, sizeof *host);
    if (!host)
        return GM_OUT_OF_MEMORY();
    size_t count = points->rows.count, worthwhile = gm_points_stretches(points, k);
    size_t size = k * points->padded + gm_round_up(2 * k, GM_PADDED_UNIT);
    size_t most = GM_MIN(count / ROWS_A_CLUSTER / k, TALLY_BYTES / sizeof(double) / size);
    size_t stretches = GM_MIN(worthwhile, (size_t)1 << ilogb((double)GM_MAX(most, 1)));
    bool labels_apart = stretches < GM_MIN(worthwhile, STRETCHES_A_THREAD * gm_pool_size());
    *host = (gm_float_sums){
        .points = points,
        .k = k,
        .stretches = stretches,
        .tally_size = size,
        .tallies = gm_alloc(stretches, size * sizeof(double)),
        .clusters = malloc(count * sizeof(uint16_t)),
        .labels = labels_apart ? gm_alloc(count, sizeof(int32_t)) : NULL,
        .heaviest = gm_alloc(k, sizeof(double)),
        .afresh = true,
    };
    if (host->tallies && host->clusters && host->heaviest && (host->labels || !labels_apart))
        return GM_OK;
    gm_float_sums_free(points);
    return GM_OUT_OF_MEMORY();
}

static gm_tally tally_of(const gm_float_sums *host, size_t stretch) {
    double *sums = host->tallies + stretch * host->tally_size;
    return (gm_tally){sums, sums + host->k * host->points->padded};
}

static void move_block(void *context, const gm_block *block) {
    const gm_float_sums *host = context;
    const gm_points *points = host->points;
    gm_moves moves = {block->labels, host->clusters + block->first, host->afresh,
                      points->weights ? points->weights + block->first : NULL,
                      points->centred.origin};
    gm_tally tally = tally_of(host, block->stretch);
    points->loops->move_rows(&block->rows, &moves, &tally);
}

static void add_stretches(const gm_float_sums *host, gm_kmeans_sums *sums) {
    size_t columns = host->points->rows.columns, padded = host->points->padded;
    memset(sums->sums, 0, host->k * columns * sizeof *sums->sums);
    memset(sums->weights, 0, host->k * sizeof *sums->weights);
    memset(sums->counts, 0, host->k * sizeof *sums->counts);
    for (size_t stretch = 0; stretch < host->stretches; stretch++) {
        gm_tally tally = tally_of(host, stretch);
        for (size_t cluster = 0; cluster < host->k; cluster++) {
            for (size_t column = 0; column < columns; column++)
                sums->sums[cluster * columns + column] += tally.sums[cluster * padded + column];
            sums->weights[cluster] += tally.weights[2 * cluster];
            sums->counts[cluster] += (uint64_t)tally.weights[2 * cluster + 1];
        }
    }
}

// Returns false where a cluster has shrunk too far.
static bool note_weights(gm_float_sums *host, const double *weights) {
    bool sound = true;
    for (size_t cluster = 0; cluster < host->k; cluster++) {
        double heaviest = host->afresh ? 0 : host->heaviest[cluster];
        host->heaviest[cluster] = fmax(heaviest, weights[cluster]);
        sound &= weights[cluster] * MOST_SHRINKAGE >= heaviest;
    }
    return sound;
}

gm_status gm_sum_in_floats(gm_points *points, const gm_graph *graph, int32_t *labels,
                           gm_kmeans_sums *sums) {
    if (!points->float_sums || points->float_sums->k != gm_graph_outputs(graph))
        GM_TRY(create(points, gm_graph_outputs(graph)));
    gm_float_sums *host = points->float_sums;
    if (!labels && host->labels) {
        labels = host->labels;
        GM_TRY(gm_points_pass(points, &(gm_pass){.graph = graph, .labels = labels}));
    }
    gm_pass pass = {host->stretches, labels ? NULL : graph, labels, move_block, host};
    for (;; host->afresh = true) {
        if (host->afresh)
            memset(host->tallies, 0, host->stretches * host->tally_size * sizeof(double));
        GM_TRY(gm_points_pass(points, &pass));
        add_stretches(host, sums);
        if (note_weights(host, sums->weights))
            break;
    }
    host->afresh = points->centred_squares > WILD_SQUARES * points->usual_square;
    return GM_OK;
}
