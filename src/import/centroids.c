// SPDX-License-Identifier: Apache-2.0
// A table of centroids as a K-means graph.
#include "import/import.h"

#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"

#include <string.h>

gm_status gm_import_centroids(const gm_rows *centroids, gm_graph *graph) {
    gm_rows rows;
    GM_TRY(gm_rows_accept(centroids, &rows));
    if (rows.count < 1 || rows.count > GM_MAX_CENTROIDS)
        return GM_FAIL(GM_ERROR_INPUT,
                       "%zu centroids are outside the limits of 1 to %u; give one centroid a row, "
                       "and the model before the data",
                       rows.count, GM_MAX_CENTROIDS);
    if (rows.columns < 1 || rows.columns > GM_MAX_WIDTH)
        return GM_FAIL(GM_ERROR_INPUT, "%zu columns are outside the limits of 1 to %u",
                       rows.columns, GM_MAX_WIDTH);

    *graph = (gm_graph){.is_kmeans = true,
                        .ends_in_label = true,
                        .value_type = rows.type == GM_FLOAT32 ? GM_FLOAT32 : GM_FLOAT64,
                        .inputs = (uint32_t)rows.columns,
                        .layers = gm_alloc(1, sizeof(gm_layer))};
    if (!graph->layers)
        return GM_OUT_OF_MEMORY();
    graph->layer_count = 1;
    double *weights = gm_alloc(rows.count, rows.columns * sizeof(double));
    gm_layer *layer = graph->layers;
    *layer = (gm_layer){.name = strdup("centroids"),
                        .width = (uint32_t)rows.count,
                        .term_count = 1,
                        .terms = {{.kind = GM_TERM_DENSE, .weights = weights}},
                        .bias = gm_alloc(rows.count, sizeof(double))};
    if (!weights || !layer->name || !layer->bias)
        return GM_OUT_OF_MEMORY();
    for (size_t row = 0; row < rows.count; row++) {
        GM_TRY(gm_row_require_finite(&rows, row));
        gm_row_read(&rows, row, weights + row * rows.columns);
    }
    GM_TRY(gm_feature_map_create(graph->inputs, &graph->input));
    return gm_feature_map_create(layer->width, &graph->output);
}
