// SPDX-License-Identifier: Apache-2.0
#include "report.h"

static cli_option language_option = {"lang", "verilog|c", "RTL, or C for Vitis HLS (verilog)",
                                     .role = CLI_SETTING};
static cli_option style_option = {"style", "stream|buffers",
                                  "a stream in and out, or memory-mapped (stream)",
                                  .role = CLI_SETTING};

static cli_status write_starter(char *const *operands) {
    gm_starter_options options = {style_option.value ? style_option.value : "stream",
                                  language_option.value ? language_option.value : "verilog"};
    CLI_TRY(cli_check(gm_starter_write(operands[0], &options)));
    cli_summarise("wrote %s: a kernel in %s, in the %s style", operands[0], options.language,
                  options.style);
    cli_summarise("next: `make test` there");
    cli_report_text("folder", operands[0]);
    cli_report_text("lang", options.language);
    cli_report_text("style", options.style);
    return CLI_DONE;
}

const cli_command cli_new = {
    .name = "new",
    .usage = "NAME [OPTION...]",
    .purpose = "Write a folder with a kernel of your own, a host program and `make test`.",
    .operands = {"NAME"},
    .options = (cli_option *const[]){&language_option, &style_option, NULL},
    .run = write_starter,
};
