// SPDX-License-Identifier: Apache-2.0
#include "base/folder.h"

#include "base/status.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

// One line for each file written: its checksum, its size and its name.
static const char LIST_NAME[] = ".gatemill-files";

enum {
    MAX_FILE_BYTES = 1 << 30,
    MAX_LINE_BYTES = PATH_MAX + 64,
    OPEN_FOLDERS = 16,
};

typedef struct entry {
    struct entry *next;
    char *data;
    size_t size;
    bool is_in_place;
    char name[];
} entry;

struct gm_folder {
    const char *path;
    entry *first, **last;
    char *old_list; // NULL where there is none
};

gm_status gm_path_join(char *path, const char *folder, const char *name) {
    size_t length = strlen(folder);
    const char *slash = length && folder[length - 1] != '/' ? "/" : "";
    if (snprintf(path, PATH_MAX, "%s%s%s", folder, slash, name) >= PATH_MAX)
        return GM_FAIL(GM_ERROR_USAGE, "%.100s...: the path is too long", folder);
    return GM_OK;
}

gm_status gm_file_read_text(const char *path, size_t limit, char **text) {
    gm_bytes bytes;
    GM_TRY(gm_file_read(path, limit, &bytes));
    bool is_text = !memchr(bytes.data, '\0', bytes.size);
    *text = is_text ? strndup((const char *)bytes.data, bytes.size) : NULL;
    free(bytes.data);
    if (!is_text)
        return GM_FAIL(GM_ERROR_INPUT, "%s: it has a NUL byte, so it is damaged or not UTF-8",
                       path);
    return *text ? GM_OK : GM_OUT_OF_MEMORY();
}

static int remove_one(const char *path, const struct stat *file, int kind, struct FTW *walk) {
    (void)file, (void)kind, (void)walk;
    return remove(path);
}

