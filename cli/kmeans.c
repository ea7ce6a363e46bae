// SPDX-License-Identifier: Apache-2.0
#include "arguments.h"
#include "inputs.h"
#include "kmeans_progress.h"
#include "report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_ITERATIONS = 300,
    RANDOM_RESTARTS = 10,
    MOST_CURVE_POINTS = 100000,
    MOST_CLUSTERS = 65536,
};

static cli_option clusters_option = {"clusters", "K", "the number of clusters", .letter = 'k'};
static cli_option output_option = {"output", "CENTROIDS",
                                   "write .npy or CSV here, not to standard output", 'o',
                                   .role = CLI_OUTPUT};
static cli_option init_option = {
    "init", "CENTROIDS",
    "start from this table, from random rows with \"random\", or by \"k-means++\"",
    .role = CLI_INPUT, .successor = &output_option};
static cli_option seed_option = {
    .name = "seed", .argument = "S", .help = "scikit-learn's random_state (0)"};
static cli_option restarts_option = {.name = "restarts",
                                     .argument = "N",
                                     .help = "keep the best of N runs (1; 10 from random rows)"};
static cli_option iterations_option = {
    .name = "max-iter", .argument = "N", .help = "the most iterations of a run (300)"};
static cli_option tolerance_option = {
    .name = "tol",
    .argument = "T",
    .help = "stop when the squared moves are this share of the variance (1e-4)"};
static cli_option assignments_option = {"assignments", "OUT", "write each row's cluster",
                                        .role = CLI_OUTPUT};
static cli_option plot_option = {"plot", "FILE.svg", "draw the clusters and the inertia curve",
                                 .role = CLI_OUTPUT};

typedef struct job {
    size_t k;
    gm_kmeans_options options;
    gm_points_options holding;
    double *offset, *scale;
    gm_device *device;
    gm_table *table, *start_table;
    gm_rows rows, start;
    gm_points *points;
    gm_kmeans_result result;
} job;

// ---- Options ------------------------------------------------------------------------------------

static cli_status refuse(const cli_option *option, const char *expected) {
    return CLI_FAIL(CLI_WRONG_USAGE, "--%s takes %s, not \"%s\"", option->name, expected,
                    cli_printable(option->value).text);
}

static cli_status read_tolerance(double *tolerance) {
    double *values = NULL;
    size_t count = 0;
    cli_status status = cli_read_numbers(&tolerance_option, &values, &count);
    if (status == CLI_DONE && count && (count > 1 || *values < 0))
        status = refuse(&tolerance_option, "one number from 0");
    if (status == CLI_DONE && count)
        *tolerance = *values > 0 ? *values : -1;
    free(values);
    return status;
}

static bool starts_from_table(void) {
    const char *start = init_option.value;
    return start && strcmp(start, "random") != 0 && strcmp(start, "k-means++") != 0;
}

static cli_status read_options(job *fit) {
    gm_kmeans_options *options = &fit->options;
    gm_points_options *holding = &fit->holding;
    bool at_random = init_option.value && !strcmp(init_option.value, "random");
    options->method = at_random ? GM_KMEANS_RANDOM : GM_KMEANS_PLUS_PLUS;
    options->restarts = at_random ? RANDOM_RESTARTS : 1;
    options->max_iterations = DEFAULT_ITERATIONS;
    if (!clusters_option.value && !starts_from_table())
        return CLI_FAIL(CLI_WRONG_USAGE, "give the number of clusters, as in -k 8");
    CLI_TRY(cli_read_count(&clusters_option, &fit->k));
    if (fit->k > MOST_CLUSTERS)
        return CLI_FAIL(CLI_FAILED, "%zu clusters are more than the limit of %d; ask for fewer",
                        fit->k, MOST_CLUSTERS);
    CLI_TRY(cli_read_count(&restarts_option, &options->restarts));
    if (options->restarts > 1 && starts_from_table())
        return CLI_FAIL(CLI_WRONG_USAGE, "every run from one table of centroids is the same; give "
                                         "either --init or --restarts");
    CLI_TRY(cli_read_count(&iterations_option, &options->max_iterations));
    CLI_TRY(cli_read_seed(&seed_option, &options->seed));
    CLI_TRY(read_tolerance(&options->tolerance));
    CLI_TRY(cli_read_positive(&cli_timeout_option, &holding->timeout));
    CLI_TRY(cli_read_numbers(&cli_offset_option, &fit->offset, &holding->offset_count));
    CLI_TRY(cli_read_numbers(&cli_scale_option, &fit->scale, &holding->scale_count));
    holding->offset = fit->offset;
    holding->scale = fit->scale;
    return CLI_DONE;
}

