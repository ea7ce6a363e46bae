// SPDX-License-Identifier: Apache-2.0
#include "support/check.h"

#include "base/file.h"
#include "base/status.h"

#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static void assert_holds(const char *path, const char *line) {
    gm_bytes bytes;
    assert_ok(gm_file_read(path, 100, &bytes));
    assert_int_equal(bytes.size, strlen(line) + 1);
    assert_memory_equal(bytes.data, line, strlen(line));
    free(bytes.data);
}

// Returns how many files there were, hidden ones included.
static size_t empty_folder(void) {
    glob_t found = {0};
    size_t removed = 0;
    glob("*", GLOB_PERIOD, NULL, &found);
    for (size_t index = 0; index < found.gl_pathc; index++)
        removed += unlink(found.gl_pathv[index]) == 0;
    globfree(&found);
    return removed;
}

static gm_status stop_halfway(FILE *stream, const void *is_killed) {
    fputs("half", stream);
    fflush(stream);
    if (is_killed)
        raise(SIGKILL);
    return GM_FAIL(GM_ERROR_INPUT, "gave up");
}

static void a_failed_or_killed_writer_leaves_only_the_old_file(void **state) {
    (void)state;
    assert_ok(gm_file_write_text("out", "old"));
    assert_fails(gm_file_write("out", stop_halfway, NULL), GM_ERROR_INPUT, "gave up");
    pid_t child = fork();
    if (!child)
        _exit((int)gm_file_write("out", stop_halfway, "killed"));
    int ending = 0;
    assert_int_equal(waitpid(child, &ending, 0), child);
    assert_true(WIFSIGNALED(ending));
    assert_holds("out", "old");
    assert_int_equal(empty_folder(), 1);
}

static void links_and_modes_survive(void **state) {
    (void)state;
    struct stat file;
    assert_int_equal(symlink("target", "link"), 0);
    assert_ok(gm_file_write_text("link", "first"));
    assert_int_equal(chmod("target", 0640), 0);
    assert_ok(gm_file_write_text("link", "second"));
    assert_holds("target", "second");
    assert_int_equal(stat("target", &file), 0);
    assert_int_equal(file.st_mode & ACCESSPERMS, 0640);
    assert_int_equal(empty_folder(), 2);
}

static void a_batch_appears_together_or_not_at_all(void **state) {
    (void)state;
    assert_ok(gm_file_write_text("one", "old"));
    for (int keep = 0; keep < 2; keep++) {
        gm_files_begin();
        assert_ok(gm_file_write_text("one", "new"));
        assert_ok(gm_file_write_text("two", "new"));
        assert_holds("one", "old");
        assert_ok(gm_files_end(keep));
        assert_holds("one", keep ? "new" : "old");
        assert_int_equal(access("two", F_OK) == 0, keep);
    }
    assert_int_equal(empty_folder(), 2);
}

static void refusals_name_the_file(void **state) {
    (void)state;
    gm_bytes bytes;
    assert_fails(gm_file_write_text("/dev/full", "x"), GM_ERROR_IO, "/dev/full: cannot write");
    assert_fails(gm_file_check_writable("absent/out"), GM_ERROR_IO, "absent/out: cannot write");
    assert_fails(gm_file_check_writable("."), GM_ERROR_IO, "folder");
    assert_fails(gm_file_read("absent", 9, &bytes), GM_ERROR_IO, "absent: cannot read");
    assert_fails(gm_file_read("/dev/zero", 200000, &bytes), GM_ERROR_INPUT, "limit");
    assert_ok(gm_file_check_writable("out"));
    assert_int_equal(empty_folder(), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_or_killed_writer_leaves_only_the_old_file),
        cmocka_unit_test(links_and_modes_survive),
        cmocka_unit_test(a_batch_appears_together_or_not_at_all),
        cmocka_unit_test(refusals_name_the_file),
    };
    char folder[] = "/tmp/gatemill-file-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    empty_folder();
    rmdir(folder);
    return failed;
}
