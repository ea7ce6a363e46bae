// SPDX-License-Identifier: Apache-2.0
#include "report.h"

#include "arguments.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    PRINTABLE_BYTES = 40
};

cli_option cli_report_option = {"report", "FILE.json", "write the figures as JSON",
                                .role = CLI_OUTPUT};
cli_option cli_quiet_option = {"quiet", NULL, "print no summary, only warnings and errors",
                               .letter = 'q'};

cli_option cli_trace_option = {"trace", "FILE.json", "write a timeline that Perfetto opens",
                               .role = CLI_OUTPUT};
cli_option cli_waves_option = {
    "waves", "FILE.vcd", "on sim, write the kernel's ports as a waveform", .role = CLI_OUTPUT};

static cJSON *report;
static FILE *summary;
static char *summary_text;
static size_t summary_size;

#define PRINT_LINE(stream, prefix, format)                                                         \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        fputs(prefix, stream);                                                                     \
        vfprintf(stream, format, arguments);                                                       \
        fputc('\n', stream);                                                                       \
        va_end(arguments);                                                                         \
    } while (0)

void cli_print_error(const char *format, ...) {
    PRINT_LINE(stderr, "gatemill: ", format);
}

void cli_summarise(const char *format, ...) {
    if (!cli_quiet_option.value)
        PRINT_LINE(summary, "", format);
}

void cli_warn(const char *format, ...) {
    PRINT_LINE(summary, "warning: ", format);
}

const char *cli_input_name(const char *path) {
    return strcmp(path, "-") != 0 ? path : "standard input";
}

cli_status cli_check(gm_status status) {
    if (status == GM_OK)
        return CLI_DONE;
    return CLI_FAIL(status == GM_ERROR_USAGE ? CLI_WRONG_USAGE : CLI_FAILED, "%s", gm_last_error());
}

cli_status cli_check_file(gm_status status, const char *path) {
    if (status != GM_ERROR_INPUT && status != GM_ERROR_TOLERANCE)
        return cli_check(status);
    return CLI_FAIL(CLI_FAILED, "%s: %s", cli_input_name(path), gm_last_error());
}

cli_words cli_format(const char *format, ...) {
    cli_words words;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words.text, sizeof words.text, format, arguments);
    va_end(arguments);
    return words;
}

cli_words cli_printable(const char *name) {
    int length = (int)strnlen(name, PRINTABLE_BYTES);
    while (length && (name[length] & 0xc0) == 0x80) // inside a UTF-8 character
        length--;
    cli_words words = cli_format("%.*s%s", length, name, name[length] ? "..." : "");
    for (char *byte = words.text; *byte; byte++)
        if ((unsigned char)*byte < ' ' || *byte == 0x7f)
            *byte = '?';
    return words;
}

cJSON *cli_report(void) {
    return report;
}

void cli_report_number(const char *name, double value) {
    cJSON_AddNumberToObject(report, name, value);
}

void cli_report_text(const char *name, const char *text) {
    cJSON_AddStringToObject(report, name, text);
}

cli_words cli_duration(double seconds) {
    if (seconds >= 1)
        return cli_format("%.2f s", seconds);
    return seconds >= 1e-3 ? cli_format("%.2f ms", seconds * 1e3)
                           : cli_format(seconds < 1e-5 ? "%.2f us" : "%.1f us", seconds * 1e6);
}

static void summarise_stages(const gm_report *run, const char *whose, const char *source,
                             unsigned stages) {
    char line[GM_STAGES * sizeof(cli_words)], *end = line;
    for (int stage = 0; stage < GM_STAGES; stage++)
        if (stages >> stage & 1 && run->stage_seconds[stage] > 0)
            end += sprintf(end, "%s%s %s", end > line ? ", " : "", gm_stage_name(stage),
                           cli_duration(run->stage_seconds[stage]).text);
    if (end > line)
        cli_summarise("%s (%s): %s", whose, source, line);
}

static void summarise_cycles(const gm_report *run) {
    double percent = 100 / (double)run->cycles;
    uint64_t counted = run->busy_cycles + run->input_stall_cycles + run->output_stall_cycles;
    cli_summarise("engine's time (%s): busy %.1f%%, stalled on input %.1f%%, stalled on output "
                  "%.1f%%, other %.1f%%",
                  run->source, percent * (double)run->busy_cycles,
                  percent * (double)run->input_stall_cycles,
                  percent * (double)run->output_stall_cycles,
                  percent * (double)(run->cycles - MIN(counted, run->cycles)));
}

void cli_report_split(const gm_report *run) {
    const unsigned link_stages = 1U << GM_STAGE_SEND | 1U << GM_STAGE_WAIT;
    summarise_stages(run, "host's time", "measured", ~link_stages);
    summarise_stages(run, "link's time", run->source, link_stages);
    if (run->cycles)
        summarise_cycles(run);
    for (int stage = 0; stage < GM_STAGES; stage++)
        cli_report_number(cli_format("%s_seconds", gm_stage_name(stage)).text,
                          run->stage_seconds[stage]);
    cli_report_number("busy_cycles", (double)run->busy_cycles);
    cli_report_number("input_stall_cycles", (double)run->input_stall_cycles);
    cli_report_number("output_stall_cycles", (double)run->output_stall_cycles);
}