// ---- Inputs -------------------------------------------------------------------------------------

static cli_status read_rows(job *fit, const char *path) {
    gm_table_options options;
    CLI_TRY(cli_read_table_options(&options));
    CLI_TRY(cli_check(gm_table_read(path, &options, &fit->table)));
    fit->rows = gm_table_rows(fit->table);
    return CLI_DONE;
}

static cli_status read_start(job *fit) {
    const char *path = init_option.value;
    if (!starts_from_table())
        return CLI_DONE;
    gm_table_options options = {.decimal_comma = cli_decimal_comma_option.value != NULL};
    CLI_TRY(cli_check(gm_table_read(path, &options, &fit->start_table)));
    fit->start = gm_table_rows(fit->start_table);
    fit->options.start = &fit->start;
    fit->k = fit->k ? fit->k : fit->start.count;
    if (fit->start.count == fit->k && fit->start.columns == fit->rows.columns)
        return CLI_DONE;
    return CLI_FAIL(CLI_FAILED,
                    "%s: %zu centroids of %zu columns do not suit K = %zu and rows of %zu columns; "
                    "give one centroid a row, with the selected columns alone",
                    cli_input_name(path), fit->start.count, fit->start.columns, fit->k,
                    fit->rows.columns);
}

// ---- Results ------------------------------------------------------------------------------------

static cli_status allocate_result(job *fit) {
    gm_kmeans_result *result = &fit->result;
    size_t iterations = fit->options.max_iterations;
    result->curve_room = iterations < MOST_CURVE_POINTS ? iterations : MOST_CURVE_POINTS;
    result->curve = calloc(result->curve_room + 1, sizeof(double));
    // More clusters than rows are refused before any is written.
    size_t k = fit->k < fit->rows.count ? fit->k : fit->rows.count;
    result->centroids = calloc(k, fit->rows.columns * sizeof(double));
    if (assignments_option.value)
        result->labels = calloc(fit->rows.count, sizeof(int32_t));
    bool whole =
        result->curve && result->centroids && (result->labels || !assignments_option.value);
    return whole ? CLI_DONE : CLI_OUT_OF_MEMORY();
}

static void report_again(const char *name, double value) {
    cJSON_ReplaceItemInObject(cli_report(), name, cJSON_CreateNumber(value));
}

static void report_device(const job *fit, double seconds) {
    gm_report figures;
    gm_points_report(fit->points, &figures);
    if (figures.device_seconds == figures.seconds)
        figures.device_seconds = seconds;
    figures.seconds = seconds;
    double passes = (double)figures.rows / (double)fit->rows.count;
    cli_summarise("all runs took %.0f iteration%s, and each counts every row once below", passes,
                  passes == 1 ? "" : "s");
    cli_report_run(&figures);
    report_again("rows", (double)fit->rows.count);
    report_again("flagged_rows", ceil((double)figures.flagged_rows / passes));
    report_again("redone_rows", ceil((double)figures.redone_rows / passes));
    cli_report_number("total_iterations", passes);
}

