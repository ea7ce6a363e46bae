// SPDX-License-Identifier: Apache-2.0
#include "board/vhdl.h"

#include "base/status.h"
#include "base/tool.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

bool gm_is_vhdl(const char *name) {
    return fnmatch("*.@(vhd|vhdl)", name, FNM_EXTMATCH) == 0;
}

gm_status gm_vhdl_translate(const char *folder, const char *prefix, const gm_names *names,
                            const char *output) {
    static const gm_tool ghdl = {"GHDL", {"ghdl"}, "install GHDL, which reads VHDL"};
    char path[PATH_MAX];
    GM_TRY(gm_path_join(path, folder, "ghdl.options"));
    FILE *options = fopen(path, "we");
    if (!options)
        return gm_file_refused(path, "write");
    fputs("--synth\n--std=08\n-frelaxed\n-fsynopsys\n--latches\n--no-formal\n--out=verilog\n",
          options);
    for (size_t index = 0; index < names->count; index++)
        if (gm_is_vhdl(names->all[index]))
            fprintf(options, "./%s%s\n", prefix, names->all[index]);
    fputs("-e\n", options);
    if (fclose(options) != 0)
        return gm_file_refused(path, "write");
    return gm_tool_run(&ghdl, folder, output, (const char *const[]){"@ghdl.options", NULL});
}
