// SPDX-License-Identifier: Apache-2.0
#include "report.h"

static cli_status run(char *const *operands) {
    (void)operands;
    return CLI_FAIL(CLI_FAILED, "this command is not built yet");
}

const cli_command cli_demo = {"demo", "", "Not built yet", {NULL}, (cli_option *const[]){NULL}, run};
