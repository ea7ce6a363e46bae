// SPDX-License-Identifier: Apache-2.0
// gm_starter_write. A folder is the templates of boards/new/STYLE-LANGUAGE/ and, for what the
// languages share, boards/new/STYLE/. In a file's name, NAME is the kernel's and a last .in is
// dropped. In its text, so is @NAME@, and @new/parts/host.mk@ gives the rule for a host program.
#include "base/library.h"
#include "base/status.h"
#include "base/text.h"
#include "board/template.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

// An xclbin has 63 bytes for "NAME:NAME_1".
#define MOST_NAME_BYTES 30

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

typedef struct starter {
    char name[MOST_NAME_BYTES + 1];
    char shared[64], own[64]; // the templates' folders
    char library[4 * PATH_MAX], include[4 * PATH_MAX];
    gm_variables variables;
} starter;

typedef struct template_file {
    const char *name;
    const gm_variables *variables;
} template_file;

static bool has_templates(const char *prefix) {
    const gm_embedded *file = gm_embedded_files;
    while (file->path && !gm_starts_with(file->path, prefix))
        file++;
    return file->path;
}

static bool is_reserved(const char *name) {
    const gm_embedded *list = gm_embedded_files;
    while (strcmp(list->path, "boards/new/parts/reserved.txt") != 0)
        list++;
    size_t length = strlen(name);
    for (const char *word = strchr(list->text, '\n'); (word = strstr(word + 1, name));)
        if (word[-1] <= ' ' && word[length] <= ' ')
            return true;
    return gm_starts_with(name, "gm_") || gm_starts_with(name, "ap_");
}

static gm_status read_name(const char *folder, char *name) {
    size_t end = strlen(folder);
    while (end && folder[end - 1] == '/')
        end--;
    const char *slash = memrchr(folder, '/', end), *start = slash ? slash + 1 : folder;
    size_t length = (size_t)(folder + end - start);
    if (!length || !strspn(start, LETTERS) || strspn(start, LETTERS "0123456789_") != length ||
        length > MOST_NAME_BYTES || strstr(start, "__") || start[length - 1] == '_')
        return GM_FAIL(
            GM_ERROR_USAGE,
            "the folder's name is also the kernel's, so it must be a letter and up to %d "
            "more letters or digits, with single underscores between, as in my_kernel",
            MOST_NAME_BYTES - 1);
    memcpy(name, start, length);
    if (is_reserved(name))
        return GM_FAIL(GM_ERROR_USAGE,
                       "'%s' has a meaning in Verilog, C or the new files; try my_%s", name, name);
    return GM_OK;
}

// As one word of the shell, in a variable of Make.
static gm_status quote(const char *path, char *word, size_t size) {
    if (strpbrk(path, "\n\\"))
        return GM_FAIL(GM_ERROR_IO,
                       "a Makefile cannot name the library's folder; move it to a path "
                       "with no backslash or line break");
    gm_append(word, size, "'");
    for (; *path; path++) {
        const char *before = *path == '\'' ? "'\\'" : *path == '$' ? "$" : *path == '#' ? "\\" : "";
        gm_append(word, size, "%s%c", before, *path);
    }
    gm_append(word, size, "'");
    return GM_OK;
}

// The header is in the nearest include/ from the library's folder up.
static gm_status find_library(starter *plan) {
    char folder[PATH_MAX], path[PATH_MAX];
    gm_library_folder(folder);
    GM_TRY(quote(folder, plan->library, sizeof plan->library));
    for (char *slash = NULL; (slash = strrchr(folder, '/')); *slash = '\0') {
        GM_TRY(gm_path_join(path, folder, "include/gatemill.h"));
        if (access(path, R_OK) == 0) {
            *strrchr(path, '/') = '\0';
            return quote(path, plan->include, sizeof plan->include);
        }
    }
    return quote("/usr/include", plan->include, sizeof plan->include);
}

static gm_status write_template(FILE *stream, const void *context) {
    const template_file *file = context;
    gm_template_write(stream, file->name, file->variables);
    return GM_OK;
}

static gm_status add_files(gm_folder *folder, const void *context) {
    const starter *plan = context;
    for (const gm_embedded *file = gm_embedded_files; file->path; file++) {
        const char *prefix = gm_starts_with(file->path, plan->own) ? plan->own : plan->shared;
        if (!gm_starts_with(file->path, prefix))
            continue;
        const char *tail = file->path + strlen(prefix), *mark = strstr(tail, "NAME");
        char name[PATH_MAX];
        if (mark)
            snprintf(name, sizeof name, "%.*s%s%s", (int)(mark - tail), tail, plan->name, mark + 4);
        else
            snprintf(name, sizeof name, "%s", tail);
        char *extension = strrchr(name, '.');
        if (extension && !strcmp(extension, ".in"))
            *extension = '\0';
        GM_TRY(gm_folder_add(folder, name, write_template,
                             &(template_file){strchr(file->path, '/') + 1, &plan->variables}));
    }
    return GM_OK;
}

gm_status gm_starter_write(const char *folder, const gm_starter_options *options) {
    const char *style = options && options->style ? options->style : "stream";
    const char *language = options && options->language ? options->language : "verilog";
    starter plan = {0};
    GM_TRY(read_name(folder ? folder : "", plan.name));
    snprintf(plan.shared, sizeof plan.shared, "boards/new/%.20s/", style);
    snprintf(plan.own, sizeof plan.own, "boards/new/%.20s-%.20s/", style, language);
    if (!has_templates(plan.own))
        return GM_FAIL(GM_ERROR_USAGE,
                       "there is no %.20s kernel in %.20s; the styles are stream and buffers, and "
                       "the languages verilog and c",
                       style, language);
    GM_TRY(find_library(&plan));
    gm_variable_set(&plan.variables, "NAME", plan.name);
    gm_variable_set(&plan.variables, "LIBRARY_FOLDER", plan.library);
    gm_variable_set(&plan.variables, "INCLUDE_FOLDER", plan.include);
    return gm_folder_write(folder, add_files, &plan);
}
