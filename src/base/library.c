// SPDX-License-Identifier: Apache-2.0
#include "base/library.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

void gm_library_folder(char *path) {
    static const char in_this_library;
    Dl_info library = {.dli_fname = ""};
    dladdr(&in_this_library, &library);
    char file[PATH_MAX];
    snprintf(file, sizeof file, "%s", library.dli_fname);
    if (!realpath(dirname(file), path))
        snprintf(path, PATH_MAX, "/");
}
