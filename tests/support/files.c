// SPDX-License-Identifier: Apache-2.0
#include "support/files.h"

#include "support/check.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *path_beside(const char *source, const char *name) {
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/%s", (int)(strrchr(source, '/') - source), source, name);
    return path;
}

static char scratch[] = P_tmpdir "/gatemill-test-XXXXXX";

static void remove_scratch(void) {
    unlink(scratch);
}

const char *scratch_path(void) {
    static bool made;
    if (!made) {
        assert_int_equal(close(mkstemp(scratch)), 0);
        assert_int_equal(atexit(remove_scratch), 0);
        made = true;
    }
    return scratch;
}

const char *write_scratch(const void *data, size_t size) {
    FILE *stream = fopen(scratch_path(), "r+be");
    assert_non_null(stream);
    assert_int_equal(fwrite(data, 1, size, stream), size);
    assert_int_equal(fclose(stream), 0);
    assert_int_equal(truncate(scratch, (off_t)size), 0);
    return scratch;
}

gm_bytes must_read(const char *path) {
    gm_bytes bytes;
    assert_ok(gm_file_read(path, SIZE_MAX, &bytes));
    return bytes;
}
