// SPDX-License-Identifier: Apache-2.0
#include "link/sim_module.h"

#include "base/status.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>

gm_status gm_sim_module_load(const char *name, const char *symbol, const void **table) {
    static const char in_this_library;
    Dl_info library = {.dli_fname = ""};
    dladdr(&in_this_library, &library);
    char path[PATH_MAX], file[PATH_MAX];
    snprintf(path, sizeof path, "%s", library.dli_fname);
    snprintf(file, sizeof file, "%s/libgatemill-sim-%s.so", dirname(path), name);
    void *module = dlopen(file, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    *table = module ? dlsym(module, symbol) : NULL;
    if (!*table)
        return GM_FAIL(GM_ERROR_DEVICE,
                       "the simulator is not built; install Verilator and run `make` (%s)",
                       dlerror());
    dlclose(module);
    return GM_OK;
}
