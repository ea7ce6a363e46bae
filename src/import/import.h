// SPDX-License-Identifier: Apache-2.0
// From users' models to the float graph. After a failure the caller still releases the graph.
#pragma once

#include "base/file.h"
#include "model/graph.h"
#include "table/source.h"

#define GM_VARIABLE_BYTES 256

// What only the file tells, beside its graph.
typedef struct gm_import_facts {
    char variable[GM_VARIABLE_BYTES];
    uint32_t least_inputs;
} gm_import_facts;

typedef struct gm_model_file {
    const char *path;  // NULL for a model in memory
    gm_bytes *content; // followed by a zero byte; an importer may free and clear it early
    gm_model_options options;
    gm_import_facts *facts;
} gm_model_file;

// Recognises the format by the content. The caller puts the path before a message.
gm_status gm_import(const gm_model_file *file, gm_graph *graph);

gm_status gm_import_onnx(const char *path, gm_bytes *content, gm_graph *graph);
gm_status gm_import_matlab_code(const gm_model_file *file, gm_graph *graph);
// Leaves the graph without layers where the file holds no network.
gm_status gm_import_matlab_network(const gm_model_file *file, gm_source *source, gm_graph *graph);
// Leaves the names of the classes to the caller.
gm_status gm_import_arrays(const gm_network *network, gm_graph *graph);

gm_status gm_import_centroids(const gm_rows *centroids, gm_graph *graph);

// Copies one name a class, or keeps the old ones and fails.
gm_status gm_name_classes(gm_graph *graph, const char *const *names, size_t count);
