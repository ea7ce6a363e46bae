// SPDX-License-Identifier: Apache-2.0
// All that a command tells besides its results: errors, warnings, the summary and --report.
#pragma once

#include "command.h"

#include <cjson/cJSON.h>

extern cli_option cli_report_option, cli_quiet_option, cli_trace_option, cli_waves_option;

void cli_print_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define CLI_FAIL(status, ...) (cli_print_error(__VA_ARGS__), (status))
#define CLI_OUT_OF_MEMORY() CLI_FAIL(CLI_FAILED, "out of memory")

const char *cli_input_name(const char *path);
// Prints the library's message if the call failed.
cli_status cli_check(gm_status status);
// The same, with the file's name before a message about its content.
cli_status cli_check_file(gm_status status, const char *path);

// Each adds a line for standard error, printed once all files are in place. --quiet drops the
// summary.
void cli_summarise(const char *format, ...) __attribute__((format(printf, 1, 2)));
void cli_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

// The object that --report writes.
cJSON *cli_report(void);
void cli_report_number(const char *name, double value);
void cli_report_text(const char *name, const char *text);

// Adds a run on a device to the summary and the report.
void cli_report_run(const gm_report *run);
// Only its stages and the engine's counters.
void cli_report_split(const gm_report *run);

// Text for a terminal, returned by value so that one printf can take several.
typedef struct cli_words {
    char text[96];
} cli_words;

cli_words cli_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
cli_words cli_duration(double seconds);
// Shortens a name from a file, and replaces its control characters.
cli_words cli_printable(const char *name);

cli_status cli_report_open(void);
// Writes --report, --trace and --waves, puts the command's files in place and prints the summary,
// if it succeeded.
cli_status cli_report_close(cli_status status);
