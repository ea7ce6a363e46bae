// SPDX-License-Identifier: Apache-2.0
// Damaged ONNX and MATLAB files are refused or run, and never crash. The sanitizers judge the rest.
#include "base/memory.h"
#include "support/check.h"
#include "support/files.h"
#include "support/mutate.h"

#include <string.h>

static const char *const MODELS[] = {
    "models/classifier.onnx",
    "models/kmeans.onnx",
    "models/computed_shape.onnx",
    "models/convolution_as_dense.onnx",
    "models/transposes_around_normalisation.onnx",
    "exported/torch_dynamo_columns.onnx",
    "exported/torch_script_written_out.onnx",
    "models/network.m",
    "models/map.m",
    "models/network.mat",
    "models/matrix.mat",
    "models/compressed.mat",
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
        long rounds = fuzz_rounds(1000), loaded = 0;
        for (long round = 0; round < rounds; round++) {
            gm_bytes mutant = mutate(&original);
            loaded += load_and_use(&mutant);
            free(mutant.data);
        }
        assert_in_range(loaded, 1, rounds - 1);
        free(original.data);
    }
}

// Puts pieces of the language into code, which then still parses more often than after damage.
static void edited_code_is_refused_or_run(void **state) {
    (void)state;
    static const char *const PIECES[] = {"'",
                                         "(:)",
                                         "(1,:)",
                                         "(:,1)",
                                         "(end)",
                                         "{1}",
                                         ".a",
                                         "*Q",
                                         "+X",
                                         "-b1",
                                         ".^2",
                                         "*0",
                                         ",1",
                                         ",[]",
                                         ">0.5",
                                         "-",
                                         "~",
                                         "1:",
                                         "0*",
                                         "[]+",
                                         "b1*",
                                         "Q,",
                                         "X,",
                                         "z,",
                                         "'a',",
                                         "@max,",
                                         ";a=max(a);",
                                         ";a=exp(a);",
                                         ";z=sum(z);",
                                         ";a=abs(n);",
                                         ";Y=Q;",
                                         ";a=[a;a];",
                                         ";a={a};",
                                         ";z(1,:)=z(2,:);",
                                         ";a=size(a);",
                                         ";a=repmat(a,2,1);",
                                         ";a=vec2ind(a);",
                                         ";a=zeros(0,Q);",
                                         ";a(1,:)=0;",
                                         ";a=isnan(a);"};
    static const char *const FILES[] = {"models/network.m", "models/map.m"};
    for (size_t index = 0; index < GM_COUNT_OF(FILES); index++) {
        gm_bytes original = must_read(BESIDE_TEST(FILES[index]));
        char *text = must_alloc(2, original.size);
        long rounds = fuzz_rounds(1000), loaded = 0;
        for (long round = 0; round < rounds; round++) {
            memcpy(text, original.data, original.size + 1);
            for (int64_t edits = random_between(1, 2); edits; edits--) {
                const char *piece = PIECES[random_between(0, GM_COUNT_OF(PIECES) - 1)];
                char *at = text + random_between(0, (int64_t)original.size - 1);
                at += strcspn(at, *piece == ';' ? ";" : "=(),;");
                at += *at == '=' || *at == '(';
                memmove(at + strlen(piece), at, strlen(at) + 1);
                mempcpy(at, piece, strlen(piece));
            }
            loaded += load_and_use(&(gm_bytes){(uint8_t *)text, strlen(text)});
        }
        assert_in_range(loaded, 1, rounds - 1);
        free(text);
        free(original.data);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cut_file_is_refused),
        cmocka_unit_test(mutated_files_are_refused_or_run),
        cmocka_unit_test(edited_code_is_refused_or_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
