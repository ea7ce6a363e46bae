// SPDX-License-Identifier: Apache-2.0
#include "board/design.h"

#include "base/memory.h"
#include "base/status.h"
#include "base/text.h"
#include "board/board.h"

#include <cjson/cJSON.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_JSON_BYTES = 64 << 20
};

// Names go into Yosys's script, where anything else could be a command.
static bool is_plain(const char *name) {
    size_t length =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-");
    return length && !name[length] && length < GM_MODULE_BYTES && *name != '-' && *name != '.';
}

static gm_status read_name(const cJSON *json, const char *field, char *name) {
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(json, field));
    if (!text || !is_plain(text))
        return GM_FAIL(GM_ERROR_INPUT, "\"%s\" must be a name of letters, digits, _, . and -",
                       field);
    snprintf(name, GM_MODULE_BYTES, "%s", text);
    return GM_OK;
}

static gm_status read_project(const cJSON *json, const char *folder, gm_design *design,
                              char *pattern) {
    char name[GM_MODULE_BYTES], link[GM_MODULE_BYTES];
    const gm_board *board = NULL;
    GM_TRY(read_name(json, "board", name));
    GM_TRY(read_name(json, "link", link));
    GM_TRY(read_name(json, "kernel", design->kernel));
    GM_TRY(read_name(json, "shell", design->shell));
    GM_TRY(gm_board_find(name, &board));
    GM_TRY(gm_chip_find(name, &design->chip));
    GM_TRY(gm_flow_find(name, link, &design->flow));
    double units = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(json, "units"));
    if (!(units >= 1 && units <= board->most_units && units == (unsigned)units))
        return GM_FAIL(GM_ERROR_INPUT, "\"units\" must be from 1 to %u", board->most_units);
    design->units = (unsigned)units;
    char script[PATH_MAX], result[PATH_MAX];
    GM_TRY(gm_path_join(script, folder, "hls.mk"));
    GM_TRY(gm_path_join(result, folder, "rtl/gm_hls_kernel.v"));
    if (access(script, F_OK) == 0 && access(result, F_OK) != 0)
        design->language = GM_DESIGN_C;
    // A board's top levels hold the vendor's cores.
    snprintf(pattern, GM_MODULE_BYTES, "!(gatemill*).@(sv|v|vhd|vhdl|vh|svh|h|hex|mem|dat)");
    return gm_path_join(design->source_folder, folder, "rtl");
}

// Leaves the chip NULL for the family "generic".
static gm_status read_model(const cJSON *json, const char *folder, gm_design *design,
                            char *pattern) {
    static const char *const LANGUAGES[] = {"verilog", "vhdl", "c"};
    char language[GM_MODULE_BYTES], family[GM_MODULE_BYTES];
    GM_TRY(read_name(json, "name", design->kernel));
    GM_TRY(read_name(json, "source", pattern));
    GM_TRY(read_name(json, "language", language));
    GM_TRY(read_name(json, "family", family));
    while (strcmp(language, LANGUAGES[design->language]) != 0)
        if (++design->language == GM_COUNT_OF(LANGUAGES))
            return GM_FAIL(GM_ERROR_INPUT, "there is no language '%s'", language);
    design->chip = gm_chip_of_family(family);
    if (!design->chip && strcmp(family, "generic") != 0)
        return GM_FAIL(GM_ERROR_INPUT, "there is no family '%s'", family);
    return gm_path_join(design->source_folder, folder, "");
}

static gm_status read_description(const char *folder, gm_design *design, char *path,
                                  char *pattern) {
    struct stat file;
    if (stat(folder, &file) != 0)
        return gm_file_refused(folder, "read");
    GM_TRY(gm_path_join(path, folder, "project.json"));
    bool is_project = access(path, F_OK) == 0;
    if (!is_project)
        GM_TRY(gm_path_join(path, folder, "model.json"));
    if (access(path, F_OK) != 0)
        return GM_FAIL(GM_ERROR_INPUT,
                       "%s: there is no project.json or model.json in it; name a folder from "
                       "`gatemill project` or `gatemill hdl`",
                       folder);
    char *text = NULL;
    GM_TRY(gm_file_read_text(path, MAX_JSON_BYTES, &text));
    cJSON *json = cJSON_Parse(text);
    free(text);
    gm_status status = json
                           ? (is_project ? read_project : read_model)(json, folder, design, pattern)
                           : GM_FAIL(GM_ERROR_INPUT, "it is not JSON in UTF-8");
    cJSON_Delete(json);
    if (status == GM_OK)
        return GM_OK;
    gm_prefix_error("%s", path);
    return GM_ERROR_INPUT;
}

static gm_status choose_board(const char *board, gm_design *design) {
    const gm_chip *written = design->chip;
    if (!board) {
        design->chip = written ? written : gm_chip_of_family("xc7");
        return GM_OK;
    }
    GM_TRY(gm_chip_find(board, &design->chip));
    if (written &&
        (design->flow ? written != design->chip : written->family != design->chip->family))
        return GM_FAIL(GM_ERROR_USAGE, "the folder was written for %s; write one for %s",
                       design->flow ? written->board : written->family->name, design->chip->board);
    return GM_OK;
}

static gm_status note_change(const char *path, gm_design *design) {
    struct stat file;
    if (stat(path, &file) != 0)
        return gm_file_refused(path, "read");
    design->changed = GM_MAX(design->changed, file.st_mtime);
    return GM_OK;
}

static gm_status check_sources(const char *pattern, gm_design *design) {
    if (!design->sources.count)
        return GM_FAIL(GM_ERROR_INPUT, "%s: there is no %s in it; write the folder again",
                       design->source_folder, design->flow ? "*.sv" : pattern);
    for (size_t index = 0; index < design->sources.count; index++) {
        char path[PATH_MAX];
        GM_TRY(gm_path_join(path, design->source_folder, design->sources.all[index]));
        if (!is_plain(design->sources.all[index]))
            return GM_FAIL(GM_ERROR_INPUT, "%s: rename it with only letters, digits, _, . and -",
                           path);
        GM_TRY(note_change(path, design));
    }
    return GM_OK;
}

gm_status gm_design_read(const char *folder, const char *board, gm_design *design) {
    char path[PATH_MAX], pattern[GM_MODULE_BYTES];
    *design = (gm_design){.units = 1};
    GM_TRY(read_description(folder, design, path, pattern));
    GM_TRY(note_change(path, design));
    GM_TRY(choose_board(board, design));
    GM_TRY(gm_folder_list(design->source_folder, pattern, &design->sources));
    gm_status status = check_sources(pattern, design);
    if (status != GM_OK)
        gm_names_free(&design->sources);
    return status;
}
