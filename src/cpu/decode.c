// SPDX-License-Identifier: Apache-2.0
#include "base/status.h"
#include "cpu/decoder.h"
#include "cpu/network.h"
#include "model/evaluate.h"
#include "quantise/reference.h"

#include <math.h>

#define BATCH_ROWS 32

gm_status gm_decoder_create(const gm_program *program, const gm_graph *graph, gm_isa isa,
                            gm_decoder **decoder) {
    static gm_batch_decoder *const builds[] = {GM_ISA_ADDRESSES(gm_decode_batch)};
    const gm_int_layer *layer = gm_last_int_layer(program);
    gm_decoder *made = gm_alloc(1, sizeof *made);
    if (!made)
        return GM_OUT_OF_MEMORY();
    *made = (gm_decoder){
        .program = program,
        .graph = graph,
        .decode_batch = builds[isa],
        .ranks_by_sums = gm_graph_ranks_by_sums(graph),
        .maps_outputs = !gm_feature_map_is_identity(&graph->output, layer->width),
        .always_checks_gap = gm_checks_tie_gap(graph, &(gm_outputs){0}),
        .fits_floats = true,
        .is_uniform = true,
    };
    for (uint32_t output = 0; !graph->is_kmeans && output < layer->width; output++) {
        double step = fabs(layer->step[output]);
        made->fits_floats &=
            fabs(layer->offset[output]) < 1e30 && step < 1e25 && (step > 1e-35 || step == 0);
        // No two scores may round to one sum.
        made->is_uniform &= layer->offset[output] == layer->offset[0] &&
                            layer->step[output] == layer->step[0] &&
                            layer->step[0] > 0x1p-40 * fabs(layer->offset[0]);
    }
    *decoder = made;
    return GM_OK;
}

void gm_decoder_free(gm_decoder *decoder) {
    free(decoder);
}

size_t gm_decoder_scratch_bytes(const gm_decoder *decoder) {
    return gm_ending_bytes(BATCH_ROWS, gm_graph_outputs(decoder->graph));
}

void gm_decode(const gm_decoder *decoder, const int32_t *scores, size_t rows,
               const gm_outputs *outputs, void *scratch) {
    size_t width = gm_graph_outputs(decoder->graph);
    uint8_t unwanted_flags[BATCH_ROWS];
    for (size_t first = 0; first < rows; first += BATCH_ROWS) {
        gm_outputs batch = gm_outputs_from(decoder->graph, outputs, first);
        if (!batch.flags)
            batch.flags = unwanted_flags;
        decoder->decode_batch(decoder, scores + first * width, width,
                              GM_MIN(rows - first, BATCH_ROWS), &batch, scratch);
    }
}
