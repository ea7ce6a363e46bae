// SPDX-License-Identifier: Apache-2.0
// The files of rtl/ and boards/ that the library carries, and how a project's values get into them.
#pragma once

#include "base/folder.h"

typedef struct gm_embedded {
    const char *path; // as in the source tree
    const char *text;
} gm_embedded;

extern const gm_embedded gm_embedded_files[]; // ends in a NULL path

#define GM_MAX_VARIABLES 40

typedef struct gm_variables {
    size_t count;
    struct gm_variable {
        char name[32];
        char digits[24];
        const char *text; // NULL for a number
    } all[GM_MAX_VARIABLES];
} gm_variables;

// These replace an earlier value. The text is not copied.
void gm_variable_set(gm_variables *variables, const char *name, const char *text);
void gm_variable_set_number(gm_variables *variables, const char *name, size_t number);

// Writes boards/<name>. In it, @NAME@ is a variable, and @parts/FILE@ another template.
void gm_template_write(FILE *stream, const char *name, const gm_variables *variables);

// Adds all the templates of boards/<group>/.
gm_status gm_templates_add(gm_folder *folder, const char *group, const gm_variables *variables);

// Adds the modules, and all that they need, to a flat rtl/ in which the packages sort first. A
// parameter of these modules takes the variable of its name as its default.
gm_status gm_rtl_add(gm_folder *folder, const char *const *modules, size_t count,
                     const gm_variables *variables);
