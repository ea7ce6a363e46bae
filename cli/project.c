// SPDX-License-Identifier: Apache-2.0
#include "arguments.h"
#include "report.h"

#include <limits.h>
#include <stdio.h>

static cli_option board_option = {"board", "BOARD", "ac701, alveo-u50, alveo-u55c or de10-nano",
                                  .role = CLI_SETTING};
static cli_option output_option = {"output", "DIR", "write the project here", 'o',
                                   .role = CLI_SETTING};
static cli_option link_option = {"link", "xillybus|xdma", "the AC701's PCIe core (xillybus)",
                                 .role = CLI_SETTING};
static cli_option core_option = {"xillybus-core", "DIR",
                                 "the vendor's generated core and demo bundle, unpacked",
                                 .role = CLI_SETTING};
static cli_option bits_option = {"stream-bits", "N", "the width of Xillybus's streams: 128 or 64",
                                 .role = CLI_SETTING};
static cli_option units_option = {"units", "N", "engines on an Alveo card, each with its own bank",
                                  .role = CLI_SETTING};
static cli_option only_option = {"only", "PART",
                                 "a smaller engine: kmeans (assignment), kmeans-fit or inference",
                                 .role = CLI_SETTING};

static cli_option kernel_option = {
    "kernel", "PATH", "a stream kernel, or a folder from `gatemill hdl`, in the engine's place",
    .role = CLI_SETTING};

static cli_status read_unsigned(const cli_option *option, unsigned *value) {
    size_t count = 0;
    CLI_TRY(cli_read_count(option, &count));
    *value = count < UINT_MAX ? (unsigned)count : UINT_MAX;
    return CLI_DONE;
}

static cli_status write_project(char *const *operands) {
    (void)operands;
    const char *folder = output_option.value;
    if (!board_option.value || !folder)
        return CLI_FAIL(CLI_WRONG_USAGE, "%s is missing; usage: gatemill project %s",
                        folder ? "--board" : "-o", cli_project.usage);
    gm_project_options options = {.link = link_option.value,
                                  .xillybus_core = core_option.value,
                                  .only = only_option.value,
                                  .kernel = kernel_option.value};
    CLI_TRY(read_unsigned(&bits_option, &options.stream_bits));
    CLI_TRY(read_unsigned(&units_option, &options.units));
    CLI_TRY(cli_require_file(&cli_report_option));
    gm_project_info info;
    CLI_TRY(cli_check(gm_project_write(folder, board_option.value, &options, &info)));

    fputs(info.missing, stdout);
    cli_summarise("wrote %s: %u unit%s for %s over %s, %u-bit streams at %g MHz", folder,
                  info.units, info.units == 1 ? "" : "s", info.board, info.link, info.stream_bits,
                  info.clock_mhz);
    if (options.kernel) {
        cli_summarise("the kernel takes records of %zu bytes, and gives records of %zu",
                      info.in_bytes, info.out_bytes);
        cli_report_number("in_bytes", (double)info.in_bytes);
        cli_report_number("out_bytes", (double)info.out_bytes);
    }
    if (*info.missing)
        cli_warn("the project cannot be built until it has the vendor's files");
    else
        cli_summarise("next: `make` and `make load` there, then %s with -d %s",
                      options.kernel ? "stream" : "run", info.device);
    cli_report_text("board", info.board);
    cli_report_text("link", info.link);
    cli_report_text("device", info.device);
    cli_report_number("units", info.units);
    cli_report_number("stream_bits", info.stream_bits);
    cli_report_number("clock_mhz", info.clock_mhz);
    cJSON_AddBoolToObject(cli_report(), "complete", !*info.missing);
    return CLI_DONE;
}

const cli_command cli_project = {
    .name = "project",
    .usage = "--board BOARD -o DIR [OPTION...]",
    .purpose =
        "Write the RTL, constraints and scripts that build the engine or a kernel for a board.",
    .options =
        (cli_option *const[]){&board_option, &output_option, &link_option, &core_option,
                              &bits_option, &units_option, &only_option, &kernel_option, NULL},
    .run = write_project,
};
