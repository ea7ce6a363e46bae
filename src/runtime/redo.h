// SPDX-License-Identifier: Apache-2.0
// Computes flagged rows again in floating point. A row's answer owes nothing to which others were
// flagged, or on what device. For a large network, rows wait to share one pass over its weights.
#pragma once

#include "model/graph.h"

typedef struct gm_redo gm_redo;

// With `tries_float32`, only the rows that float32 cannot vouch for go to float64.
gm_status gm_redo_create(const gm_graph *graph, bool tries_float32, gm_redo **redo);
void gm_redo_free(gm_redo *redo);

// Both must last until gm_redo_finish.
void gm_redo_begin(gm_redo *redo, const gm_rows *rows, const gm_outputs *outputs);
// `worker` is the pool's number for the calling thread.
void gm_redo_add(gm_redo *redo, unsigned worker, size_t row);
void gm_redo_finish(gm_redo *redo);
