// SPDX-License-Identifier: Apache-2.0
#include "arguments.h"
#include "describe.h"
#include "inputs.h"
#include "report.h"

static const double USUAL_REDONE_SHARE = 0.02;

static cli_option output_option = {"output", "FILE.gm", "write the compiled model here", 'o',
                                   .role = CLI_OUTPUT};
static cli_option plot_option = {"plot", "FILE.svg", "draw the deviation of each layer",
                                 .role = CLI_OUTPUT};

static cli_status compile_and_save(const char *path, cli_model *loaded, gm_table **table) {
    CLI_TRY(cli_model_load(path, loaded));
    CLI_TRY(cli_model_read_rows(loaded, cli_calibrate_option.value, table));
    CLI_TRY(cli_model_compile(loaded, *table, cli_calibrate_option.value));
    CLI_TRY(cli_check(gm_model_save(loaded->model, output_option.value)));
    if (plot_option.value)
        CLI_TRY(cli_check(gm_model_plot(loaded->model, plot_option.value)));
    cli_summarise("wrote %s", output_option.value);
    if (loaded->info.redone_share > USUAL_REDONE_SHARE)
        cli_warn("the host would redo %.1f%% of rows like these, which slows a device down",
                 100 * loaded->info.redone_share);
    return cli_describe(loaded->model);
}

static cli_status compile(char *const *operands) {
    if (!cli_calibrate_option.value || !output_option.value)
        return CLI_FAIL(CLI_WRONG_USAGE, "%s is missing; usage: gatemill compile %s",
                        output_option.value ? "--calibrate" : "-o", cli_compile.usage);
    CLI_TRY(cli_require_file(&output_option));
    CLI_TRY(cli_require_file(&plot_option));
    cli_model loaded;
    gm_table *table = NULL;
    cli_status status = compile_and_save(operands[0], &loaded, &table);
    gm_table_free(table);
    gm_model_free(loaded.model);
    return status;
}

const cli_command cli_compile = {
    .name = "compile",
    .usage = "MODEL --calibrate DATA -o FILE.gm [OPTION...]",
    .purpose = "Fix a model's number formats from sample rows, and save it for any device.",
    .operands = {"MODEL"},
    .options = (cli_option *const[]){&output_option, CLI_MODEL_OPTIONS, &plot_option,
                                     CLI_DATA_OPTIONS, NULL},
    .run = compile,
};
