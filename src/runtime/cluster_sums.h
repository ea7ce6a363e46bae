// SPDX-License-Identifier: Apache-2.0
// One iteration of K-means fitting in integers, on this processor or on the engine. The rows are
// encoded once. Each iteration then ranks them with a new program of the same input format, and
// adds the codes of every unflagged row to its winner's sums.
#pragma once

#include "quantise/program.h"

typedef struct gm_engine gm_engine;

// The caller's arrays, which an iteration overwrites.
typedef struct gm_cluster_sums {
    int64_t *sums;    // [cluster][gm_input_width]: every column of tensor 0, both halves included
    uint64_t *counts; // [cluster]
    uint8_t *flags;   // a bit a row, from the lowest: the row is in no sum, and must be redone
} gm_cluster_sums;

typedef struct gm_summer gm_summer;

// The first member of each implementation's own struct.
struct gm_summer {
    // The program may read the high halves alone. A device with a clock of its own adds its time,
    // cycles and bytes to the report's.
    gm_status (*iterate)(gm_summer *summer, const gm_graph *graph, const gm_program *program,
                         const gm_cluster_sums *result, gm_report *report);
    void (*free)(gm_summer *summer);
};

// The format is copied, and the rows must outlive the summer. Both give the same bits.
gm_status gm_processor_summer_create(const gm_input_format *format, const gm_rows *rows,
                                     gm_summer **summer);
gm_status gm_engine_summer_create(gm_engine *engine, const gm_input_format *format,
                                  const gm_rows *rows, double timeout, gm_summer **summer);
