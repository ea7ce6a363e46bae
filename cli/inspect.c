// SPDX-License-Identifier: Apache-2.0
#include "describe.h"
#include "inputs.h"
#include "report.h"

static cli_status inspect(char *const *operands) {
    gm_model *model = NULL;
    gm_model_options options = {.variable = cli_variable_option.value};
    CLI_TRY(cli_check(gm_model_load_with(operands[0], &options, &model)));
    cli_status status = cli_describe(model);
    gm_model_free(model);
    return status;
}

const cli_command cli_inspect = {
    .name = "inspect",
    .usage = "MODEL [--variable NAME]",
    .purpose = "Show a model's inputs, layers, what was folded and, once compiled, number formats.",
    .operands = {"MODEL"},
    .options = (cli_option *const[]){&cli_variable_option, NULL},
    .run = inspect,
};
