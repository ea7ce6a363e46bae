// SPDX-License-Identifier: Apache-2.0
// What stands behind the public gm_model.
#pragma once

#include "import/import.h"
#include "quantise/program.h"

struct gm_model {
    gm_graph graph;         // its input map has `scaling` folded in
    gm_feature_map scaling; // the user's own offset and scale
    char *columns;          // the user's selection, or NULL
    gm_program *program;    // NULL until compiled

    gm_feature_map unscaled_input; // the graph's map as it was imported, once `scaling` is set
    uint64_t calibration_hash;     // of the rows that it was compiled from
    gm_import_facts facts;
};

// Refuses a `bits` option that is not 0, 8 or 16, or that contradicts a compiled model.
gm_status gm_model_accept_bits(const gm_model *model, unsigned bits);
