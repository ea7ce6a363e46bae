// SPDX-License-Identifier: Apache-2.0
#include "arguments.h"
#include "inputs.h"
#include "report.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum {
    SAMPLE_VALUES = 1 << 24
};

static cli_option rows_option = {.name = "rows",
                                 .argument = "N",
                                 .help = "the rows of one job, such as 2e6 (else those of --data)"};
static cli_option board_option = {
    .name = "board", .argument = "BOARD", .help = "the board to compare with this processor"};
static cli_option data_option = {
    "data", "DATA", "rows like the job's; without them, some are made up", .role = CLI_INPUT};
static cli_option units_option = {
    .name = "units", .argument = "N", .help = "the board's engines (else as many as pay)"};
static cli_option emit_option = {.name = "emit",
                                 .argument = "labels|values",
                                 .help = "what the job gives; labels where the model ends in one"};

static cli_status read_options(gm_advise_options *options) {
    double rows = 0;
    size_t units = 0;
    unsigned asks_for_values = 0;
    if (!board_option.value)
        return CLI_FAIL(CLI_WRONG_USAGE, "name the board, as in --board alveo-u55c");
    if (!rows_option.value && !data_option.value)
        return CLI_FAIL(CLI_WRONG_USAGE, "give the size of the job, as in --rows 1000000");
    CLI_TRY(cli_read_positive(&rows_option, &rows));
    if (rows != floor(rows))
        return CLI_FAIL(CLI_WRONG_USAGE, "--rows takes a whole number, not %g", rows);
    CLI_TRY(cli_read_count(&units_option, &units));
    CLI_TRY(cli_read_choice(&emit_option, &asks_for_values));
    *options = (gm_advise_options){board_option.value, (uint64_t)fmin(rows, 1e19),
                                   .units = (unsigned)MIN(units, UINT_MAX)};
    if (emit_option.value)
        options->emit = asks_for_values ? GM_EMIT_VALUES : GM_EMIT_LABELS;
    return CLI_DONE;
}

static const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

static const char *explain_limit(const gm_advice *advice) {
    const char *limit = advice->best.limit;
    if (!strcmp(limit, "link"))
        return "the link, with its launches and latency";
    if (!strcmp(limit, "memory"))
        return "its memory";
    if (!strcmp(limit, "compute"))
        return "compute: the engine's own cycles";
    return advice->scan_seconds > advice->best.host_seconds / 2
               ? "the host, which scans and quantises in each call; `gatemill compile` does that "
                 "once"
               : "the host, which packs the rows and unpacks the results";
}

static void print_verdict(const gm_advice *advice, uint64_t rows) {
    const gm_board_cost *best = &advice->best;
    if (!strcmp(advice->faster, "cpu"))
        printf("Stay on the CPU: it is %.3g times as fast as %s for %" PRIu64 " row%s.\n",
               best->seconds / advice->cpu_seconds, advice->board, rows, plural(rows));
    else
        printf("Use %s with %u unit%s: it is %.3g times as fast as the CPU for %" PRIu64
               " row%s.\n",
               advice->board, best->units, plural(best->units), advice->cpu_seconds / best->seconds,
               rows, plural(rows));
    if (advice->break_even_rows)
        printf("The board is faster from about %" PRIu64 " row%s.\n", advice->break_even_rows,
               plural(advice->break_even_rows));
    else
        puts("More rows would not change that.");
    printf("The board is limited by %s.\n\n", explain_limit(advice));
}

static void print_costs(const gm_advice *advice, uint64_t rows) {
    printf("cpu: %s (measured", cli_duration(advice->cpu_seconds).text);
    if (advice->cpu_timed_rows < rows)
        printf(" on %" PRIu64 " rows, and scaled", advice->cpu_timed_rows);
    printf(")\n%s at %g MHz, %u-bit inputs (modelled; the parts overlap):\n", advice->board,
           advice->clock_mhz, advice->bits);
    printf("  %5s %11s %11s %11s %11s %11s %14s  %s\n", "units", "in all", "host", "link", "memory",
           "compute", "cycles", "limit");
    for (const gm_board_cost *cost = advice->costs; cost < advice->costs + advice->cost_count;
         cost++)
        printf("  %5u %11s %11s %11s %11s %11s %14" PRIu64 "  %s\n", cost->units,
               cli_duration(cost->seconds).text, cli_duration(cost->host_seconds).text,
               cli_duration(cost->link_seconds).text,
               cost->memory_seconds > 0 ? cli_duration(cost->memory_seconds).text : "-",
               cli_duration(cost->compute_seconds).text, cost->cycles, cost->limit);
    printf("host (from rates measured here): scan %s, pack %s, receive %s, redo %s (%.2f%% of the "
           "rows)\n",
           cli_duration(advice->scan_seconds).text, cli_duration(advice->pack_seconds).text,
           cli_duration(advice->receive_seconds).text, cli_duration(advice->redo_seconds).text,
           100 * advice->redone_share);
}

