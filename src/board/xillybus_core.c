// SPDX-License-Identifier: Apache-2.0
#include "board/xillybus_core.h"

#include "base/memory.h"
#include "base/status.h"
#include "base/text.h"

#include <fts.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SEARCHED_LEVELS = 5,
    COPIED_LEVELS = 8,
    MAX_FILE_BYTES = 64 << 20,
};

typedef struct search {
    gm_folder *folder;
    unsigned stream_bits;
    char bundle[PATH_MAX];
    char core[PATH_MAX], netlist[PATH_MAX]; // the folder of its wrappers, and a file
    char unsuited[PATH_MAX];                // a wrapper that has other streams
} search;

typedef gm_status visitor(search *found, const FTSENT *file);

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static gm_status visit_files(const char *path, int levels, visitor *visit, search *found) {
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!walk)
        return gm_file_refused(path, "read");
    gm_status status = GM_OK;
    for (FTSENT *file = NULL; status == GM_OK && (file = fts_read(walk));) {
        // Hidden files are the system's, and vivado/ is an earlier build of the demo.
        if (file->fts_level && (file->fts_level > levels || file->fts_name[0] == '.' ||
                                !strcmp(file->fts_name, "vivado")))
            fts_set(walk, file, FTS_SKIP);
        else if (file->fts_info == FTS_F)
            status = visit(found, file);
    }
    fts_close(walk);
    return status;
}

static bool has_file(const char *folder, const char *name, char *path) {
    return gm_path_join(path, folder, name) == GM_OK && access(path, F_OK) == 0;
}

// ---- Finding ------------------------------------------------------------------------------------

static gm_status has_streams(const char *wrapper, unsigned bits, bool *has_both) {
    char *text = NULL, down[64], up[64];
    GM_TRY(gm_file_read_text(wrapper, MAX_FILE_BYTES, &text));
    snprintf(down, sizeof down, "user_w_write_%u_data", bits);
    snprintf(up, sizeof up, "user_r_read_%u_data", bits);
    *has_both = strstr(text, down) && strstr(text, up);
    free(text);
    return GM_OK;
}

static gm_status consider_core(search *found, const char *wrapper, const char *folder) {
    // Beside the wrappers in a download from the factory, which is preferred; apart in a bundle.
    static const char *const NETLISTS[] = {"xillybus_core.edf", "xillybus_core.ngc",
                                           "../../core/xillybus_core.edf",
                                           "../../core/xillybus_core.ngc"};
    bool suits = false;
    GM_TRY(has_streams(wrapper, found->stream_bits, &suits));
    if (!suits)
        return gm_path_join(found->unsuited, "", wrapper);
    for (size_t index = 0; index < GM_COUNT_OF(NETLISTS); index++) {
        char netlist[PATH_MAX];
        if (has_file(folder, NETLISTS[index], netlist) &&
            (!*found->netlist || NETLISTS[index][0] != '.')) {
            GM_TRY(gm_path_join(found->netlist, "", netlist));
            return gm_path_join(found->core, "", folder);
        }
    }
    return *found->core ? GM_OK : gm_path_join(found->core, "", folder);
}

static gm_status consider(search *found, const FTSENT *file) {
    char folder[PATH_MAX], path[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", file->fts_pathlen - file->fts_namelen, file->fts_path);
    if (!strcmp(file->fts_name, "xillybus.v"))
        return consider_core(found, file->fts_path, folder);
    if (!strcmp(file->fts_name, "xillydemo-vivado.tcl") && !*found->bundle &&
        has_file(folder, "../verilog/xillydemo-vivado.tcl", path))
        return gm_path_join(found->bundle, folder, "../");
    return GM_OK;
}

static gm_status find(const char *path, search *found) {
    struct stat folder;
    if (stat(path, &folder) != 0)
        return gm_file_refused(path, "read");
    if (!S_ISDIR(folder.st_mode))
        return GM_FAIL(GM_ERROR_INPUT, "%s: not a folder; unpack the Xillybus core into one", path);
    GM_TRY(visit_files(path, SEARCHED_LEVELS, consider, found));
    if (!*found->core && *found->unsuited)
        return GM_FAIL(GM_ERROR_INPUT,
                       "%s: this core lacks xillybus_write_%u or xillybus_read_%u; change "
                       "--stream-bits, or generate a core with those two streams",
                       found->unsuited, found->stream_bits, found->stream_bits);
    if (!*found->core)
        return GM_FAIL(GM_ERROR_INPUT,
                       "%s: there is no xillybus.v in it; leave out --xillybus-core to see how to "
                       "get the core",
                       path);
    if (!*found->netlist)
        return GM_FAIL(GM_ERROR_INPUT,
                       "%s: xillybus.v is there, but not the netlist xillybus_core.edf or .ngc; "
                       "unpack the whole core",
                       found->core);
    return GM_OK;
}

// ---- Copying ------------------------------------------------------------------------------------

static gm_status copy(gm_folder *folder, const char *from, const char *subfolder,
                      const char *name) {
    char to[PATH_MAX];
    GM_TRY(gm_path_join(to, subfolder, name));
    return gm_folder_add_copy(folder, to, from);
}

static gm_status copy_from_bundle(search *found, const FTSENT *file) {
    const char *name = file->fts_path + strlen(found->bundle);
    if (!strcmp(name, "verilog/src/xillybus.v") || !strcmp(name, "verilog/src/xillybus_core.v"))
        return GM_OK;
    return copy(found->folder, file->fts_path, "xillybus", name);
}

gm_status gm_xillybus_core_add(gm_folder *folder, const char *path, unsigned stream_bits,
                               bool *has_bundle) {
    static const char *const WRAPPERS[] = {"xillybus.v", "xillybus_core.v"};
    static const char *const BUNDLE_PARTS[] = {"verilog", "vivado-essentials"};
    search found = {.folder = folder, .stream_bits = stream_bits};
    char from[PATH_MAX];
    GM_TRY(find(path, &found));
    GM_TRY(copy(folder, found.netlist, "xillybus/core", strrchr(found.netlist, '/') + 1));
    for (size_t index = 0; index < GM_COUNT_OF(WRAPPERS); index++) {
        GM_TRY(gm_path_join(from, found.core, WRAPPERS[index]));
        GM_TRY(copy(folder, from, "xillybus/verilog/src", WRAPPERS[index]));
    }
    *has_bundle = *found.bundle;
    for (size_t index = 0; *has_bundle && index < GM_COUNT_OF(BUNDLE_PARTS); index++) {
        if (!has_file(found.bundle, BUNDLE_PARTS[index], from))
            return gm_file_refused(from, "read");
        GM_TRY(visit_files(from, COPIED_LEVELS, copy_from_bundle, &found));
    }
    return GM_OK;
}
