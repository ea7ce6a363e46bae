// SPDX-License-Identifier: Apache-2.0
#include "arguments.h"
#include "inputs.h"
#include "report.h"

#include <stdio.h>

static cli_option raw_option = {.name = "raw",
                                .help = "the device holds a plain loopback design, not the engine"};
static cli_option board_option = {.name = "board",
                                  .argument = "BOARD",
                                  .help = "show this board's limits (else the link's usual one)"};
static cli_option bytes_option = {
    .name = "max-bytes", .argument = "N", .help = "the most to send for one figure"};
static cli_option plot_option = {"plot", "FILE.svg", "draw the throughput", .role = CLI_OUTPUT};

static void print_latency(const gm_bench_result *result) {
    printf("Round trip of %zu bytes, %zu times: least %s, median %s, 99th percentile %s",
           result->round_trip_bytes, result->round_trips, cli_duration(result->round_trip_min).text,
           cli_duration(result->round_trip_median).text, cli_duration(result->round_trip_p99).text);
    if (result->board)
        printf("; limit %s", cli_duration(result->round_trip_limit).text);
    if (result->has_link)
        printf("\nOne way, as half the median: %s", cli_duration(result->one_way).text);
    if (result->board)
        printf("; limit %s", cli_duration(result->round_trip_limit / 2).text);
    putchar('\n');
}

static cli_words megabytes(double bytes) {
    return cli_format(bytes < 1e7 ? "%.3f" : "%.1f", bytes / 1e6);
}

static void tell_points(const char *title, const char *field, const gm_bench_point *points,
                        size_t count) {
    cJSON *list = cJSON_AddArrayToObject(cli_report(), field);
    printf("\n%-22s %10s %10s %11s %10s%s\n", title, "bytes", "a write", "time", "MB/s",
           points->limit > 0 ? "      limit  of limit" : "");
    for (const gm_bench_point *point = points; point < points + count; point++) {
        bool is_part = *point->name && point->share < 0.999;
        printf("  %-20s %10zu %10zu %11s %10s",
               is_part ? cli_format("%s (%.2g%%)", point->name, 100 * point->share).text
                       : point->name,
               point->bytes, point->write_bytes, cli_duration(point->seconds).text,
               megabytes(point->bytes_a_second).text);
        if (point->limit > 0)
            printf(" %10s %8.1f%%", megabytes(point->limit).text,
                   100 * point->bytes_a_second / point->limit);
        putchar('\n');
        cJSON *object = cJSON_CreateObject();
        if (*point->name) {
            cJSON_AddStringToObject(object, "name", point->name);
            cJSON_AddNumberToObject(object, "share", point->share);
        }
        cJSON_AddNumberToObject(object, "bytes", (double)point->bytes);
        cJSON_AddNumberToObject(object, "write_bytes", (double)point->write_bytes);
        cJSON_AddNumberToObject(object, "seconds", point->seconds);
        cJSON_AddNumberToObject(object, "bytes_a_second", point->bytes_a_second);
        cJSON_AddNumberToObject(object, "limit_bytes_a_second", point->limit);
        cJSON_AddItemToArray(list, object);
    }
}

static void tell(const gm_bench_result *result) {
    printf("%s, through %s (%s)\n", result->device, result->path, result->source);
    if (!result->has_link)
        puts("There is no link here. These are the rates at which this processor labels rows of "
             "bytes, "
             "which a link must beat.");
    if (result->board)
        printf("Rates are each way. Limits are those of %s after packet overhead (modelled).\n",
               result->board);
    putchar('\n');
    print_latency(result);
    cli_report_text("device", result->device);
    cli_report_text("source", result->source);
    cli_report_text("path", result->path);
    if (result->board)
        cli_report_text("board", result->board);
    cli_report_number("round_trips", (double)result->round_trips);
    cli_report_number("round_trip_bytes", (double)result->round_trip_bytes);
    cli_report_number("round_trip_min_seconds", result->round_trip_min);
    cli_report_number("round_trip_median_seconds", result->round_trip_median);
    cli_report_number("round_trip_p99_seconds", result->round_trip_p99);
    cli_report_number("round_trip_limit_seconds", result->round_trip_limit);
    cli_report_number("one_way_seconds", result->one_way);
    tell_points("By size of transfer", "transfers", result->transfers, result->transfer_count);
    tell_points("By size of write", "writes", result->writes, result->write_count);
    tell_points("By data set", "data_sets", result->data_sets, GM_BENCH_DATA_SETS);
}

static cli_status perform(gm_device **device) {
    gm_bench_options options = {.board = board_option.value};
    gm_bench_result result;
    CLI_TRY(cli_require_file(&cli_report_option));
    CLI_TRY(cli_require_file(&plot_option));
    CLI_TRY(cli_read_count(&bytes_option, &options.most_bytes));
    CLI_TRY(cli_read_positive(&cli_timeout_option, &options.timeout));
    CLI_TRY(cli_check(
        (raw_option.value ? gm_device_open_own : gm_device_open)(cli_device_option.value, device)));
    CLI_TRY(cli_check(gm_bench(*device, &options, &result)));
    tell(&result);
    return plot_option.value ? cli_check(gm_bench_plot(&result, plot_option.value)) : CLI_DONE;
}

static cli_status bench(char *const *operands) {
    (void)operands;
    gm_device *device = NULL;
    cli_status status = perform(&device);
    gm_device_close(device);
    return status;
}

const cli_command cli_bench = {
    .name = "bench",
    .usage = "[-d DEVICE] [--raw] [OPTION...]",
    .purpose = "Measure a device's round trip and throughput.",
    .options = (cli_option *const[]){&cli_device_option, &raw_option, &board_option, &bytes_option,
                                     &plot_option, &cli_timeout_option, NULL},
    .run = bench,
};
