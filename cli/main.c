// SPDX-License-Identifier: Apache-2.0
#include "arguments.h"
#include "report.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

static const cli_command *const COMMANDS[] = {
    &cli_run,     &cli_compile,   &cli_kmeans,  &cli_train,  &cli_hdl,
    &cli_project, &cli_resources, &cli_new,     &cli_stream, &cli_bench,
    &cli_advise,  &cli_inspect,   &cli_devices, &cli_demo,   NULL};

static void print_overview(FILE *stream) {
    fputs("Usage: gatemill COMMAND [ARGUMENT...]\n\n"
          "K-means and neural networks on FPGAs and on the CPU.\n\nCommands:\n",
          stream);
    for (const cli_command *const *command = COMMANDS; *command; command++)
        fprintf(stream, "  %-9s %s\n", (*command)->name, (*command)->purpose);
    fputs(
        "\nMODEL is .onnx, MATLAB .m or .mat, a compiled .gm, or a table of centroids.\n"
        "DATA is CSV, TSV, .npy, IDX or .mat, plain or gzipped; - is standard input.\n"
        "`gatemill COMMAND --help` lists a command's options, `gatemill --version` the version.\n",
        stream);
}

static cli_status perform(const cli_command *command, int count, char **words) {
    char **operands = NULL;
    CLI_TRY(cli_parse(command, count, words, &operands));
    if (!operands)
        return CLI_DONE;
    cli_status status = cli_report_open();
    return cli_report_close(status == CLI_DONE ? command->run(operands) : status);
}

static cli_status dispatch(int count, char **words) {
    if (!strcmp(words[0], "--version")) {
        printf("gatemill %s\n", gm_version());
        return CLI_DONE;
    }
    if (!strcmp(words[0], "--help") || !strcmp(words[0], "-h") || !strcmp(words[0], "help")) {
        print_overview(stdout);
        return CLI_DONE;
    }
    for (const cli_command *const *command = COMMANDS; *command; command++)
        if (!strcmp(words[0], (*command)->name))
            return perform(*command, count, words);
    return CLI_FAIL(CLI_WRONG_USAGE, "there is no command \"%s\"; see gatemill --help",
                    cli_printable(words[0]).text);
}

int main(int count, char **words) {
    // A limit on file sizes then fails the write with a message, as a full disk does.
    signal(SIGXFSZ, SIG_IGN);
    if (count < 2) {
        print_overview(stderr);
        return CLI_WRONG_USAGE;
    }
    return (int)dispatch(count - 1, words + 1);
}
