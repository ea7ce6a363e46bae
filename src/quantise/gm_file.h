// SPDX-License-Identifier: Apache-2.0
// The .gm file, as docs/gm-format.md lays it out.
#pragma once

#include "base/file.h"
#include "quantise/program.h"

// Where the parts of a compiled model are, or go.
typedef struct gm_file_content {
    gm_graph *graph;
    gm_feature_map *scaling;
    char **columns;
    gm_program **program;
    uint64_t *calibration_hash;
} gm_file_content;

// Whether the file begins as a .gm file does, or as what is left of one. The path may be NULL.
bool gm_file_is_compiled(const char *path, const gm_bytes *bytes);

// The parts start as zero, and the caller releases them even after a failure.
gm_status gm_file_decode(const gm_bytes *bytes, const gm_file_content *content);

// Its context is a gm_file_content, which it leaves unchanged.
gm_file_writer gm_file_encode;
