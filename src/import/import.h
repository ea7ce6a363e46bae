// SPDX-License-Identifier: Apache-2.0
// From users' models to the float graph. After a failure the caller still releases the graph.
#pragma once

#include "base/file.h"
#include "model/graph.h"

// Recognises the format by `content`, the bytes of `path`, which it may free and clear early.
// Messages name the path.
gm_status gm_import(const char *path, gm_bytes *content, gm_graph *graph);

// As above, but the caller puts the path before a message.
gm_status gm_import_onnx(const char *path, gm_bytes *content, gm_graph *graph);

gm_status gm_import_centroids(const gm_rows *centroids, gm_graph *graph);

// Copies one name a class, or keeps the old ones and fails.
gm_status gm_name_classes(gm_graph *graph, const char *const *names, size_t count);
