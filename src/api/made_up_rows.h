// SPDX-License-Identifier: Apache-2.0
#pragma once

#include "quantise/program.h"

// Float32 rows that such a model might meet, always the same ones: inside the program's input range
// if there is a program, else around the centroids, else from 0 to 1 after the model's own scaling.
// The caller frees rows->data.
gm_status gm_make_up_rows(const gm_graph *graph, const gm_program *program, size_t count,
                          gm_rows *rows);
