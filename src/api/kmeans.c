// SPDX-License-Identifier: Apache-2.0
// The public face of K-means fitting: checks, the lock and the report.
#include "api/kmeans.h"

#include "api/device.h"
#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"
#include "learn/twister.h"
#include "quantise/quantise.h"
#include "runtime/span.h"

#include <math.h>
#include <stdio.h>

static const gm_kmeans_options DEFAULT_OPTIONS;

enum {
    MAX_TRIALS = 1024
};

// ---- Points -------------------------------------------------------------------------------------

static gm_status set_setting(const char *name, const double *values, size_t count, double neutral,
                             size_t columns, double *setting) {
    if (count && !values)
        return GM_FAIL(GM_ERROR_USAGE, "the %s has a count but no values", name);
    if (count > 1 && count != columns)
        return GM_FAIL(GM_ERROR_INPUT,
                       "the %s has %zu values, but the rows have %zu columns; give one value, or "
                       "one a column",
                       name, count, columns);
    for (size_t column = 0; column < columns; column++) {
        setting[column] = count ? values[count == 1 ? 0 : column] : neutral;
        if (!isfinite(setting[column]))
            return GM_FAIL(GM_ERROR_USAGE, "the %s of column %zu is not a finite number", name,
                           column + 1);
    }
    return GM_OK;
}

static gm_status set_map(gm_points *points, const gm_points_options *options) {
    size_t columns = points->rows.columns, padded = gm_round_up(columns, GM_PADDED_UNIT);
    double *room = gm_alloc(5 * padded, sizeof *room);
    if (!room)
        return GM_OUT_OF_MEMORY();
    points->padded = padded;
    points->map = (gm_frame){room, room + padded};
    points->centred = (gm_frame){room + 2 * padded, points->map.scale};
    points->centre = room + 3 * padded;
    points->mean = room + 4 * padded;
    gm_feature_map map = {points->map.origin, points->map.scale};
    GM_TRY(set_setting("offset", options->offset, options->offset_count, 0, columns, map.offset));
    GM_TRY(set_setting("scale", options->scale, options->scale_count, 1, columns, map.scale));
    for (size_t column = 0; column < columns; column++)
        if (!isnormal(map.scale[column]))
            return GM_FAIL(GM_ERROR_USAGE, "the scale of column %zu is 0; give a constant column 1",
                           column + 1);
    points->is_mapped = !gm_feature_map_is_identity(&map, (uint32_t)columns);
    return GM_OK;
}

// Weights that are all 1 are no weights, and leave the sums to the device.
static gm_status set_weights(gm_points *points, const double *weights) {
    for (size_t row = 0; weights && row < points->rows.count; row++) {
        if (!(weights[row] >= 0 && weights[row] < GM_LARGEST_COORDINATE))
            return GM_FAIL(GM_ERROR_INPUT, "the weight of row %zu is %g; give one from 0 to %g",
                           row + 1, weights[row], GM_LARGEST_COORDINATE);
        if (weights[row] != 1)
            points->weights = weights;
    }
    return GM_OK;
}

static gm_status fill(gm_points *points, const gm_rows *rows, const gm_points_options *options) {
    GM_TRY(gm_rows_accept(rows, &points->rows));
    if (!rows->count)
        return GM_FAIL(GM_ERROR_INPUT, "there are no rows to cluster");
    if (rows->columns > GM_MAX_WIDTH)
        return GM_FAIL(GM_ERROR_INPUT, "%zu columns are more than the limit of %u", rows->columns,
                       GM_MAX_WIDTH);
    if (!(options->timeout >= 0))
        return GM_FAIL(GM_ERROR_USAGE, "the timeout must be above 0 seconds");
    points->timeout = options->timeout > 0 ? options->timeout : GM_DEFAULT_TIMEOUT;
    GM_TRY(set_map(points, options));
    GM_TRY(set_weights(points, options->weights));
    return gm_points_survey(points);
}

gm_status gm_points_create(gm_device *device, const gm_rows *rows, const gm_points_options *options,
                           gm_points **points) {
    static const gm_points_options defaults;
    if (!device || !points)
        return GM_FAIL(GM_ERROR_USAGE,
                       "gm_points_create needs a device and a place for the points");
    *points = NULL;
    GM_TRY(gm_device_check_models(device));
    gm_points *made = gm_alloc(1, sizeof *made);
    if (!made)
        return GM_OUT_OF_MEMORY();
    pthread_mutex_init(&made->lock, NULL);
    made->report = (gm_report){.device = device->name, .source = "measured"};
    made->backend = device->prefers_float ? NULL : device->backend;
    made->engine = device->engine;
    gm_span survey = gm_span_begin(GM_STAGE_SCAN);
    gm_status status = fill(made, rows, options ? options : &defaults);
    made->survey_seconds = gm_span_end(&survey);
    if (status == GM_OK)
        *points = made;
    else
        gm_points_free(made);
    return status;
}