void gm_folder_remove(const char *path) {
    nftw(path, remove_one, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static int by_name(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

gm_status gm_folder_list(const char *path, const char *pattern, gm_names *names) {
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, by_name);
    *names = (gm_names){0};
    if (count < 0)
        return errno == ENOENT || errno == ENOTDIR ? GM_OK : gm_file_refused(path, "read");
    names->all = calloc((size_t)count + 1, sizeof *names->all);
    for (int index = 0; index < count; index++) {
        const char *name = entries[index]->d_name;
        // Each name moves to the start of its entry, and so keeps that memory.
        if (names->all && fnmatch(pattern, name, FNM_PERIOD | FNM_EXTMATCH) == 0)
            names->all[names->count++] = memmove(entries[index], name, strlen(name) + 1);
        else
            free(entries[index]);
    }
    free(entries);
    return names->all ? GM_OK : GM_OUT_OF_MEMORY();
}

void gm_names_free(gm_names *names) {
    for (size_t index = 0; index < names->count; index++)
        free(names->all[index]);
    free(names->all);
    *names = (gm_names){0};
}

// ---- Gathering the files ------------------------------------------------------------------------

static const entry *find(const gm_folder *folder, const char *name) {
    const entry *file = folder->first;
    while (file && strcmp(file->name, name) != 0)
        file = file->next;
    return file;
}

gm_status gm_folder_add(gm_folder *folder, const char *name, gm_file_writer *writer,
                        const void *context) {
    if (find(folder, name))
        return GM_FAIL(GM_ERROR_INPUT, "%s: two files would be named %s", folder->path, name);
    size_t name_bytes = strlen(name) + 1;
    entry *file = calloc(1, sizeof *file + name_bytes);
    if (!file)
        return GM_OUT_OF_MEMORY();
    memcpy(file->name, name, name_bytes);
    *folder->last = file;
    folder->last = &file->next;
    gm_bytes content;
    GM_TRY(gm_memory_write(writer, context, &content));
    file->data = (char *)content.data;
    file->size = content.size;
    return GM_OK;
}

gm_status gm_folder_add_bytes(gm_folder *folder, const char *name, const void *data, size_t size) {
    return gm_folder_add(folder, name, gm_write_bytes, &(gm_bytes){(uint8_t *)data, size});
}

gm_status gm_folder_add_copy(gm_folder *folder, const char *name, const char *original) {
    gm_bytes bytes;
    GM_TRY(gm_file_read(original, MAX_FILE_BYTES, &bytes));
    gm_status status = gm_folder_add(folder, name, gm_write_bytes, &bytes);
    free(bytes.data);
    return status;
}

// ---- The list of what was written ---------------------------------------------------------------

static void describe(char *line, const char *name, const void *data, size_t size) {
    snprintf(line, MAX_LINE_BYTES, "\n%08lx %zu %s\n", crc32_z(0, data, size), size, name);
}

static gm_status write_list(FILE *stream, const void *context) {
    const gm_folder *folder = context;
    fputs("Gatemill wrote these files, and replaces them unless they have been edited.\n", stream);
    for (const entry *file = folder->first; file->next; file = file->next) {
        char line[MAX_LINE_BYTES];
        describe(line, file->name, file->data, file->size);
        fputs(line + 1, stream);
    }
    return GM_OK;
}

static gm_status read_old_list(gm_folder *folder) {
    char path[PATH_MAX];
    GM_TRY(gm_path_join(path, folder->path, LIST_NAME));
    return access(path, F_OK) == 0 ? gm_file_read_text(path, MAX_FILE_BYTES, &folder->old_list)
                                   : GM_OK;
}

static bool read_regular_file(const char *path, gm_bytes *bytes) {
    struct stat file;
    return lstat(path, &file) == 0 && S_ISREG(file.st_mode) &&
           gm_file_read(path, MAX_FILE_BYTES, bytes) == GM_OK;
}

static bool is_as_written(const gm_folder *folder, const char *name, const gm_bytes *bytes) {
    char line[MAX_LINE_BYTES];
    describe(line, name, bytes->data, bytes->size);
    return !strcmp(name, LIST_NAME) || (folder->old_list && strstr(folder->old_list, line));
}

static gm_status check_place(const gm_folder *folder, entry *file) {
    char path[PATH_MAX];
    struct stat old;
    GM_TRY(gm_path_join(path, folder->path, file->name));
    if (lstat(path, &old) != 0)
        return errno == ENOENT ? GM_OK : gm_file_refused(path, "write");
    gm_bytes bytes = {0};
    bool is_free = read_regular_file(path, &bytes);
    if (is_free) {
        file->is_in_place = bytes.size == file->size && !memcmp(bytes.data, file->data, file->size);
        is_free = file->is_in_place || is_as_written(folder, file->name, &bytes);
    }
    free(bytes.data);
    return is_free ? GM_OK
                   : GM_FAIL(GM_ERROR_IO,
                             "%s is yours or has been edited, so nothing was written; move it "
                             "away, or name another folder",
                             path);
}

static void remove_if_obsolete(const gm_folder *folder, const char *name) {
    char path[PATH_MAX];
    gm_bytes bytes = {0};
    if (!strstr(name, "../") && !find(folder, name) &&
        gm_path_join(path, folder->path, name) == GM_OK && read_regular_file(path, &bytes) &&
        is_as_written(folder, name, &bytes)) {
        remove(path);
        *strrchr(path, '/') = '\0';
        rmdir(path); // if that was its last file
    }
    free(bytes.data);
}

static void remove_obsolete_files(const gm_folder *folder) {
    for (const char *line = folder->old_list; line && (line = strchr(line, '\n')); line++) {
        char name[PATH_MAX];
        if (sscanf(line, "%*s %*s %4095[^\n]", name) == 1)
            remove_if_obsolete(folder, name);
    }
}

// ---- Drafting and publishing --------------------------------------------------------------------

// A hidden folder in the deepest one of the path that exists. It holds the rest of the path, so a
// new folder and its new parents appear in one rename.
typedef struct draft {
    char base[PATH_MAX], root[PATH_MAX];
    const char *rest;
} draft;

static gm_status open_draft(const char *path, draft *hidden) {
    GM_TRY(gm_path_join(hidden->base, path, ""));
    while (*hidden->base && access(hidden->base, F_OK) != 0) {
        char *slash = memrchr(hidden->base, '/', strlen(hidden->base) - 1);
        *(slash ? slash + 1 : hidden->base) = '\0';
    }
    hidden->rest = path + strnlen(path, strlen(hidden->base));
    if (memmem(hidden->rest, strlen(hidden->rest), "/..", 3)) {
        errno = ENOENT;
        return gm_file_refused(path, "write");
    }
    GM_TRY(gm_path_join(hidden->root, hidden->base, ".gatemill-XXXXXX"));
    return mkdtemp(hidden->root) ? GM_OK : gm_file_refused(path, "write");
}

// Where a file is drafted and where it goes. Their tails are the same.
typedef struct places {
    char from[PATH_MAX], to[PATH_MAX];
    char *from_tail, *to_tail;
} places;

static gm_status locate(const draft *hidden, const entry *file, places *at) {
    char tail[PATH_MAX];
    GM_TRY(gm_path_join(tail, hidden->rest, file->name));
    GM_TRY(gm_path_join(at->from, hidden->root, tail));
    GM_TRY(gm_path_join(at->to, hidden->base, tail));
    at->from_tail = at->from + strlen(at->from) - strlen(tail);
    at->to_tail = at->to + strlen(at->to) - strlen(tail);
    return GM_OK;
}

static gm_status draft_file(const draft *hidden, const entry *file) {
    places at;
    GM_TRY(locate(hidden, file, &at));
    for (char *slash = at.from_tail; (slash = strchr(slash, '/')); *slash++ = '/') {
        char *twin = at.to_tail + (slash - at.from_tail);
        *slash = *twin = '\0';
        if ((mkdir(at.from, 0777) != 0 && errno != EEXIST) ||
            (access(at.to, W_OK) != 0 && errno != ENOENT))
            return gm_file_refused(at.to, "write");
        *twin = '/';
    }
    FILE *stream = fopen(at.from, "wbe");
    if (!stream)
        return gm_file_refused(at.to, "write");
    bool is_whole = fwrite(file->data, 1, file->size, stream) == file->size;
    return fclose(stream) == 0 && is_whole ? GM_OK : gm_file_refused(at.to, "write");
}

// Moves the file, or the outermost new folder that holds it.
static gm_status publish_file(const draft *hidden, const entry *file) {
    places at;
    GM_TRY(locate(hidden, file, &at));
    if (access(at.from, F_OK) != 0)
        return GM_OK; // it went with its folder
    for (char *slash = at.to_tail; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        if (access(at.to, F_OK) != 0) {
            at.from_tail[slash - at.to_tail] = '\0';
            break;
        }
    }
    return rename(at.from, at.to) == 0 ? GM_OK : gm_file_refused(at.to, "write");
}

static gm_status for_new_files(const gm_folder *folder, const draft *hidden,
                               gm_status (*step)(const draft *, const entry *)) {
    for (const entry *file = folder->first; file; file = file->next)
        if (!file->is_in_place)
            GM_TRY(step(hidden, file));
    return GM_OK;
}

// Whatever can run out of space comes before the first rename.
static gm_status publish(const gm_folder *folder) {
    draft hidden;
    GM_TRY(open_draft(folder->path, &hidden));
    gm_status status = for_new_files(folder, &hidden, draft_file);
    if (status == GM_OK)
        status = for_new_files(folder, &hidden, publish_file);
    if (status == GM_OK)
        remove_obsolete_files(folder);
    gm_folder_remove(hidden.root);
    return status;
}

static gm_status fill_and_publish(gm_folder *folder, gm_folder_writer *writer,
                                  const void *context) {
    GM_TRY(writer(folder, context));
    GM_TRY(gm_folder_add(folder, LIST_NAME, write_list, folder));
    GM_TRY(read_old_list(folder));
    for (entry *file = folder->first; file; file = file->next)
        GM_TRY(check_place(folder, file));
    // Ctrl-C waits for the last rename, and so leaves no draft behind.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    gm_status status = publish(folder);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

gm_status gm_folder_write(const char *path, gm_folder_writer *writer, const void *context) {
    struct stat old;
    if (!path || !*path || !strcmp(path, "-"))
        return GM_FAIL(GM_ERROR_USAGE, "the output is several files; name a folder for them");
    if (lstat(path, &old) == 0 && (stat(path, &old) != 0 || !S_ISDIR(old.st_mode)))
        return GM_FAIL(GM_ERROR_IO, "%s: cannot write: it is not a folder; name another", path);
    gm_folder folder = {.path = path, .last = &folder.first};
    gm_status status = fill_and_publish(&folder, writer, context);
    for (entry *file = folder.first, *next = NULL; file; file = next) {
        next = file->next;
        free(file->data);
        free(file);
    }
    free(folder.old_list);
    return status;
}
