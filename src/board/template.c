// SPDX-License-Identifier: Apache-2.0
#include "board/template.h"

#include "base/status.h"
#include "base/text.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum {
    NAME_BYTES = 128,
};

static const char WORD_LETTERS[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

static bool is_word(const char *text, size_t length, const char *word) {
    return strlen(word) == length && !memcmp(text, word, length);
}

// ---- Variables ----------------------------------------------------------------------------------

static size_t place_of(const gm_variables *variables, const char *name, size_t length) {
    size_t place = 0;
    while (place < variables->count && !is_word(name, length, variables->all[place].name))
        place++;
    return place;
}

static const char *value_of(const gm_variables *variables, const char *name, size_t length) {
    const struct gm_variable *found = variables->all + place_of(variables, name, length);
    if (found == variables->all + variables->count)
        return NULL;
    return found->text ? found->text : found->digits;
}

static struct gm_variable *set(gm_variables *variables, const char *name, const char *text) {
    size_t place = place_of(variables, name, strlen(name));
    assert(place < GM_MAX_VARIABLES);
    variables->count += place == variables->count;
    struct gm_variable *variable = &variables->all[place];
    snprintf(variable->name, sizeof variable->name, "%s", name);
    variable->text = text;
    return variable;
}

void gm_variable_set(gm_variables *variables, const char *name, const char *text) {
    set(variables, name, text ? text : "");
}

void gm_variable_set_number(gm_variables *variables, const char *name, size_t number) {
    struct gm_variable *variable = set(variables, name, NULL);
    snprintf(variable->digits, sizeof variable->digits, "%zu", number);
}

// ---- Templates ----------------------------------------------------------------------------------

static const char *find_template(const char *name, size_t length) {
    for (const gm_embedded *file = gm_embedded_files; file->path; file++)
        if (gm_starts_with(file->path, "boards/") &&
            is_word(name, length, strchr(file->path, '/') + 1))
            return file->text;
    return NULL;
}

// Any other @ stays, as in Make's $@ and a device tree's addresses.
static void expand(FILE *stream, const char *text, const gm_variables *variables) {
    for (; *text; text++) {
        size_t length = *text == '@' ? strcspn(text + 1, "@\n") : 0;
        bool is_marked = length && text[length + 1] == '@';
        const char *value = is_marked ? value_of(variables, text + 1, length) : NULL;
        const char *part = is_marked ? find_template(text + 1, length) : NULL;
        if (value) {
            fputs(value, stream);
            text += length + 1;
        } else if (part) {
            expand(stream, part, variables);
            text += length + 1 + (text[length + 2] == '\n');
        } else {
            fputc(*text, stream);
        }
    }
}

void gm_template_write(FILE *stream, const char *name, const gm_variables *variables) {
    expand(stream, find_template(name, strlen(name)), variables);
}

typedef struct source {
    const char *text;
    const gm_variables *variables;
} source;

static gm_status write_template(FILE *stream, const void *context) {
    const source *file = context;
    expand(stream, file->text, file->variables);
    return GM_OK;
}

// ---- RTL ----------------------------------------------------------------------------------------

static const char *file_name(const gm_embedded *file) {
    return strrchr(file->path, '/') + 1;
}

static const gm_embedded *find_rtl(const char *stem, size_t length, const char *extension) {
    for (const gm_embedded *file = gm_embedded_files; file->path; file++)
        if (gm_starts_with(file->path, "rtl/") && !strncmp(file_name(file), stem, length) &&
            !strcmp(file_name(file) + length, extension))
            return file;
    return NULL;
}

// Headers are written in place: no two tools agree on where to look for them.
static gm_status write_rtl(FILE *stream, const void *context) {
    const source *file = context;
    for (const char *line = file->text, *end = NULL; *line; line = end) {
        end = strchrnul(line, '\n');
        end += *end == '\n';
        const char *code = line + strspn(line, " "), *value = NULL;
        char name[NAME_BYTES];
        int from = 0, to = 0;
        if (gm_starts_with(code, "`include") && sscanf(code, "`include \"%127[^\"]", name) == 1) {
            GM_TRY(write_rtl(stream, &(source){find_rtl(name, strlen(name), "")->text, NULL}));
        } else if (file->variables &&
                   sscanf(code, "parameter int %127s = %n%*u%n", name, &from, &to) == 1 && to &&
                   (value = value_of(file->variables, name, strlen(name)))) {
            fprintf(stream, "%.*s%s%.*s", (int)(code - line) + from, line, value,
                    (int)(end - code) - to, code + to);
        } else {
            fwrite(line, 1, (size_t)(end - line), stream);
        }
    }
    return GM_OK;
}

// Marks the modules and packages that the text names, and those that they name.
static void mark_needed(const char *text, bool *is_needed) {
    while (*text) {
        size_t length = strspn(text, WORD_LETTERS);
        const gm_embedded *file =
            gm_starts_with(text, "gm_") ? find_rtl(text, length, ".sv") : NULL;
        if (file && !is_needed[file - gm_embedded_files]) {
            is_needed[file - gm_embedded_files] = true;
            mark_needed(file->text, is_needed);
        }
        text = gm_starts_with(text, "//") ? strchrnul(text, '\n') : text + (length ? length : 1);
    }
}

gm_status gm_rtl_add(gm_folder *folder, const char *const *modules, size_t count,
                     const gm_variables *variables) {
    size_t files = 0;
    while (gm_embedded_files[files].path)
        files++;
    bool *is_needed = calloc(files + 1, sizeof *is_needed);
    if (!is_needed)
        return GM_OUT_OF_MEMORY();
    for (size_t index = 0; index < count; index++)
        mark_needed(modules[index], is_needed);

    gm_status status = GM_OK;
    for (size_t index = 0; index < files && status == GM_OK; index++) {
        if (!is_needed[index])
            continue;
        const char *name = file_name(&gm_embedded_files[index]);
        source file = {gm_embedded_files[index].text, NULL};
        for (size_t module = 0; module < count; module++)
            if (is_word(name, strcspn(name, "."), modules[module]))
                file.variables = variables;
        char path[NAME_BYTES];
        snprintf(path, sizeof path, "rtl/%s%s", strstr(name, "_pkg.") ? "0_" : "", name);
        status = gm_folder_add(folder, path, write_rtl, &file);
    }
    free(is_needed);
    return status;
}

gm_status gm_templates_add(gm_folder *folder, const char *group, const gm_variables *variables) {
    char prefix[NAME_BYTES];
    int length = snprintf(prefix, sizeof prefix, "boards/%s/", group);
    for (const gm_embedded *file = gm_embedded_files; file->path; file++)
        if (gm_starts_with(file->path, prefix))
            GM_TRY(gm_folder_add(folder, file->path + length, write_template,
                                 &(source){file->text, variables}));
    return GM_OK;
}