void gm_points_free(gm_points *points) {
    if (!points)
        return;
    gm_integer_sums_free(points);
    gm_float_sums_free(points);
    free(points->scratch);
    free(points->map.origin);
    pthread_mutex_destroy(&points->lock);
    free(points);
}

// ---- The report ---------------------------------------------------------------------------------

// Takes the lock. The first report also has the survey of the rows.
static gm_span begin_report(gm_points *points) {
    pthread_mutex_lock(&points->lock);
    points->report = (gm_report){.device = points->report.device, .bits = 32};
    points->report.stage_seconds[GM_STAGE_SCAN] = points->survey_seconds;
    points->survey_seconds = 0;
    return gm_span_begin_call("kmeans", GM_STAGE_COMPUTE, points->report.stage_seconds);
}

static gm_status end_report(gm_points *points, size_t k, const gm_span *call, gm_status status) {
    gm_report *report = &points->report;
    double rows = (double)report->rows, redone = (double)report->redone_rows;
    gm_call_end(call, report, 3 * (double)k * (double)points->rows.columns * rows);
    if (redone > GM_ORDINARY_REDO_SHARE * rows && status == GM_OK) {
        snprintf(points->warning, sizeof points->warning,
                 "%.1f%% of the rows were redone on the host: the centroid layer cannot resolve "
                 "the clusters within the range of column %zu; remove far outliers, or rescale it",
                 100 * redone / rows, points->widest_column + 1);
        report->warning = points->warning;
    }
    pthread_mutex_unlock(&points->lock);
    return status;
}

void gm_points_report(const gm_points *points, gm_report *report) {
    *report = points->report;
}

// ---- Fitting ------------------------------------------------------------------------------------

gm_status gm_centroids_accept(const gm_points *points, const gm_rows *given, gm_rows *centroids) {
    if (!points)
        return GM_FAIL(GM_ERROR_USAGE, "the points are NULL");
    GM_TRY(gm_rows_accept(given, centroids));
    size_t columns = centroids->columns;
    if (columns != points->rows.columns)
        return GM_FAIL(
            GM_ERROR_INPUT,
            "the centroids have %zu columns, but the rows have %zu; select the same ones", columns,
            points->rows.columns);
    for (size_t index = 0; index < centroids->count; index++) {
        gm_status status = gm_row_require_finite(centroids, index);
        const double *values = gm_row_at(centroids, index);
        for (size_t column = 0; centroids->type == GM_FLOAT64 && column < columns; column++)
            if (status == GM_OK && fabs(values[column]) > GM_LARGEST_COORDINATE)
                status = GM_FAIL(GM_ERROR_INPUT, "row %zu, column %zu is beyond %g; scale it down",
                                 index + 1, column + 1, GM_LARGEST_COORDINATE);
        if (status != GM_OK) {
            gm_prefix_error("centroids");
            return status;
        }
    }
    return GM_OK;
}

static gm_status check_options(const gm_points *points, size_t k,
                               const gm_kmeans_options *options) {
    if (!points)
        return GM_FAIL(GM_ERROR_USAGE, "the points are NULL");
    if (k < 1 || k > GM_MAX_CENTROIDS)
        return GM_FAIL(GM_ERROR_USAGE, "K must be from 1 to %u, not %zu", GM_MAX_CENTROIDS, k);
    if (k > points->rows.count)
        return GM_FAIL(GM_ERROR_INPUT, "%zu clusters are more than the %zu row%s; ask for fewer", k,
                       points->rows.count, points->rows.count == 1 ? "" : "s");
    if (options->method != GM_KMEANS_PLUS_PLUS && options->method != GM_KMEANS_RANDOM)
        return GM_FAIL(GM_ERROR_USAGE, "%d is not a gm_kmeans_method", (int)options->method);
    if (options->trials > MAX_TRIALS)
        return GM_FAIL(GM_ERROR_USAGE, "k-means++ takes at most %d trials", MAX_TRIALS);
    return isfinite(options->tolerance) ? GM_OK
                                        : GM_FAIL(GM_ERROR_USAGE, "the tolerance is not finite");
}