static void report_cost(cJSON *object, const gm_board_cost *cost) {
    cJSON_AddNumberToObject(object, "units", cost->units);
    cJSON_AddNumberToObject(object, "board_seconds", cost->seconds);
    cJSON_AddStringToObject(object, "limit", cost->limit);
    cJSON_AddNumberToObject(object, "host_seconds", cost->host_seconds);
    cJSON_AddNumberToObject(object, "link_seconds", cost->link_seconds);
    cJSON_AddNumberToObject(object, "memory_seconds", cost->memory_seconds);
    cJSON_AddNumberToObject(object, "compute_seconds", cost->compute_seconds);
}

static void report(const gm_advice *advice, uint64_t rows) {
    cli_report_text("board", advice->board);
    cli_report_number("rows", (double)rows);
    cli_report_number("bits", advice->bits);
    cli_report_text("faster", advice->faster);
    cli_report_number("cpu_seconds", advice->cpu_seconds);
    cli_report_number("cpu_timed_rows", (double)advice->cpu_timed_rows);
    cli_report_text("source", "modelled");
    report_cost(cli_report(), &advice->best);
    cJSON_AddItemToObject(cli_report(), "break_even_rows",
                          advice->break_even_rows
                              ? cJSON_CreateNumber((double)advice->break_even_rows)
                              : cJSON_CreateNull());
    cli_report_number("cycles", (double)advice->costs[0].cycles);
    cli_report_number("clock_mhz", advice->clock_mhz);
    cli_report_number("scan_seconds", advice->scan_seconds);
    cli_report_number("pack_seconds", advice->pack_seconds);
    cli_report_number("receive_seconds", advice->receive_seconds);
    cli_report_number("redo_seconds", advice->redo_seconds);
    cli_report_number("redone_share", advice->redone_share);
    cJSON *list = cJSON_AddArrayToObject(cli_report(), "by_units");
    for (size_t index = 0; index < advice->cost_count; index++) {
        cJSON *object = cJSON_CreateObject();
        report_cost(object, &advice->costs[index]);
        cJSON_AddNumberToObject(object, "cycles", (double)advice->costs[index].cycles);
        cJSON_AddItemToArray(list, object);
    }
}

static cli_status calibrate(cli_model *loaded) {
    gm_table *table = NULL;
    cli_status status = cli_model_read_rows(loaded, cli_calibrate_option.value, &table);
    if (status == CLI_DONE)
        status = cli_model_compile(loaded, table, cli_calibrate_option.value);
    gm_table_free(table);
    return status;
}

static cli_status perform(cli_model *loaded, gm_table **table, const char *path) {
    gm_advise_options options;
    gm_rows sample;
    CLI_TRY(read_options(&options));
    CLI_TRY(cli_require_file(&cli_report_option));
    CLI_TRY(cli_model_load(path, loaded));
    if (cli_calibrate_option.value)
        CLI_TRY(calibrate(loaded));
    if (data_option.value) {
        loaded->table.part_rows = options.rows ? SAMPLE_VALUES / loaded->info.inputs + 1 : 0;
        CLI_TRY(cli_model_read_rows(loaded, data_option.value, table));
        sample = gm_table_rows(*table);
        options.sample = &sample;
        options.rows = options.rows ? options.rows : sample.count;
    }
    options.bits = loaded->compile.bits;
    gm_advice advice;
    gm_status status = gm_advise(loaded->model, &options, &advice);
    CLI_TRY(cli_check_file(status,
                           status == GM_ERROR_INPUT && options.sample ? data_option.value : path));
    print_verdict(&advice, options.rows);
    print_costs(&advice, options.rows);
    report(&advice, options.rows);
    if (!options.sample && !loaded->info.is_compiled)
        cli_summarise("the rows were made up; give --data, since real ones decide the packing");
    if (advice.best.units > 1)
        cli_summarise("`gatemill report` on a project says how many units fit the board");
    return CLI_DONE;
}

static cli_status advise(char *const *operands) {
    cli_model loaded = {0};
    gm_table *table = NULL;
    cli_status status = perform(&loaded, &table, operands[0]);
    gm_table_free(table);
    gm_model_free(loaded.model);
    return status;
}

const cli_command cli_advise = {
    .name = "advise",
    .usage = "MODEL --rows N --board BOARD [--data DATA] [OPTION...]",
    .purpose = "Say whether a board would beat this processor, and what limits it.",
    .operands = {"MODEL"},
    .options =
        (cli_option *const[]){&rows_option, &board_option, &data_option, &units_option,
                              &emit_option, &cli_bits_option, &cli_calibrate_option,
                              &cli_columns_option, &cli_offset_option, &cli_scale_option,
                              &cli_label_column_option, &cli_transpose_option, &cli_header_option,
                              &cli_decimal_comma_option, &cli_variable_option, NULL},
    .run = advise,
};
