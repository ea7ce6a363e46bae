// SPDX-License-Identifier: Apache-2.0
#include "base/file.h"

#include "base/memory.h"
#include "base/status.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_LINKS = 40,
    FIRST_READ_BYTES = 1 << 16,
    DRAFT_NAME_BYTES = 64,
};

// ---- Reading ------------------------------------------------------------------------------------

gm_status gm_file_refused(const char *path, const char *action) {
    return GM_FAIL(GM_ERROR_IO, "%s: cannot %s: %s", path, action, strerror(errno));
}

static gm_status too_large(const char *path, size_t limit) {
    return GM_FAIL(GM_ERROR_INPUT, "%s: the file is larger than the limit of %zu bytes", path,
                   limit);
}

static gm_status read_to_end(FILE *stream, const char *path, size_t limit, gm_bytes *bytes) {
    struct stat file;
    if (fstat(fileno(stream), &file) != 0)
        return gm_file_refused(path, "read");
    if ((uint64_t)file.st_size > limit)
        return too_large(path, limit);
    // A pipe has no size. The spare byte lets one read of a regular file meet its end.
    size_t capacity = GM_MAX((size_t)file.st_size + 1, FIRST_READ_BYTES);
    for (;; capacity = GM_MIN(2 * capacity, limit + 1)) {
        uint8_t *grown = realloc(bytes->data, capacity);
        if (!grown)
            return GM_OUT_OF_MEMORY();
        bytes->data = grown;
        bytes->size += fread(grown + bytes->size, 1, capacity - bytes->size, stream);
        if (ferror(stream))
            return gm_file_refused(path, "read");
        if (bytes->size > limit)
            return too_large(path, limit);
        if (feof(stream)) {
            grown[bytes->size] = '\0';
            return GM_OK;
        }
    }
}

gm_status gm_file_read(const char *path, size_t limit, gm_bytes *bytes) {
    *bytes = (gm_bytes){0};
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return gm_file_refused(path, "read");
    gm_status status = read_to_end(stream, path, GM_MIN(limit, (size_t)PTRDIFF_MAX - 1), bytes);
    fclose(stream);
    if (status != GM_OK) {
        free(bytes->data);
        *bytes = (gm_bytes){0};
    }
    return status;
}

// ---- Drafts: new content that waits beside its target -------------------------------------------

typedef struct gm_draft {
    struct gm_draft *next;
    FILE *stream;
    bool is_named;         // until then, not even a killed process leaves it behind
    char path[PATH_MAX];   // as the user gave it
    char target[PATH_MAX]; // with links followed
    char name[PATH_MAX + DRAFT_NAME_BYTES];
} draft;

static _Thread_local struct {
    bool is_open;
    draft *drafts;
} batch;

static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path + 1) : 0;
}

// Unlike realpath, this also follows a link whose target does not exist yet.
static bool follow_links(char *path) {
    for (int links = 0; links < MAX_LINKS; links++) {
        char link[PATH_MAX];
        ssize_t length = readlink(path, link, sizeof link);
        if (length < 0)
            return errno == EINVAL || errno == ENOENT;
        ssize_t kept = link[0] == '/' ? 0 : folder_length(path);
        if (kept + length >= PATH_MAX) {
            errno = ENAMETOOLONG;
            return false;
        }
        memcpy(path + kept, link, (size_t)length);
        path[kept + length] = '\0';
    }
    errno = ELOOP;
    return false;
}

