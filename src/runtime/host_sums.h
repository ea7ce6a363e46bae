// SPDX-License-Identifier: Apache-2.0
// A K-means iteration that does not suit the engine's cluster sums: the engine ranks the rows as it
// does for any model, and the host adds them.
#pragma once

#include "runtime/cluster_sums.h"

// As gm_summer's `iterate`, with the sums and counts at 0.
gm_status gm_host_sums(gm_engine *engine, const gm_graph *graph, const gm_program *program,
                       const gm_rows *rows, double timeout, const gm_cluster_sums *result,
                       gm_report *report);
