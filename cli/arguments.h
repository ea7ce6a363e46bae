// SPDX-License-Identifier: Apache-2.0
// The command line: parsing, help, and the values of options.
#pragma once

#include "command.h"

// Fills in the command's options. *operands stays NULL where --help was asked for and printed.
cli_status cli_parse(const cli_command *command, int count, char **words, char ***operands);

// These leave the result as it is where the option was not given.
cli_status cli_read_count(const cli_option *option, size_t *count);
cli_status cli_read_seed(const cli_option *option, uint32_t *seed);
cli_status cli_read_positive(const cli_option *option, double *value);
// The option's argument lists the choices, as "yes|no". Gives the place of the chosen one.
cli_status cli_read_choice(const cli_option *option, unsigned *choice);

// The parts of an option's value between commas.
typedef struct cli_list {
    size_t count;
    char **parts; // release with free, which takes the text too
} cli_list;

cli_status cli_read_list(const cli_option *option, cli_list *list);
// Reads a list of numbers or fractions such as 1/255. Release *values with free, even on failure.
cli_status cli_read_numbers(const cli_option *option, double **values, size_t *count);

// Refuses "-", where standard output carries something else.
cli_status cli_require_file(const cli_option *option);

// How many of the command's input files have this text in their path.
size_t cli_count_inputs(const char *text);
