// SPDX-License-Identifier: Apache-2.0
#include "describe.h"
#include "report.h"

static cli_status inspect(char *const *operands) {
    gm_model *model = NULL;
    CLI_TRY(cli_check(gm_model_load(operands[0], &model)));
    cli_status status = cli_describe(model);
    gm_model_free(model);
    return status;
}

const cli_command cli_inspect = {
    .name = "inspect",
    .usage = "MODEL",
    .purpose = "Show a model's inputs, layers and, once compiled, number formats.",
    .operands = {"MODEL"},
    .run = inspect,
};
