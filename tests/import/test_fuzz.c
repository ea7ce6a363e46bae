// SPDX-License-Identifier: Apache-2.0
// Damaged ONNX files are refused or run, and never crash. The sanitizers judge the rest.
#include "base/memory.h"
#include "support/check.h"
#include "support/files.h"
#include "support/mutate.h"

static const char *const MODELS[] = {
    "models/classifier.onnx",
    "models/kmeans.onnx",
    "models/computed_shape.onnx",
    "models/convolution_as_dense.onnx",
    "models/transposes_around_normalisation.onnx",
};

static void every_cut_file_is_refused(void **state) {
    (void)state;
    gm_bytes whole = must_read(BESIDE_TEST(MODELS[0]));
    for (size_t size = 0; size <= whole.size; size++)
        assert_int_equal(load_and_use(&(gm_bytes){whole.data, size}), size == whole.size);
    free(whole.data);
}

static void mutated_files_are_refused_or_run(void **state) {
    (void)state;
    for (size_t index = 0; index < GM_COUNT_OF(MODELS); index++) {
        gm_bytes original = must_read(BESIDE_TEST(MODELS[index]));
        long rounds = fuzz_rounds(2000), loaded = 0;
        for (long round = 0; round < rounds; round++) {
            gm_bytes mutant = mutate(&original);
            loaded += load_and_use(&mutant);
            free(mutant.data);
        }
        assert_in_range(loaded, 1, rounds - 1);
        free(original.data);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cut_file_is_refused),
        cmocka_unit_test(mutated_files_are_refused_or_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
