// SPDX-License-Identifier: Apache-2.0
#include "support/check.h"

#include "base/file.h"
#include "base/memory.h"

#include <string.h>
#include <unistd.h>

static const gm_classes INDICES = {3, NULL};
static const gm_classes FROM_ONE = {3, (const char *const[]){"1", "2", "3"}};
static const gm_classes ANIMALS = {3, (const char *const[]){"cat", "big \"dog\"", "class 3"}};
static const int32_t EXPECTED[] = {2, 0, 1, 0};

static char path[] = "/tmp/gatemill-labels-XXXXXX";

static gm_status read_text(const char *text, gm_table_options options, const gm_classes *classes,
                           int32_t *labels) {
    assert_ok(gm_file_write_text(path, text));
    return gm_labels_read(path, &options, classes, GM_COUNT_OF(EXPECTED), labels);
}

static void every_form_gives_the_same_labels(void **state) {
    (void)state;
    const struct {
        const char *text;
        const gm_classes *classes;
        gm_table_options options;
    } forms[] = {
        {"2\n0\n1\n0", &INDICES, {0}},
        {"2.0e+00\n0.0\n1.\n0", &INDICES, {0}},
        {"label\n2\n0\n1\n0", &INDICES, {0}},
        {"0\n2\n0\n1\n0", &INDICES, {.header = GM_HEADER_YES}},
        {"2\n0\n1\n0", &INDICES, {.header = GM_HEADER_YES}},
        {"2\n0\n1\n0\n1\n1", &INDICES, {.rows = 4}},
        {"2,0,1,0", &INDICES, {0}},
        {"3\n1.0\n2\n1", &FROM_ONE, {0}},
        {"0,0,1\n1,0,0\n0,1,0\n1,0,0", &FROM_ONE, {0}},
        {"a b c\n0 0 1\n1 0 0\n0 1 0\n1 0 0", &ANIMALS, {0}},
        {"0,1,2\n0,0,1\n1,0,0\n0,1,0\n1,0,0", &INDICES, {.header = GM_HEADER_YES}},
        {"0,1,0,1\n0,0,1,0\n1,0,0,0", &INDICES, {.transpose = true}},
        {"class 3\ncat\n\"big \"\"dog\"\"\"\ncat", &ANIMALS, {0}},
        {"kind\nclass 3\ncat\nbig \"dog\"\ncat", &ANIMALS, {0}},
    };
    for (size_t index = 0; index < GM_COUNT_OF(forms); index++) {
        int32_t labels[GM_COUNT_OF(EXPECTED)];
        assert_ok(read_text(forms[index].text, forms[index].options, forms[index].classes, labels));
        assert_memory_equal(labels, EXPECTED, sizeof labels);
    }
}

static void wrong_labels_are_refused(void **state) {
    (void)state;
    const struct {
        const char *text;
        const gm_classes *classes;
        const char *words;
    } faults[] = {
        {"2\n0\n3\n0", &INDICES, "row 3 has the label \"3\", which is none"},
        {"2\n0.5\n1\n0", &INDICES, "row 2"},
        {"2\n0\n1\n1", &FROM_ONE, "(1, 2, 3)"},
        {"cta\ncat\ncat\ncat", &ANIMALS, "row 1 has the label \"cta\""},
        {"2\n0\n1", &INDICES, "3 labels for 4 rows"},
        {"0\n2\n0\n1\n0", &INDICES, "--header yes"},
        {"0,0,1\n1,1,0\n0,1,0\n1,0,0", &INDICES, "row 2 is not one-hot"},
        {"0,1\n1,0\n0,1\n1,0", &INDICES, "2 columns"},
    };
    for (size_t index = 0; index < GM_COUNT_OF(faults); index++) {
        int32_t labels[GM_COUNT_OF(EXPECTED)];
        assert_fails(
            read_text(faults[index].text, (gm_table_options){0}, faults[index].classes, labels),
            GM_ERROR_INPUT, faults[index].words);
        assert_contains(gm_last_error(), path);
    }
}

static void written_names_stay_text(void **state) {
    (void)state;
    const gm_classes odd = {5, (const char *const[]){"a,\"b\"", "=1+2", "-1", "two\nlines", "+"}};
    static const char expected[] = "\"a,\"\"b\"\"\"\n'=1+2\n-1\n\"two\nlines\"\n+\n";
    gm_bytes written;
    assert_ok(gm_labels_write(path, &odd, 5, (const int32_t[]){0, 1, 2, 3, 4}));
    assert_ok(gm_file_read(path, 100, &written));
    assert_int_equal(written.size, strlen(expected));
    assert_memory_equal(written.data, expected, written.size);
    free(written.data);
    assert_fails(gm_labels_write(path, &odd, 1, (const int32_t[]){5}), GM_ERROR_USAGE, "row 1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_gives_the_same_labels),
        cmocka_unit_test(wrong_labels_are_refused),
        cmocka_unit_test(written_names_stay_text),
    };
    close(mkstemp(path));
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    return failed;
}
