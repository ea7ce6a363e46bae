// SPDX-License-Identifier: Apache-2.0
#include "base/tool.h"

#include "base/folder.h"
#include "base/memory.h"
#include "base/status.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_ARGUMENTS = 64,
    MAX_LOG_BYTES = 256 << 20,
};

static const char LOG_NAME[] = "errors.log";

gm_status gm_scratch_create(char *path) {
    const char *base = getenv("TMPDIR");
    base = base && *base ? base : "/tmp";
    GM_TRY(gm_path_join(path, base, "gatemill-XXXXXX"));
    return mkdtemp(path) ? GM_OK : gm_file_refused(base, "write");
}

// Returns an errno.
static int start(const char *program, const char *folder, const char *output,
                 const char *const *arguments, pid_t *child) {
    // A relative path must survive the change of folder. Links stay: some programs go by their
    // name.
    char here[PATH_MAX], path[PATH_MAX];
    if (strchr(program, '/') && *program != '/' && getcwd(here, sizeof here) &&
        gm_path_join(path, here, program) == GM_OK)
        program = path;
    const char *words[MAX_ARGUMENTS + 2] = {program};
    for (size_t index = 0; arguments[index]; index++) {
        assert(index < MAX_ARGUMENTS);
        words[index + 1] = arguments[index];
    }
    const int writing = O_WRONLY | O_CREAT | O_TRUNC;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int error = ENOMEM;
    if (!posix_spawn_file_actions_addchdir_np(&actions, folder) &&
        !posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) &&
        !posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output, writing, 0666) &&
        !posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, LOG_NAME, writing, 0666))
        error = posix_spawnp(child, program, &actions, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

// Quotes the first line that speaks of an error, or else the first.
static gm_status explain_failure(const char *program, const char *folder, int ending) {
    if (WIFSIGNALED(ending))
        return GM_FAIL(GM_ERROR_IO, "%s was stopped: %s", program, strsignal(WTERMSIG(ending)));
    char path[PATH_MAX], *log = NULL;
    GM_TRY(gm_path_join(path, folder, LOG_NAME));
    GM_TRY(gm_file_read_text(path, MAX_LOG_BYTES, &log));
    const char *line = strcasestr(log, "error:");
    line = line ? line : log;
    while (line > log && line[-1] != '\n')
        line--;
    gm_set_error("%s failed with status %d: %.*s", program, WEXITSTATUS(ending),
                 (int)strcspn(line, "\n"), line);
    free(log);
    return GM_ERROR_INPUT;
}

gm_status gm_tool_run(const gm_tool *tool, const char *folder, const char *output,
                      const char *const *arguments) {
    const char *program = getenv(tool->variable);
    pid_t child = 0;
    int error = ENOENT, ending = 0;
    if (program && *program) {
        error = start(program, folder, output, arguments, &child);
        if (error)
            return GM_FAIL(GM_ERROR_IO, "cannot run %s, which %s names: %s", program,
                           tool->variable, strerror(error));
    }
    for (size_t index = 0; error && index < GM_COUNT_OF(tool->names) && tool->names[index];
         index++) {
        program = tool->names[index];
        error = start(program, folder, output, arguments, &child);
    }
    if (error)
        return GM_FAIL(GM_ERROR_IO, "cannot run %s from the PATH; %s, or set %s", tool->names[0],
                       tool->remedy, tool->variable);
    while (waitpid(child, &ending, 0) < 0)
        if (errno != EINTR)
            return gm_file_refused(program, "wait for it");
    return ending == 0 ? GM_OK : explain_failure(program, folder, ending);
}