gm_status gm_kmeans_fit(gm_points *points, size_t k, const gm_kmeans_options *options,
                        gm_kmeans_result *result) {
    gm_kmeans_options own = options ? *options : DEFAULT_OPTIONS;
    gm_rows start;
    GM_TRY(check_options(points, k, &own));
    if (!result || !result->centroids)
        return GM_FAIL(GM_ERROR_USAGE, "give room for the centroids");
    if (own.start) {
        GM_TRY(gm_centroids_accept(points, own.start, &start));
        if (start.count != k)
            return GM_FAIL(GM_ERROR_INPUT,
                           "the start has %zu centroids, but K is %zu; make them agree",
                           start.count, k);
        own.start = &start;
    }
    gm_span call = begin_report(points);
    return end_report(points, k, &call, gm_points_fit(points, k, &own, result));
}

gm_status gm_kmeans_start(gm_points *points, size_t k, const gm_kmeans_options *options,
                          double *centroids, size_t *rows) {
    options = options ? options : &DEFAULT_OPTIONS;
    GM_TRY(check_options(points, k, options));
    size_t *chosen = gm_alloc(k, sizeof *chosen);
    if (!chosen)
        return GM_OUT_OF_MEMORY();
    gm_twister random;
    gm_twister_seed(&random, options->seed);
    gm_status status = gm_points_start(points, k, options, 0, &random, chosen);
    for (size_t index = 0; status == GM_OK && index < k; index++) {
        if (centroids)
            gm_points_read(points, &points->rows, chosen[index],
                           centroids + index * points->rows.columns);
        if (rows)
            rows[index] = chosen[index];
    }
    free(chosen);
    return status;
}

// ---- Given centroids ----------------------------------------------------------------------------

// Gives the distances where there is room for them, and otherwise the labels and the inertia.
static gm_status measure(gm_points *points, const gm_rows *given, int32_t *labels, double *inertia,
                         gm_type type, void *distances) {
    gm_rows centroids;
    gm_graph graph;
    GM_TRY(gm_centroids_accept(points, given, &centroids));
    gm_status status = gm_points_graph(points, &centroids, &graph);
    pthread_mutex_lock(&points->lock);
    if (status == GM_OK)
        status = distances ? gm_points_distances(points, &graph, type, distances)
                           : gm_points_score(points, &graph, labels, inertia, NULL);
    pthread_mutex_unlock(&points->lock);
    gm_graph_release(&graph);
    return status;
}

gm_status gm_kmeans_score(gm_points *points, const gm_rows *centroids, int32_t *labels,
                          double *inertia) {
    return measure(points, centroids, labels, inertia ? inertia : &(double){0}, GM_FLOAT64, NULL);
}

gm_status gm_kmeans_distances(gm_points *points, const gm_rows *centroids, gm_type type,
                              void *distances) {
    if (!distances || (type != GM_FLOAT32 && type != GM_FLOAT64))
        return GM_FAIL(GM_ERROR_USAGE, "give room for distances of float32 or float64");
    return measure(points, centroids, NULL, NULL, type, distances);
}

// ---- One iteration ------------------------------------------------------------------------------

static gm_status check_arrays(const gm_kmeans_sums *sums) {
    if (!sums || !sums->sums || !sums->weights || !sums->counts || !sums->mean ||
        (sums->far && !sums->far_values))
        return GM_FAIL(GM_ERROR_USAGE, "an array of the gm_kmeans_sums is NULL");
    return GM_OK;
}

gm_status gm_kmeans_step(gm_points *points, const gm_rows *centroids, gm_kmeans_sums *sums) {
    gm_rows accepted;
    GM_TRY(gm_centroids_accept(points, centroids, &accepted));
    GM_TRY(check_arrays(sums));
    gm_span call = begin_report(points);
    return end_report(points, accepted.count, &call, gm_points_step(points, &accepted, sums));
}

gm_status gm_kmeans_combine(const gm_kmeans_sums *parts, size_t count, size_t k, size_t columns,
                            double tolerance, double *centroids, gm_kmeans_move *move) {
    if (!parts || !count || !centroids || !isfinite(tolerance))
        return GM_FAIL(GM_ERROR_USAGE, "give parts, their centroids and a finite tolerance");
    if (k < 1 || k > GM_MAX_CENTROIDS || columns < 1 || columns > GM_MAX_WIDTH)
        return GM_FAIL(GM_ERROR_USAGE, "%zu centroids of %zu columns are outside the limits", k,
                       columns);
    for (const gm_kmeans_sums *part = parts; part < parts + count; part++) {
        GM_TRY(check_arrays(part));
        for (size_t index = 0; index < part->far_count; index++)
            if (!part->far || index >= k || part->far[index].cluster >= k)
                return GM_FAIL(GM_ERROR_USAGE, "the far rows of part %zu do not suit %zu centroids",
                               (size_t)(part - parts) + 1, k);
    }
    return gm_combine_sums(parts, count, k, columns, tolerance, centroids,
                           move ? move : &(gm_kmeans_move){0});
}