static int create_beside_target(draft *file) {
    static atomic_uint drafts_made;
    int folder = folder_length(file->target);
    snprintf(file->name, sizeof file->name, "%.*s.", folder, file->target);
    int descriptor = open(file->name, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(file->name + folder, DRAFT_NAME_BYTES, ".gatemill-%d-%u-%ld", (int)getpid(),
             drafts_made++, now.tv_nsec);
    // NFS and FAT have no unnamed files.
    if (descriptor < 0 && errno == EOPNOTSUPP) {
        descriptor = open(file->name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
        file->is_named = descriptor >= 0;
    }
    return descriptor;
}

static bool start_draft(draft *file) {
    struct stat old;
    if (!follow_links(file->target))
        return false;
    bool exists = stat(file->target, &old) == 0;
    if (exists && access(file->target, W_OK) != 0)
        return false;
    int descriptor = create_beside_target(file);
    if (descriptor < 0)
        return false;
    if (exists) {
        // Only root may keep another user's ownership, and FAT has no modes.
        (void)!fchown(descriptor, old.st_uid, (gid_t)-1);
        (void)!fchown(descriptor, (uid_t)-1, old.st_gid);
        fchmod(descriptor, old.st_mode & ACCESSPERMS);
    }
    file->stream = fdopen(descriptor, "wb");
    if (!file->stream)
        close(descriptor);
    return file->stream != NULL;
}

static void drop_drafts(draft *file) {
    while (file) {
        draft *next = file->next;
        if (file->stream)
            fclose(file->stream);
        if (file->is_named)
            unlink(file->name);
        free(file);
        file = next;
    }
}

static gm_status open_draft(const char *path, draft **opened) {
    size_t length = strlen(path);
    if (!length || length >= PATH_MAX)
        return GM_FAIL(GM_ERROR_USAGE, "an output path is %s", length ? "too long" : "empty");
    draft *file = calloc(1, sizeof *file);
    if (!file)
        return GM_OUT_OF_MEMORY();
    memcpy(file->path, path, length + 1);
    memcpy(file->target, path, length + 1);
    if (!start_draft(file)) {
        gm_file_refused(path, "write");
        drop_drafts(file);
        return GM_ERROR_IO;
    }
    *opened = file;
    return GM_OK;
}

static bool name_and_close(draft *file) {
    char link[DRAFT_NAME_BYTES];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fileno(file->stream));
    if (!file->is_named && linkat(AT_FDCWD, link, AT_FDCWD, file->name, AT_SYMLINK_FOLLOW) != 0)
        return false;
    file->is_named = true;
    int closed = fclose(file->stream);
    file->stream = NULL;
    return closed == 0;
}

// Whatever can run out of space comes before the first rename, and Ctrl-C waits for the last.
static gm_status publish_drafts(draft *first) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    gm_status status = GM_OK;
    for (draft *file = first; file && status == GM_OK; file = file->next)
        if (!name_and_close(file))
            status = gm_file_refused(file->path, "write");
    for (draft *file = first; file && status == GM_OK; file = file->next) {
        file->is_named = rename(file->name, file->target) != 0;
        if (file->is_named)
            status = gm_file_refused(file->path, "write");
    }
    drop_drafts(first);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

// ---- Writing ------------------------------------------------------------------------------------

// Replacing the file behind /dev/stdout would lose what the shell has appended to it.
static FILE *standard_stream(const char *path) {
    if (!path || !strcmp(path, "-") || !strcmp(path, "/dev/stdout"))
        return stdout;
    return strcmp(path, "/dev/stderr") ? NULL : stderr;
}

static bool is_device_or_pipe(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode);
}

static gm_status open_file_draft(const char *path, draft **file) {
    struct stat old;
    if (stat(path, &old) == 0 && S_ISDIR(old.st_mode))
        return GM_FAIL(GM_ERROR_IO, "%s: cannot write: it is a folder; name a file in it", path);
    return open_draft(path, file);
}

gm_status gm_output_open(const char *path, gm_output *output) {
    *output = (gm_output){.stream = standard_stream(path), .path = path};
    if (output->stream) {
        output->path = output->stream == stdout ? "standard output" : path;
        return GM_OK;
    }
    if (is_device_or_pipe(path)) {
        output->stream = fopen(path, "wbe");
        return output->stream ? GM_OK : gm_file_refused(path, "write");
    }
    GM_TRY(open_file_draft(path, &output->draft));
    output->stream = output->draft->stream;
    return GM_OK;
}

gm_status gm_output_flush(const gm_output *output) {
    if (fflush(output->stream) != 0 || ferror(output->stream))
        return gm_file_refused(output->path, "write");
    return GM_OK;
}

gm_status gm_output_close(gm_output *output, gm_status status) {
    if (status == GM_OK)
        status = gm_output_flush(output);
    if (!output->draft) {
        bool is_shared = output->stream == stdout || output->stream == stderr;
        if (!is_shared && fclose(output->stream) != 0 && status == GM_OK)
            return gm_file_refused(output->path, "write");
        return status;
    }
    if (status != GM_OK) {
        drop_drafts(output->draft);
        return status;
    }
    if (!batch.is_open)
        return publish_drafts(output->draft);
    draft **last = &batch.drafts;
    while (*last)
        last = &(*last)->next;
    *last = output->draft;
    return GM_OK;
}

gm_status gm_file_write(const char *path, gm_file_writer *writer, const void *context) {
    gm_output output;
    GM_TRY(gm_output_open(path, &output));
    return gm_output_close(&output, writer(output.stream, context));
}

static gm_status write_line(FILE *stream, const void *text) {
    fprintf(stream, "%s\n", (const char *)text);
    return GM_OK;
}

gm_status gm_file_write_text(const char *path, const char *text) {
    if (!text)
        return GM_FAIL(GM_ERROR_USAGE, "the text is NULL");
    return gm_file_write(path, write_line, text);
}

gm_status gm_file_check_writable(const char *path) {
    if (standard_stream(path))
        return GM_OK;
    if (is_device_or_pipe(path))
        return access(path, W_OK) == 0 ? GM_OK : gm_file_refused(path, "write");
    draft *file = NULL;
    GM_TRY(open_file_draft(path, &file));
    drop_drafts(file);
    return GM_OK;
}

void gm_files_begin(void) {
    batch.is_open = true;
}

gm_status gm_files_end(bool keep) {
    draft *drafts = batch.drafts;
    batch.drafts = NULL;
    batch.is_open = false;
    if (keep)
        return publish_drafts(drafts);
    drop_drafts(drafts);
    return GM_OK;
}
