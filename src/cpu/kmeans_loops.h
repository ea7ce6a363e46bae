// SPDX-License-Identifier: Apache-2.0
// The inner loops of K-means fitting, for one instruction set. All but as_floating take rows of
// float32 or float64.
#pragma once

#include "cpu/isa.h"
#include "gatemill.h"

enum {
    GM_PADDED_UNIT = 8,     // padded arrays hold a multiple of this many doubles, and end in zeros
    GM_CANDIDATE_UNIT = 4,  // of candidates, of their columns, and of the rows that meet them
    GM_DISTANCE_UNIT = 16,  // of the centroids that a row is measured against
    GM_FLOATS_OVERRUN = 16, // past the end of centred rows, which are written and read
};

// A raw value stands for (value - origin) * scale. Both arrays are padded.
typedef struct gm_frame {
    double *origin, *scale;
} gm_frame;

// The sums of some rows, in raw units and around an origin.
typedef struct gm_tally {
    double *sums;    // [cluster][padded column]
    double *weights; // [cluster][2]: the weight, then the count
} gm_tally;

typedef struct gm_moves {
    const int32_t *labels;
    uint16_t *clusters;    // whose sums hold each row; set to the labels
    bool afresh;           // no sum holds any yet
    const double *weights; // or NULL
    const double *origin;  // padded
} gm_moves;

// Greedy k-means++ in float32. The first candidate is the centroid that was chosen last.
typedef struct gm_trial {
    const float *candidates; // [group of columns][candidate][column], with both units filled up
    size_t count;
    const float *weights; // NULL, or of each row, filled up to the unit
    float *nearest;       // each row's least squared distance so far, then zeros up to the unit
} gm_trial;

typedef struct gm_kmeans_loops {
    // The rows themselves, or a copy in a type that holds them as float64 does.
    gm_rows (*as_floating)(const gm_rows *rows, void *room);
    // Adds to each column's sum, and returns the sum of all squares.
    double (*add_moments)(const gm_rows *rows, const gm_frame *frame, double *sums);
    // In the order of the rows, and with the same bits on every instruction set.
    void (*move_rows)(const gm_rows *rows, const gm_moves *moves, const gm_tally *tally);
    // Of the rows to the centroids that their labels name. With no weights, each counts once.
    double (*inertia)(const gm_rows *rows, const gm_frame *frame, const int32_t *labels,
                      const double *centroids, const double *weights);
    // Takes centroids[column][k, filled up to the unit]. The room holds four padded rows.
    void (*distances)(const gm_rows *rows, const gm_frame *frame, const double *centroids, size_t k,
                      gm_type type, void *distances, double *room);

    gm_rows (*centre)(const gm_rows *rows, const gm_frame *frame, float *room);
    // Lowers `nearest` by the first candidate, and gives what the weighted sum of it would be with
    // each. It reads up to three values past each row.
    void (*try_candidates)(const gm_rows *floats, const gm_trial *trial, float *potentials);
} gm_kmeans_loops;

GM_ISA_DECLARE(const gm_kmeans_loops, gm_kmeans_loops)

static inline const gm_kmeans_loops *gm_kmeans_loops_for(gm_isa isa) {
    static const gm_kmeans_loops *const builds[] = {GM_ISA_ADDRESSES(gm_kmeans_loops)};
    return builds[isa];
}
