// SPDX-License-Identifier: Apache-2.0
// The test benches' rows: calibration rows, then random and extreme codes.
#include "hdl/circuit.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/status.h"

enum {
    CALIBRATION_VECTORS = 40,
    RANDOM_VECTORS = 12,
    EXTREME_VECTORS = 12,
};

// `place` counts from the first vector that is not a calibration row.
static uint64_t made_up_code(const gm_field *field, size_t place, uint64_t *random) {
    uint64_t bits = gm_random_next(random), top = gm_low_mask(field->bits);
    if (place < RANDOM_VECTORS)
        return bits & top;
    return (place < RANDOM_VECTORS + 2 ? place : bits) % 2 ? top : 0;
}

gm_status gm_circuit_make_vectors(gm_circuit *circuit, const gm_study *study) {
    size_t real = GM_MIN(study->rows, CALIBRATION_VECTORS), results = circuit->info.outputs + 1;
    size_t count = circuit->vectors = real + RANDOM_VECTORS + EXTREME_VECTORS;
    GM_TAKE(&circuit->stash, circuit->vector_codes, circuit->info.inputs * count);
    GM_TAKE(&circuit->stash, circuit->vector_answers, results * count);
    if (circuit->stash.failed)
        return GM_OUT_OF_MEMORY();
    uint64_t random = 0;
    for (size_t input = 0; input < circuit->info.inputs; input++) {
        uint64_t *codes = circuit->vector_codes + input * count;
        for (size_t row = 0; row < real; row++)
            gm_field_encode(&circuit->inputs[input],
                            study->features[input].sums[row * study->rows / real], &codes[row]);
        for (size_t row = real; row < count; row++)
            codes[row] = made_up_code(&circuit->inputs[input], row - real, &random);
    }
    gm_waves waves = {&circuit->net, circuit->vector_codes, count, .rows = count};
    gm_status status = gm_waves_fill(&waves, circuit->results, results);
    for (size_t index = 0; status == GM_OK && index < results * count; index++)
        circuit->vector_answers[index] =
            gm_waves_at(&waves, circuit->results[index % results], index / results);
    gm_waves_release(&waves);
    return status;
}

// One line, from the last field's highest bit. The fields' bits make whole bytes.
static void write_row(FILE *stream, const gm_field *fields, size_t count, const uint64_t *codes,
                      size_t stride) {
    unsigned digit = 0, filled = 0;
    while (count--) {
        uint64_t sign = (uint64_t)fields[count].is_signed << (fields[count].bits - 1);
        for (unsigned bit = fields[count].bits; bit--;) {
            digit = (digit << 1 | ((codes[count * stride] ^ sign) >> bit & 1)) % 16;
            if (++filled % 4 == 0)
                fputc("0123456789abcdef"[digit], stream);
        }
    }
    fputc('\n', stream);
}

gm_status gm_write_input_vectors(FILE *stream, const void *context) {
    const gm_circuit *circuit = context;
    for (size_t row = 0; row < circuit->vectors; row++)
        write_row(stream, circuit->inputs, circuit->info.inputs, circuit->vector_codes + row,
                  circuit->vectors);
    return GM_OK;
}

gm_status gm_write_output_vectors(FILE *stream, const void *context) {
    const gm_circuit *circuit = context;
    size_t outputs = circuit->info.outputs;
    for (size_t row = 0; row < circuit->vectors; row++) {
        const uint64_t *answers = circuit->vector_answers + row * (outputs + 1);
        fputs(answers[outputs] ? "01" : "00", stream);
        write_row(stream, circuit->outputs, outputs, answers, 1);
    }
    return GM_OK;
}
