// SPDX-License-Identifier: Apache-2.0
// The quick first pass of both K-means kernels. For each row x it estimates every centroid's
//
//   score = bias + weights . ((x - origin) * scale)
//
// in float32 or in 16-bit integers. Where one estimate leads by more than the error can explain,
// that centroid is the label. Otherwise a judge settles the row exactly, among the few that come
// close. docs/kmeans.md derives the bounds.
#pragma once

#include "cpu/isa.h"
#include "gatemill.h"

typedef struct gm_screen gm_screen;

// Below, `size` is the Euclidean length of (x - origin) * scale, plus least_size. Weights must be
// shorter than 2^41, so that no score overflows before the size's square does.
typedef struct gm_screen_plan {
    uint32_t columns, centroids;
    bool blind; // float32 cannot hold these numbers: the judge gets every centroid for every row
    const double *origin, *scale;

    // Writes one centroid's weights and returns its bias: -infinity where it can never be a label.
    double (*describe)(const void *context, uint32_t centroid, double *weights);
    const void *context;
    bool by_distance; // each bias is -|weights|^2 / 2, so a row is safe from far centroids' errors

    double least_size;
    // The judge also wants all that are within lead[0] + lead[1] * size + lead[2] * size^2 of the
    // best.
    double lead[3];
    // 0, or a power of two that divides every bias and every product on the rows that the judge
    // calls on_grid; the scales are then powers of two. Such rows' ties go to the lowest index
    // unjudged.
    double grid;
} gm_screen_plan;

// The first member of a kernel's own struct, which knows the rows.
typedef struct gm_judge gm_judge;
struct gm_judge {
    // Returns the label. The candidates come in rising order.
    int32_t (*settle)(gm_judge *judge, size_t row, const uint32_t *candidates, size_t count);
    bool (*on_grid)(gm_judge *judge); // all of the batch's rows; NULL means always
};

// One call's work: at most gm_screen_shape.batch_rows rows.
typedef struct gm_batch {
    gm_rows rows;
    size_t rows_after; // that follow these in memory, and may be read
    gm_rows source;    // what the rows were made from; as much again after it is prefetched
    int32_t *labels;
} gm_batch;

typedef struct gm_screen_shape {
    size_t batch_rows;
    size_t block_rows;    // whole batches, worth a task of their own
    size_t scratch_bytes; // whole cache lines
} gm_screen_shape;

gm_status gm_screen_create(const gm_screen_plan *plan, gm_isa isa, gm_screen **screen,
                           gm_screen_shape *shape);
void gm_screen_free(gm_screen *screen);
void gm_screen_run(const gm_screen *screen, const gm_batch *batch, gm_judge *judge, void *scratch);
