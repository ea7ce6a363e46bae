// SPDX-License-Identifier: Apache-2.0
// What stands behind the public gm_model.
#pragma once

#include "quantise/program.h"

struct gm_model {
    gm_graph graph;         // its input map has `scaling` folded in
    gm_feature_map scaling; // the user's own offset and scale
    char *columns;          // the user's selection, or NULL
    gm_program *program;    // NULL until compiled
};