static void report(const job *fit, size_t curve_points, double seconds) {
    const gm_kmeans_result *result = &fit->result;
    cli_summarise("%zu cluster%s of %zu row%s: inertia %.9g after %zu iteration%s%s", fit->k,
                  fit->k == 1 ? "" : "s", fit->rows.count, fit->rows.count == 1 ? "" : "s",
                  result->inertia, result->iterations, result->iterations == 1 ? "" : "s",
                  result->converged ? "" : " (stopped by --max-iter)");
    report_device(fit, seconds);
    cli_report_number("clusters", (double)fit->k);
    cli_report_number("distinct_clusters", (double)result->distinct_clusters);
    cli_report_number("iterations", (double)result->iterations);
    cli_report_number("inertia", result->inertia);
    cJSON_AddBoolToObject(cli_report(), "converged", result->converged);
    cJSON_AddItemToObject(cli_report(), "inertia_curve",
                          cJSON_CreateDoubleArray(result->curve, (int)curve_points));
    if (result->distinct_clusters < fit->k)
        cli_warn("only %zu of the %zu clusters have rows: %s", result->distinct_clusters, fit->k,
                 result->converged ? "there are fewer distinct rows than clusters; lower -k"
                                   : "raise --max-iter, or lower -k if few rows are distinct");
}

static cli_status write_outputs(const job *fit, size_t curve_points) {
    const gm_kmeans_result *result = &fit->result;
    gm_rows centroids = {result->centroids, GM_FLOAT64, fit->k, fit->rows.columns, 0};
    if (plot_option.value)
        CLI_TRY(cli_check(gm_kmeans_plot(fit->points, &centroids, result->curve, curve_points,
                                         plot_option.value)));
    if (assignments_option.value)
        CLI_TRY(cli_check(gm_labels_write(assignments_option.value, &(gm_classes){fit->k, NULL},
                                          fit->rows.count, result->labels)));
    return cli_check(gm_rows_write(output_option.value, &centroids, false));
}

static cli_status perform(job *fit, const char *path) {
    CLI_TRY(read_options(fit));
    CLI_TRY(cli_check(gm_device_open(cli_device_option.value, &fit->device)));
    CLI_TRY(read_rows(fit, path));
    CLI_TRY(read_start(fit));
    CLI_TRY(allocate_result(fit));
    double began = cli_seconds();
    CLI_TRY(cli_check_file(gm_points_create(fit->device, &fit->rows, &fit->holding, &fit->points),
                           path));
    cli_progress progress;
    cli_progress_begin(&progress, fit->k, &fit->options);
    gm_status status = gm_kmeans_fit(fit->points, fit->k, &fit->options, &fit->result);
    if (!cli_progress_end(&progress))
        return CLI_FAILED;
    CLI_TRY(cli_check_file(status, fit->options.start ? init_option.value : path));

    gm_kmeans_result *result = &fit->result;
    size_t curve_points = result->curve_room;
    if (result->iterations <= result->curve_room) {
        result->curve[result->iterations] = result->inertia;
        curve_points = result->iterations + 1;
    }
    report(fit, curve_points, cli_seconds() - began);
    return write_outputs(fit, curve_points);
}

static cli_status fit_kmeans(char *const *operands) {
    if (!output_option.value) {
        CLI_TRY(cli_require_file(&assignments_option));
        CLI_TRY(cli_require_file(&plot_option));
        CLI_TRY(cli_require_file(&cli_report_option));
    }
    CLI_TRY(cli_check(gm_writer_check_name(output_option.value)));
    CLI_TRY(cli_check(gm_writer_check_name(assignments_option.value)));
    job fit = {0};
    cli_status status = perform(&fit, operands[0]);
    gm_points_free(fit.points);
    gm_device_close(fit.device);
    cli_end_if_interrupted();
    free(fit.result.labels);
    free(fit.result.centroids);
    free(fit.result.curve);
    gm_table_free(fit.start_table);
    gm_table_free(fit.table);
    free(fit.scale);
    free(fit.offset);
    return status;
}

const cli_command cli_kmeans = {
    .name = "kmeans",
    .usage = "DATA -k K [-o CENTROIDS] [-d DEVICE] [OPTION...]",
    .purpose = "Find K centroids for the rows of a table.",
    .operands = {"DATA"},
    .options = (cli_option *const[]){&clusters_option, &output_option, &cli_device_option,
                                     &init_option, &seed_option, &restarts_option,
                                     &iterations_option, &tolerance_option, &assignments_option,
                                     &plot_option, &cli_timeout_option, CLI_DATA_OPTIONS, NULL},
    .run = fit_kmeans,
};
