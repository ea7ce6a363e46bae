// SPDX-License-Identifier: Apache-2.0
// gm_project_write: from the options to the values that the templates and the RTL take.
#include "base/memory.h"
#include "base/status.h"
#include "base/text.h"
#include "board/board.h"
#include "board/project_kernel.h"
#include "board/target.h"
#include "board/template.h"
#include "board/xillybus_core.h"

#include <ctype.h>
#include <limits.h>
#include <unistd.h>

enum {
    HBM_BANKS = 32
};

// As text, so that a new parameter of the engine needs no change here.
static const struct shape {
    const char *name, *parameters;
} SHAPES[] = {
#define SHAPE(id, ...) {#id, #__VA_ARGS__},
#include "board/shapes.def"
};

static const struct subset {
    const char *name;
    const char *zeroed[3];
} SUBSETS[] = {
    {"kmeans", {"RUNS_NETWORKS", "SUM_WORDS", "PERCEPTRON_INPUTS"}},
    {"kmeans-fit", {"RUNS_NETWORKS", "PERCEPTRON_INPUTS"}},
    {"inference", {"SUM_WORDS", "PERCEPTRON_INPUTS"}},
};

static const char ENGINE_NOTE[] = "The engine's shape is the default parameters of "
                                  "`rtl/gm_engine.sv`. The host reads it from the\n"
                                  "board, so a smaller shape needs no other change.";
static const char OWN_NOTE[] =
    "The project holds a copy of your kernel, so write it again after a change to the original. A\n"
    "program opens the board with `?kernel=own` after its name.";

typedef struct plan {
    const gm_board *board;
    const gm_chip *chip;
    const gm_flow *flow;
    const char *xillybus_core, *kernel;
    gm_project_info *info;
    gm_variables variables;
    char banks[HBM_BANKS * 48];
} plan;

static bool uses_xillybus(const plan *project) {
    return strcmp(project->flow->link, "xillybus") == 0;
}

static gm_status choose(const char *board, const gm_project_options *options, plan *project) {
    GM_TRY(gm_board_find(board, &project->board));
    GM_TRY(gm_chip_find(board, &project->chip));
    GM_TRY(gm_flow_find(board, options->link, &project->flow));
    const gm_engine_shape *shape = project->board->engine;
    gm_project_info *info = project->info;
    *info = (gm_project_info){
        .board = project->board->name,
        .link = project->flow->link,
        .device = project->flow->device,
        .units = options->units ? options->units : 1,
        .stream_bits = options->stream_bits ? options->stream_bits : shape->stream_bits,
        .clock_mhz = shape->clock_khz / 1e3,
    };
    if (info->units > project->board->most_units)
        return GM_FAIL(GM_ERROR_USAGE, "%s takes at most %u unit%s; lower --units", info->board,
                       project->board->most_units, project->board->most_units == 1 ? "" : "s");
    if (info->stream_bits != shape->stream_bits &&
        !(uses_xillybus(project) && info->stream_bits == 64))
        return GM_FAIL(GM_ERROR_USAGE, "--stream-bits must be %u%s on %s with %s",
                       shape->stream_bits, uses_xillybus(project) ? " or 64" : "", info->board,
                       info->link);
    if (options->xillybus_core && !uses_xillybus(project))
        return GM_FAIL(GM_ERROR_USAGE, "%s with %s has no use for --xillybus-core", info->board,
                       info->link);
    if (options->kernel && (options->only || info->units > 1))
        return GM_FAIL(GM_ERROR_USAGE, "%s is for the engine, so it does not go with --kernel",
                       options->only ? "--only" : "--units");
    project->xillybus_core = options->xillybus_core;
    project->kernel = options->kernel;
    return GM_OK;
}

static void set_shape(gm_variables *variables, const char *name) {
    const struct shape *shape = SHAPES;
    while (strcmp(shape->name, name) != 0)
        shape++;
    for (const char *field = shape->parameters; (field = strchr(field, '.')); field++) {
        char parameter[sizeof variables->all->name] = "";
        for (size_t index = 0; field[index + 1] != ' ' && index + 1 < sizeof parameter; index++)
            parameter[index] =
                (char)(islower(field[index + 1]) ? field[index + 1] - 'a' + 'A' : field[index + 1]);
        gm_variable_set_number(variables, parameter, strtoul(strchr(field, '=') + 1, NULL, 10));
    }
}