static void summarise_run(const gm_report *run) {
    cli_summarise("%s: %" PRIu64 " row%s in %s (%s), %.3g GOP/s", run->device, run->rows,
                  run->rows == 1 ? "" : "s", cli_duration(run->device_seconds).text, run->source,
                  run->gops);
    if (run->cycles)
        cli_summarise("engine: %" PRIu64 " cycles at %g MHz (%s), %.3g rows a cycle", run->cycles,
                      run->clock_mhz, run->source, (double)run->rows / (double)run->cycles);
    if (run->bytes_to_device)
        cli_summarise("link: %u-bit inputs, %" PRIu64 " bytes sent, %" PRIu64 " received",
                      run->bits, run->bytes_to_device, run->bytes_from_device);
    if (run->seconds != run->device_seconds)
        cli_summarise("wall time: %s (measured on this processor)",
                      cli_duration(run->seconds).text);
    cli_summarise("redone on the host: %" PRIu64 " row%s (%.2f%%)", run->redone_rows,
                  run->redone_rows == 1 ? "" : "s",
                  100.0 * (double)run->redone_rows / (double)run->rows);
}

void cli_report_run(const gm_report *run) {
    summarise_run(run);
    cli_report_text("device", run->device);
    cli_report_number("rows", (double)run->rows);
    cli_report_number("bits", run->bits);
    cli_report_number("seconds", run->seconds);
    cli_report_number("device_seconds", run->device_seconds);
    cli_report_text("source", run->source);
    cli_report_number("gops", run->gops);
    cli_report_number("flagged_rows", (double)run->flagged_rows);
    cli_report_number("redone_rows", (double)run->redone_rows);
    cli_report_number("deviation", run->deviation);
    cli_report_number("cycles", (double)run->cycles);
    cli_report_number("clock_mhz", run->clock_mhz);
    cli_report_number("peak_macs_per_cycle", (double)run->peak_macs_per_cycle);
    cli_report_number("bytes_to_device", (double)run->bytes_to_device);
    cli_report_number("bytes_from_device", (double)run->bytes_from_device);
    cli_report_split(run);
    if (run->warning) {
        cli_warn("%s", run->warning);
        cli_report_text("warning", run->warning);
    }
}

cli_status cli_report_open(void) {
    report = cJSON_CreateObject();
    summary = open_memstream(&summary_text, &summary_size);
    gm_files_begin();
    if (!report || !summary)
        return CLI_OUT_OF_MEMORY();
    CLI_TRY(cli_require_file(&cli_trace_option));
    CLI_TRY(cli_require_file(&cli_waves_option));
    if (cli_waves_option.value)
        CLI_TRY(cli_check(gm_waves_begin(cli_waves_option.value)));
    return cli_trace_option.value ? cli_check(gm_trace_begin()) : CLI_DONE;
}

static cli_status write_waves(void) {
    uint64_t left_out = 0;
    CLI_TRY(cli_check(gm_waves_end(true, &left_out)));
    if (left_out)
        cli_warn("the waves stop at %u MiB, and leave out the last %" PRIu64
                 " cycles; simulate fewer rows to see the end",
                 GM_WAVES_BYTES >> 20, left_out);
    return CLI_DONE;
}

static cli_status write_trace(void) {
    uint64_t dropped = 0;
    CLI_TRY(cli_check(gm_trace_end(cli_trace_option.value, &dropped)));
    if (dropped)
        cli_warn("the trace keeps %d events and leaves out the %" PRIu64
                 " after them; trace a shorter run to see its end",
                 GM_TRACE_EVENTS, dropped);
    return CLI_DONE;
}

static cli_status write_report(void) {
    if (fflush(stdout) != 0 || ferror(stdout))
        return CLI_FAIL(CLI_FAILED, "standard output: cannot write: %s", strerror(errno));
    if (!cli_report_option.value)
        return CLI_DONE;
    char *text = cJSON_Print(report);
    cli_status status =
        text ? cli_check(gm_file_write_text(cli_report_option.value, text)) : CLI_OUT_OF_MEMORY();
    cJSON_free(text);
    return status;
}

cli_status cli_report_close(cli_status status) {
    if (status == CLI_DONE && cli_trace_option.value)
        status = write_trace();
    gm_trace_discard();
    if (status == CLI_DONE && cli_waves_option.value)
        status = write_waves();
    gm_waves_end(false, NULL);
    if (status == CLI_DONE)
        status = write_report();
    if (cli_check(gm_files_end(status == CLI_DONE)) != CLI_DONE)
        status = CLI_FAILED;
    if (summary && fclose(summary) == 0 && summary_text && status == CLI_DONE)
        fputs(summary_text, stderr);
    free(summary_text);
    cJSON_Delete(report);
    return status;
}
