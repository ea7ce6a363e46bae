// SPDX-License-Identifier: Apache-2.0
// Fixing a model's number formats.
#include "api/model.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/rows.h"
#include "base/status.h"
#include "quantise/quantise.h"

#include <string.h>

gm_status gm_model_accept_bits(const gm_model *model, unsigned bits) {
    if (bits != 0 && bits != 8 && bits != 16)
        return GM_FAIL(GM_ERROR_USAGE, "bits must be 8 or 16, not %u", bits);
    const gm_program *program = model->program;
    if (!bits || !program)
        return GM_OK;
    // The option sets the width of a network's weights, but of K-means' rows.
    unsigned own = model->graph.is_kmeans ? program->input.bits : program->bits;
    if (bits != GM_MIN(own, 16))
        return GM_FAIL(GM_ERROR_USAGE,
                       "the model was compiled for %u bits, not %u; leave the option out, or "
                       "compile the original model again",
                       own, bits);
    return GM_OK;
}

// Of the values, so that it does not depend on their type or on the file that they came in.
static gm_status hash_rows(const gm_rows *rows, uint64_t *hash) {
    double *values = gm_alloc(rows->columns, sizeof *values);
    if (!values)
        return GM_OUT_OF_MEMORY();
    *hash = 0;
    for (size_t row = 0; row < rows->count; row++) {
        gm_row_read(rows, row, values);
        uint64_t position = (uint64_t)row * rows->columns;
        for (size_t column = 0; column < rows->columns; column++) {
            uint64_t bits = 0;
            memcpy(&bits, &values[column], sizeof bits);
            bits += position + column;
            *hash += gm_random_next(&bits);
        }
    }
    free(values);
    return GM_OK;
}

static gm_status confirm(const gm_model *model, uint64_t hash, double tolerance) {
    double own = model->program->measured.tolerance;
    if (tolerance != 0 && tolerance != own)
        return GM_FAIL(GM_ERROR_USAGE,
                       "the model was compiled for a tolerance of %g, not %g; leave the option "
                       "out, or compile the original model again",
                       own, tolerance);
    if (hash != model->calibration_hash)
        return GM_FAIL(GM_ERROR_USAGE, "the model was compiled from other calibration rows; leave "
                                       "these out, or compile the original model again");
    return GM_OK;
}

gm_status gm_model_compile(gm_model *model, const gm_rows *calibration,
                           const gm_compile_options *options) {
    if (!model || !calibration)
        return GM_FAIL(GM_ERROR_USAGE, "gm_model_compile needs a model and calibration rows");
    gm_compile_options given = options ? *options : (gm_compile_options){0};
    if (!(given.tolerance >= 0 && given.tolerance < 1))
        return GM_FAIL(GM_ERROR_USAGE,
                       "the tolerance must lie between 0 and 1, not %g: %g is 0.5%%",
                       given.tolerance, GM_DEFAULT_TOLERANCE);
    GM_TRY(gm_model_accept_bits(model, given.bits));
    gm_rows rows;
    GM_TRY(gm_rows_accept(calibration, &rows));
    if (!rows.count)
        return GM_FAIL(GM_ERROR_INPUT, "there are no calibration rows; give some typical ones");
    if (rows.columns != model->graph.inputs)
        return GM_FAIL(GM_ERROR_INPUT,
                       "the calibration rows have %zu columns, but the model takes %u; select its "
                       "columns with --columns",
                       rows.columns, model->graph.inputs);
    uint64_t hash = 0;
    GM_TRY(hash_rows(&rows, &hash));
    if (model->program)
        return confirm(model, hash, given.tolerance);

    gm_quantise_options quantise = {
        .bits = given.bits, .tolerance = given.tolerance ? given.tolerance : GM_DEFAULT_TOLERANCE};
    gm_program *program = NULL;
    GM_TRY(gm_quantise(&model->graph, &rows, &quantise, &program));
    program->measured.tolerance = quantise.tolerance;
    model->program = program;
    model->calibration_hash = hash;
    return GM_OK;
}
