// SPDX-License-Identifier: Apache-2.0
#include "cpu/encoder.h"

#include "base/memory.h"
#include "base/status.h"

GM_ISA_DECLARE(gm_encode_function, gm_encode)

enum {
    SHORT_RUN_VALUES = 512 // leaves the first cache to the caller's own data
};

static size_t choose_run_rows(size_t columns) {
    if (columns * GM_ENCODE_RUN_UNIT > GM_ENCODE_RUN_VALUES)
        return 1;
    return GM_MAX(SHORT_RUN_VALUES / columns / GM_ENCODE_RUN_UNIT, 1) * GM_ENCODE_RUN_UNIT;
}

static void *repeat_for_run(const gm_encoder *encoder, const double *values) {
    size_t columns = encoder->input.columns;
    bool in_float32 = encoder->input.in_float32;
    void *run = gm_alloc(encoder->run_rows * columns + GM_ENCODE_RUN_UNIT,
                         in_float32 ? sizeof(float) : sizeof(double));
    for (size_t row = 0; run && row < encoder->run_rows; row++)
        for (size_t column = 0; column < columns; column++) {
            if (in_float32)
                ((float *)run)[row * columns + column] = (float)values[column];
            else
                ((double *)run)[row * columns + column] = values[column];
        }
    return run;
}

gm_status gm_encoder_create(const gm_input_format *input, gm_isa isa, gm_encoder **encoder) {
    static gm_encode_function *const builds[] = {GM_ISA_ADDRESSES(gm_encode)};
    gm_encoder *made = gm_alloc(1, sizeof *made);
    if (!made)
        return GM_OUT_OF_MEMORY();
    made->encode = builds[isa];
    made->input = *input;
    made->input.offset = made->input.gain = NULL;
    made->run_rows = choose_run_rows(input->columns);
    made->offset = repeat_for_run(made, input->offset);
    made->gain = repeat_for_run(made, input->gain);
    if (!made->offset || !made->gain) {
        gm_encoder_free(made);
        return GM_OUT_OF_MEMORY();
    }
    *encoder = made;
    return GM_OK;
}

void gm_encoder_free(gm_encoder *encoder) {
    if (!encoder)
        return;
    free(encoder->offset);
    free(encoder->gain);
    free(encoder);
}

void gm_encode(const gm_encoder *encoder, const gm_rows *rows, int16_t *codes, size_t stride,
               uint8_t *flags) {
    encoder->encode(encoder, rows, codes, stride, flags);
}
