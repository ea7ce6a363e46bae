// SPDX-License-Identifier: Apache-2.0
#include "api/made_up_rows.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/status.h"
#include "quantise/centroids.h"

#include <math.h>

// From 0 to 1.
static double draw(uint64_t *random) {
    return 0x1p-53 * (double)(gm_random_next(random) >> 11);
}

// Calibration leaves headroom, so real rows use only the middle of the codes.
static double within_format(const gm_input_format *input, size_t column, uint64_t *random) {
    double code = round((draw(random) - 0.5) * ldexp(1, (int)input->bits - 3));
    return input->offset[column] + (input->gain[column] != 0 ? code / input->gain[column] : 0);
}

// Up to a third of the way from one centroid to another.
static double near_centroid(const gm_graph *graph, size_t row, size_t column, uint64_t *random) {
    size_t k = gm_graph_outputs(graph);
    double own = gm_centroid(graph, row % k)[column];
    double other = gm_centroid(graph, (size_t)(gm_random_next(random) % k))[column];
    return own + (other - own) * draw(random) / 3;
}

gm_status gm_make_up_rows(const gm_graph *graph, const gm_program *program, size_t count,
                          gm_rows *rows) {
    size_t columns = graph->inputs;
    float *values = gm_alloc(count, columns * sizeof *values);
    if (!values)
        return GM_OUT_OF_MEMORY();
    *rows = (gm_rows){values, GM_FLOAT32, count, columns, columns * sizeof *values};
    uint64_t random = 0;
    for (size_t row = 0; row < count; row++)
        for (size_t column = 0; column < columns; column++) {
            double mapped =
                graph->is_kmeans ? near_centroid(graph, row, column, &random) : draw(&random);
            double scale = graph->input.scale[column];
            *values++ =
                (float)(program ? within_format(&program->input, column, &random)
                                : graph->input.offset[column] + (scale != 0 ? mapped / scale : 0));
        }
    return GM_OK;
}
