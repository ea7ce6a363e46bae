// SPDX-License-Identifier: Apache-2.0
#include "link/sim_module.h"

#include "base/library.h"
#include "base/status.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

gm_status gm_sim_module_load(const char *name, const char *symbol, const void **table) {
    char folder[PATH_MAX], file[PATH_MAX + NAME_MAX];
    gm_library_folder(folder);
    snprintf(file, sizeof file, "%s/libgatemill-sim-%s.so", folder, name);
    void *module = dlopen(file, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    *table = module ? dlsym(module, symbol) : NULL;
    if (!*table)
        return GM_FAIL(GM_ERROR_DEVICE,
                       "the simulator is not built; install Verilator and run `make` (%s)",
                       dlerror());
    dlclose(module);
    return GM_OK;
}
