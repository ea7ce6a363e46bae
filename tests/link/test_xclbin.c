// SPDX-License-Identifier: Apache-2.0
// The samples come from tests/rigs/make_xclbin.c, and so from XRT's own structs.
#include "link/card.h"
#include "support/check.h"
#include "support/files.h"
#include "support/mutate.h"

#include <stdlib.h>
#include <string.h>

static gm_bytes sample(void) {
    return must_read(BESIDE_TEST("two_units.xclbin"));
}

static void units_and_banks_are_found(void **state) {
    (void)state;
    gm_bytes file = sample();
    gm_xclbin xclbin;
    assert_ok(gm_xclbin_parse(&file, &xclbin));
    assert_memory_equal(xclbin.uuid, "0123456789abcdef", sizeof xclbin.uuid);
    assert_string_equal(xclbin.platform, "xilinx_u55c_gen3x16_xdma_3_202210_1");
    assert_int_equal(xclbin.units, 2);
    assert_string_equal(xclbin.instances[1], "gatemill_2");
    assert_int_equal(xclbin.bank_bytes, 512 << 20);

    const int32_t second_connection[] = {0, 1, 3}, on_the_firsts_bank[] = {0, 1, 1};
    void *place = memmem(file.data, file.size, second_connection, sizeof second_connection);
    assert_non_null(place);
    memcpy(place, on_the_firsts_bank, sizeof on_the_firsts_bank);
    assert_ok(gm_xclbin_parse(&file, &xclbin));
    assert_int_equal(xclbin.bank_bytes, 256 << 20);
    free(file.data);
}

static void a_file_cut_anywhere_is_refused(void **state) {
    (void)state;
    gm_bytes file = sample();
    for (size_t size = 1; size < file.size; size++) {
        gm_bytes cut = {memcpy(must_alloc(1, size), file.data, size), size};
        assert_fails(gm_xclbin_parse(&cut, &(gm_xclbin){0}), GM_ERROR_INPUT,
                     size < 8 ? "not an xclbin" : "cut short");
        free(cut.data);
    }
    free(file.data);
}

static void damage_is_refused_or_leaves_a_usable_design(void **state) {
    (void)state;
    gm_bytes file = sample();
    long refused = 0;
    for (long round = fuzz_rounds(20000); round > 0; round--) {
        gm_bytes damaged = mutate(&file);
        gm_xclbin xclbin;
        if (gm_xclbin_parse(&damaged, &xclbin) == GM_OK)
            assert_true(xclbin.units <= 2 && xclbin.bank_bytes);
        else
            refused++;
        free(damaged.data);
    }
    assert_true(refused > 0);
    free(file.data);
}

static gm_status read_kernels(const gm_bytes *file, gm_card **card) {
    assert_ok(gm_card_create(card));
    gm_status status = gm_xclbin_parse(file, &(gm_xclbin){0});
    return status == GM_OK ? gm_xclbin_read_kernels(file, *card) : status;
}

// Its arguments are out of order, and have a stream among them.
static void other_kernels_are_listed(void **state) {
    (void)state;
    gm_bytes file = must_read(BESIDE_TEST("other_kernel.xclbin"));
    gm_card *card = NULL;
    assert_ok(read_kernels(&file, &card));
    assert_int_equal(card->unit_count, 1);
    const gm_compute_unit *unit = card->units;
    assert_string_equal(unit->info.name, "scale");
    assert_string_equal(unit->info.unit, "scale_1");
    assert_int_equal(unit->info.argument_count, 3);
    const gm_argument_info *in = unit->arguments, *out = in + 1, *factor = in + 2;
    assert_true(in->is_buffer && in->has_type && in->type == GM_UINT32 && in->bank_count == 2);
    assert_string_equal(in->banks[1], "HBM[9]");
    assert_true(out->is_buffer && !out->has_type);
    assert_string_equal(out->declared, "ap_uint<512>*");
    assert_true(!factor->is_buffer && factor->type == GM_INT16 && factor->bytes == 2);
    assert_int_equal(unit->registers[2].index, 3);
    assert_int_equal(card->banks[0].bytes, 512 << 20);
    gm_card_free(card);

    for (long round = fuzz_rounds(5000); round > 0; round--) {
        gm_bytes damaged = mutate(&file);
        if (read_kernels(&damaged, &card) == GM_OK)
            for (size_t place = 0; place < card->units->info.argument_count; place++) {
                const gm_card_register *word = &card->units->registers[place];
                assert_true(word->port && word->offset + word->bytes <= GM_CARD_REGISTER_BYTES);
                assert_true(card->units->arguments[place].bytes <= word->bytes);
            }
        gm_card_free(card);
        free(damaged.data);
    }
    free(file.data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(units_and_banks_are_found),
        cmocka_unit_test(other_kernels_are_listed),
        cmocka_unit_test(a_file_cut_anywhere_is_refused),
        cmocka_unit_test(damage_is_refused_or_leaves_a_usable_design),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
