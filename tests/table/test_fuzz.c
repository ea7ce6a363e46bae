// SPDX-License-Identifier: Apache-2.0
// Damaged tables give finite rows or one message. $GATEMILL_FUZZ_ROUNDS makes the run longer.
#include "support/check.h"

#include "base/memory.h"
#include "base/rows.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_BYTES = 512,
    DEFAULT_ROUNDS = 1500,
};

#define SAMPLE(text)                                                                               \
    { text, sizeof(text) - 1 }
static const struct {
    const char *bytes;
    size_t size;
} SAMPLES[] = {
    SAMPLE("Title\n\na,b,c\r\n1.5,-2,3e4\r\n# note\n\"4\",5,\"6\n\"\n,,\n7,8,9"),
    SAMPLE("\xef\xbb\xbf\"a\";b;c\n1,5;2;x\n3;4,250;\"y\"\"\"\n"),
    SAMPLE(" 1  2\t3\n4 5 6 \n"),
    SAMPLE("0\n1\n2\n"),
    SAMPLE("\0\0\x0b\3\0\0\0\3\0\0\0\1\0\0\0\3"
           "aabbccddeeffgghhii"),
    SAMPLE("\x93NUMPY\1\0\x37\0{'descr':'>f2','fortran_order':True,'shape':(3,2,2), }\n"
           "aabbccddeeffgghhiijjkkll"),
};

static size_t pick(size_t count) {
    return (size_t)(random_bits() % count);
}

static size_t mutate(char *bytes, size_t size) {
    static const char telling[] = "\"\"\n\r,;\t .#-+e0123456789\0\xff";
    size_t at = pick(size), length = pick(size - at) + 1;
    switch (pick(5)) {
    case 0:
        return at + 1;
    case 1:
        bytes[at] = (char)random_bits();
        return size;
    case 2:
        if (size + length > MAX_BYTES)
            return size;
        memmove(bytes + at + length, bytes + at, size - at);
        return size + length;
    default:
        bytes[at] = telling[pick(sizeof telling - 1)];
        return size;
    }
}

static bool read_somehow(const char *path) {
    static const char *const columns[] = {NULL, NULL, "1-2", "2-", "b,a"};
    gm_table_options options = {.columns = columns[pick(GM_COUNT_OF(columns))],
                                .label_column = pick(3) ? NULL : "3",
                                .rows = pick(3),
                                .transpose = !pick(4),
                                .header = (gm_header)pick(3),
                                .part_rows = pick(3)};
    const gm_classes classes = {3, pick(2) ? NULL : (const char *const[]){"x", "1", "6"}};
    int32_t labels[MAX_BYTES];
    gm_table *table = NULL;
    if (gm_labels_read(path, &options, &classes, 3, labels) == GM_OK)
        assert_in_range(labels[2], 0, 2);
    if (gm_table_read(path, &options, &table) != GM_OK) {
        assert_contains(gm_last_error(), path);
        return false;
    }
    gm_rows rows = gm_table_rows(table);
    assert_in_range(rows.count, 1, options.rows ? options.rows : MAX_BYTES);
    for (size_t row = 0; row < rows.count; row++)
        assert_ok(gm_row_require_finite(&rows, row));
    if (gm_table_labels(table, &classes, labels) == GM_OK)
        assert_in_range(labels[0], 0, 2);
    gm_status status = GM_OK;
    while (gm_table_has_more(table))
        status = gm_table_next(table);
    gm_table_free(table);
    return status == GM_OK;
}

static void damaged_tables_are_read_or_refused(void **state) {
    (void)state;
    const char *asked = getenv("GATEMILL_FUZZ_ROUNDS");
    size_t rounds = asked ? strtoul(asked, NULL, 10) : DEFAULT_ROUNDS;
    size_t accepted[GM_COUNT_OF(SAMPLES)] = {0};
    int file = memfd_create("table", 0);
    char path[32], bytes[MAX_BYTES];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    for (size_t round = 0; round < rounds; round++) {
        size_t sample = round % GM_COUNT_OF(SAMPLES), size = SAMPLES[sample].size;
        memcpy(bytes, SAMPLES[sample].bytes, size);
        for (size_t changes = pick(5); changes; changes--)
            size = mutate(bytes, size);
        assert_int_equal(ftruncate(file, 0), 0);
        assert_int_equal(pwrite(file, bytes, size, 0), size);
        accepted[sample] += read_somehow(path);
    }
    close(file);
    // A sample that is never accepted would test only the first check.
    for (size_t sample = 0; sample < GM_COUNT_OF(SAMPLES); sample++)
        assert_true(accepted[sample] > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(damaged_tables_are_read_or_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