static gm_status keep_only(gm_variables *variables, const char *name) {
    char names[128] = "";
    for (const struct subset *subset = SUBSETS; subset < SUBSETS + GM_COUNT_OF(SUBSETS); subset++) {
        gm_append(names, sizeof names, "%s%s", *names ? ", " : "", subset->name);
        if (strcmp(name, subset->name) != 0)
            continue;
        for (size_t index = 0; index < GM_COUNT_OF(subset->zeroed) && subset->zeroed[index];
             index++)
            gm_variable_set_number(variables, subset->zeroed[index], 0);
        return GM_OK;
    }
    return GM_FAIL(GM_ERROR_USAGE, "--only takes one of %s, not '%.100s'", names, name);
}

static void set_variables(plan *project) {
    gm_variables *variables = &project->variables;
    const gm_project_info *info = project->info;
    set_shape(variables, project->board->engine->name);
    gm_variable_set_number(variables, "STREAM_BITS", info->stream_bits);
    gm_variable_set_number(variables, "DSP48E2_CASCADE", project->chip->family->has_dsp48e2);
    gm_variable_set_number(variables, "CLOCK_MHZ", project->board->engine->clock_khz / 1000);
    gm_variable_set_number(variables, "MEMORY_BYTES", project->board->memory_bytes);
    gm_variable_set_number(variables, "UNITS", info->units);
    gm_variable_set(variables, "KERNEL", project->kernel ? "gm_own_kernel" : "gm_engine");
    gm_variable_set(variables, "USE", project->kernel ? "stream IN -o OUT" : "run MODEL DATA");
    gm_variable_set(variables, "KERNEL_NOTE", project->kernel ? OWN_NOTE : ENGINE_NOTE);
    gm_variable_set(variables, "BOARD", info->board);
    gm_variable_set(variables, "LINK", info->link);
    gm_variable_set(variables, "SHELL", project->flow->shell);
    gm_variable_set(variables, "TITLE", project->chip->title);
    gm_variable_set(variables, "PART", project->chip->part);
    gm_variable_set(variables, "PLATFORM", project->chip->platform);
    for (unsigned unit = 0; unit < info->units; unit++)
        gm_append(project->banks, sizeof project->banks, "%ssp=gatemill_%u.m_axi_gmem:HBM[%u]",
                  unit ? "\n" : "", unit + 1, unit * HBM_BANKS / info->units);
    gm_variable_set(variables, "BANKS", project->banks);
}

static gm_status add_xillybus(gm_folder *folder, const plan *project) {
    gm_project_info *info = project->info;
    bool has_bundle = false;
    if (project->xillybus_core)
        GM_TRY(
            gm_xillybus_core_add(folder, project->xillybus_core, info->stream_bits, &has_bundle));
    if (has_bundle)
        return GM_OK;
    FILE *stream = fmemopen(info->missing, sizeof info->missing, "w");
    if (!stream)
        return GM_OUT_OF_MEMORY();
    if (project->xillybus_core)
        fputs(
            "The core is in place, but the PCIe block comes with the vendor's demo bundle for the "
            "AC701.\nUnpack that beside the core, and run this command again.\n",
            stream);
    else
        gm_template_write(stream, "parts/xillybus_steps.txt", &project->variables);
    fclose(stream);
    return GM_OK;
}

static gm_status add_files(gm_folder *folder, const void *context) {
    const plan *project = context;
    const gm_flow *flow = project->flow;
    const char *modules[] = {project->kernel ? "gm_adapter" : "gm_engine", flow->shell};
    if (project->kernel)
        GM_TRY(gm_project_add_kernel(folder, project->kernel, project->chip, flow,
                                     &project->variables, project->info));
    GM_TRY(gm_rtl_add(folder, modules, GM_COUNT_OF(modules), &project->variables));
    GM_TRY(gm_templates_add(folder, "common", &project->variables));
    for (size_t index = 0; index < GM_COUNT_OF(flow->templates) && flow->templates[index]; index++)
        GM_TRY(gm_templates_add(folder, flow->templates[index], &project->variables));
    return uses_xillybus(project) ? add_xillybus(folder, project) : GM_OK;
}

gm_status gm_project_write(const char *folder, const char *board, const gm_project_options *options,
                           gm_project_info *info) {
    static const gm_project_options defaults;
    if (!board)
        return GM_FAIL(GM_ERROR_USAGE, "the board is NULL");
    options = options ? options : &defaults;
    gm_project_info unasked;
    plan project = {.info = info ? info : &unasked};
    GM_TRY(choose(board, options, &project));
    // The copy in an earlier project may be the user's only one.
    char earlier_core[PATH_MAX];
    if (folder && uses_xillybus(&project) && !project.xillybus_core) {
        GM_TRY(gm_path_join(earlier_core, folder, "xillybus/core/.."));
        project.xillybus_core = access(earlier_core, F_OK) == 0 ? earlier_core : NULL;
    }
    set_variables(&project);
    if (options->only)
        GM_TRY(keep_only(&project.variables, options->only));
    return gm_folder_write(folder, add_files, &project);
}
