// SPDX-License-Identifier: Apache-2.0
// What a command is. Each is one file, and one entry in the list in main.c.
#pragma once

#include "gatemill.h"

#define CLI_MAX_OPERANDS 2

typedef enum cli_status {
    CLI_DONE = 0,
    CLI_FAILED = 1,
    CLI_WRONG_USAGE = 2,
} cli_status;

typedef enum cli_role {
    CLI_SETTING,
    CLI_INPUT,  // a file that is read
    CLI_OUTPUT, // a file that is written; it is checked before the command starts
} cli_role;

typedef struct cli_option {
    const char *name;
    const char *argument; // as the help shows it; NULL where the option takes none
    const char *help;
    char letter;
    cli_role role;
    const struct cli_option *successor; // of an input: the output that may replace its file
    const char *value;                  // as given, "" where it takes none, or NULL
} cli_option;

typedef struct cli_command {
    const char *name;
    const char *usage; // what follows the name
    const char *purpose;
    const char *operands[CLI_MAX_OPERANDS + 1]; // the names of its input files
    cli_option *const *options;                 // ends in NULL; --report and --quiet are added
    // The files that it writes appear only if it returns CLI_DONE.
    cli_status (*run)(char *const *operands);
} cli_command;

extern const cli_command cli_run, cli_compile, cli_inspect, cli_devices, cli_kmeans, cli_train,
    cli_hdl, cli_project, cli_resources, cli_new, cli_stream, cli_bench, cli_advise, cli_demo;

#define CLI_TRY(call)                                                                              \
    do {                                                                                           \
        cli_status tried = (call);                                                                 \
        if (tried != CLI_DONE)                                                                     \
            return tried;                                                                          \
    } while (0)
