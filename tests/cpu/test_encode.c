// SPDX-License-Identifier: Apache-2.0
#include "base/memory.h"
#include "base/rows.h"
#include "cpu/encode.h"
#include "quantise/reference.h"
#include "support/check.h"
#include "support/typed_rows.h"

#include <math.h>

enum {
    UNTOUCHED = 0x5a5a
};

static gm_input_format make_format(uint32_t columns, uint32_t bits) {
    gm_input_format input = {
        .columns = columns,
        .bits = bits,
        .lossless = random_between(0, 1),
        .in_float32 = random_between(0, 1),
        .offset = must_alloc(columns, sizeof(double)),
        .gain = must_alloc(columns, sizeof(double)),
    };
    bool on_grid = input.lossless || random_between(0, 1);
    for (uint32_t column = 0; column < columns; column++) {
        double offset = on_grid ? (double)random_between(0, 9) : random_uniform(-9, 9);
        double gain = on_grid ? ldexp(1, (int)random_between(-1, 1)) : random_uniform(-3, 3);
        input.offset[column] = input.in_float32 ? (double)(float)offset : offset;
        input.gain[column] = input.in_float32 ? (double)(float)gain : gain;
    }
    return input;
}

// Mostly a code of the format, with about one awkward value in two rows.
static double draw_value(const gm_input_format *input, uint32_t column) {
    static const double awkward[] = {NAN,  INFINITY, -INFINITY, 1e300,      -1e38,     1e-42,
                                     -0.0, 0x1p31,   -0x1p31,   0x1p24 + 1, 1 + 1e-12, 0x1p62};
    int64_t limit = (int64_t)1 << (input->bits - 1);
    int64_t reach = random_between(0, 3) ? 7 : limit - 1;
    double code = (double)random_between(-reach, reach);
    if (random_between(0, 2 * input->columns) == 0) {
        if (random_between(0, 2) == 0)
            return awkward[random_between(0, GM_COUNT_OF(awkward) - 1)];
        code = (double)(random_between(-1, 1) * limit) + (double)random_between(-6, 6) / 4;
    }
    return code / input->gain[column] + input->offset[column];
}

static void check_rows(const gm_input_format *input, const gm_rows *rows, gm_isa isa) {
    size_t width = gm_input_width(input), stride = width + 3 * (size_t)random_between(0, 1);
    int16_t *codes = must_alloc(rows->count * stride, sizeof *codes);
    int16_t *expected = must_alloc(width, sizeof *expected);
    uint8_t *flags = must_alloc(rows->count, 1);
    double *raw = must_alloc(rows->columns, sizeof *raw);
    for (size_t index = 0; index < rows->count * stride; index++)
        codes[index] = UNTOUCHED;
    for (size_t row = 0; row < rows->count; row++)
        flags[row] = 2;

    gm_encoder *encoder = NULL;
    assert_ok(gm_encoder_create(input, isa, &encoder));
    gm_encode(encoder, rows, codes, stride, flags);
    for (size_t row = 0; row < rows->count; row++) {
        gm_row_read(rows, row, raw);
        gm_row_flag flag = gm_reference_encode(input, raw, expected);
        assert_memory_equal(codes + row * stride, expected, width * sizeof *codes);
        assert_int_equal(flags[row], flag.cause != GM_NOT_FLAGGED);
        for (size_t column = width; column < stride; column++)
            assert_int_equal(codes[row * stride + column], UNTOUCHED);
    }
    gm_encoder_free(encoder);
    free(raw);
    free(flags);
    free(expected);
    free(codes);
}

static void check_format(uint32_t columns, uint32_t bits, gm_type type) {
    gm_input_format input = make_format(columns, bits);
    size_t count = (size_t)random_between(1, 3 + 1500 / columns);
    double *values = must_alloc(count * columns, sizeof *values);
    for (size_t index = 0; index < count * columns; index++)
        values[index] = draw_value(&input, index % columns);
    gm_rows rows = make_typed_rows(values, count, columns, type, (size_t)random_between(0, 1));
    for (gm_isa isa = 0; isa < GM_ISA_COUNT; isa++)
        if (gm_isa_is_supported(isa))
            check_rows(&input, &rows, isa);
    free((void *)rows.data);
    free(values);
    free(input.offset);
    free(input.gain);
}

static void every_type_and_format_matches_the_reference(void **state) {
    (void)state;
    static const uint32_t widths[] = {1, 2, 3, 4, 5, 7, 8, 9, 16, 31, 64, 65, 200, 1024, 2051};
    static const uint32_t bits[] = {4, 8, 16, 17, 22, 25, GM_MAX_HALVES_BITS};
    for (size_t width = 0; width < GM_COUNT_OF(widths); width++)
        for (size_t size = 0; size < GM_COUNT_OF(bits); size++)
            for (gm_type type = GM_FLOAT32; type <= GM_INT64; type++)
                for (int repeat = type <= GM_FLOAT64 ? 4 : 1; repeat; repeat--)
                    check_format(widths[width], bits[size], type);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_and_format_matches_the_reference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
