// SPDX-License-Identifier: Apache-2.0
// A fit as SVG: a sample of the rows in their clusters' colours, and the inertia by iteration.
#include "api/kmeans.h"
#include "api/svg.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/rows.h"
#include "base/status.h"
#include "quantise/centroids.h"

#include <math.h>
#include <string.h>

// Pixels, but for the counts.
enum {
    WIDTH = 1000,
    HEIGHT = 540,
    MARGIN = 24,
    TOP = 96,
    BOTTOM = HEIGHT - 56,
    MOST_DOTS = 3000,
    SAMPLE_VALUES = 1 << 21,
    MOST_NUMBERED = 24, // centroids
    MOST_MARKED = 1024,
    MOST_CURVE_DOTS = 40,
    TICKS = 5,
    POWER_STEPS = 30,
};

static const char *const COLOURS[] = {"#2166ac", "#e08214", "#1b7837", "#b2182b",
                                      "#762a83", "#35978f", "#de77ae", "#8c510a",
                                      "#7fbc41", "#4d4d4d", "#74add1", "#c9a800"};

typedef struct picture {
    size_t rows, columns, k;
    size_t dots;
    double *values; // the sample's rows, then the centroids
    int32_t *labels;
    double *places;   // [2][dots + k]
    double shares[2]; // of the variance, along each axis
    const double *curve;
    size_t iterations;
} picture;

// ---- From many columns to two -------------------------------------------------------------------

static double dot_product(const double *a, const double *b, size_t count) {
    double total = 0;
    for (size_t index = 0; index < count; index++)
        total += a[index] * b[index];
    return total;
}

static void add_multiple(double *to, const double *from, double factor, size_t count) {
    for (size_t index = 0; index < count; index++)
        to[index] += factor * from[index];
}

// The direction in which the sample spreads most, by power iteration. The rows are then flattened
// along it, so that the next call finds the next.
static double take_component(const picture *page, double variance, double *axis, double *places) {
    size_t columns = page->columns, all = page->dots + page->k;
    uint64_t random = 0;
    for (size_t row = 0; row < page->dots; row++)
        places[row] = (double)(int64_t)gm_random_next(&random) * 0x1p-63;
    for (int step = 0; step < POWER_STEPS; step++) {
        memset(axis, 0, columns * sizeof *axis);
        for (size_t row = 0; row < page->dots; row++)
            add_multiple(axis, page->values + row * columns, places[row] / variance, columns);
        double length = sqrt(dot_product(axis, axis, columns));
        for (size_t column = 0; column < columns; column++)
            axis[column] = length > 0 ? axis[column] / length : 0;
        for (size_t row = 0; row < (step + 1 < POWER_STEPS ? page->dots : all); row++)
            places[row] = dot_product(page->values + row * columns, axis, columns);
    }
    for (size_t row = 0; row < all; row++)
        add_multiple(page->values + row * columns, axis, -places[row], columns);
    return dot_product(places, places, page->dots) / variance;
}

static void project(picture *page, const double *mean, double *axis) {
    size_t columns = page->columns, all = page->dots + page->k;
    for (size_t row = 0; row < all && columns <= 2; row++) {
        size_t cluster = row < page->dots ? (size_t)page->labels[row] : row - page->dots;
        page->places[row] = page->values[row * columns];
        page->places[all + row] = columns == 2 ? page->values[2 * row + 1] : (double)cluster;
    }
    if (columns <= 2)
        return;
    for (size_t row = 0; row < all; row++)
        add_multiple(page->values + row * columns, mean, -1, columns);
    double variance = fmax(dot_product(page->values, page->values, page->dots * columns), 1e-280);
    for (size_t index = 0; index < 2; index++)
        page->shares[index] = take_component(page, variance, axis, page->places + index * all);
}

// ---- Axes ---------------------------------------------------------------------------------------

typedef struct axis {
    double low, high, step;
    int from, to; // pixels
} axis;

// Ticks fall on 1, 2 or 5 times a power of ten, and at least `least_step` apart.
static axis axis_for(const double *values, size_t count, double least_step, int from, int to) {
    double low = INFINITY, high = -INFINITY;
    for (size_t index = 0; index < count; index++) {
        low = fmin(low, values[index]);
        high = fmax(high, values[index]);
    }
    double span = fmax(high - low, 1e-9 * fabs(high));
    span = span > 1e-290 ? span : 1;
    double step = gm_svg_tick_step(fmax(span / TICKS, least_step));
    double middle = (low + high) / 2;
    return (axis){middle - 0.54 * span, middle + 0.54 * span, step, from, to};
}

static int place_on(const axis *along, double value) {
    double share = (value - along->low) / (along->high - along->low);
    return along->from + (int)lround(share * (along->to - along->from));
}

static void write_ticks(FILE *stream, const axis *along, const axis *across, bool upright) {
    double largest = fmax(fabs(along->low), fabs(along->high));
    int digits = (int)fmax(floor(log10(largest)) - floor(log10(along->step)) + 1, 5);
    for (long long tick = llrint(ceil(along->low / along->step));
         (double)tick * along->step <= along->high; tick++) {
        int at = place_on(along, (double)tick * along->step);
        fprintf(stream, "<path d=\"M%d %d%c%d\" stroke=\"" GM_SVG_GRID "\"/>\n",
                upright ? across->from : at, upright ? at : across->from, upright ? 'H' : 'V',
                across->to);
        gm_svg_open_text(stream, upright ? across->from - 6 : at,
                         upright ? at + 4 : across->from + 16, upright ? "end" : "middle",
                         GM_SVG_FAINT_INK);
        gm_svg_write_number(stream, (double)tick * along->step, digits);
        fputs("</text>\n", stream);
    }
}

static void write_axes(FILE *stream, const axis *x, const axis *y, const char *x_name,
                       const char *y_name) {
    write_ticks(stream, x, y, false);
    write_ticks(stream, y, x, true);
    gm_svg_open_text(stream, (x->from + x->to) / 2, BOTTOM + 38, "middle", GM_SVG_INK);
    fprintf(stream, "%s</text>\n", x_name);
    gm_svg_open_text(stream, x->from, TOP - 10, "start", GM_SVG_INK);
    fprintf(stream, "%s</text>\n", y_name);
}

// ---- The panels ---------------------------------------------------------------------------------

static void write_clusters(FILE *stream, const picture *page, int right) {
    size_t all = page->dots + page->k;
    const double *across = page->places, *up = page->places + all;
    axis x = axis_for(across, all, 0, 3 * MARGIN + 8, right);
    axis y = axis_for(up, all, page->columns == 1, BOTTOM, TOP);
    char names[2][64] = {"Column 1", "Column 2"};
    if (page->columns == 1)
        strcpy(names[1], "Cluster");
    for (int index = 0; page->columns > 2 && index < 2; index++)
        snprintf(names[index], sizeof names[index],
                 "Principal component %d (%ld%% of the variance)", index + 1,
                 lround(100 * page->shares[index]));
    write_axes(stream, &x, &y, names[0], names[1]);

    fputs("<g fill-opacity=\"0.55\">\n", stream);
    for (size_t dot = 0; dot < page->dots; dot++)
        fprintf(stream, "<circle cx=\"%d\" cy=\"%d\" r=\"%d\" fill=\"%s\"/>\n",
                place_on(&x, across[dot]), place_on(&y, up[dot]), page->dots > 500 ? 2 : 3,
                COLOURS[(size_t)page->labels[dot] % GM_COUNT_OF(COLOURS)]);
    fputs("</g>\n", stream);
    bool numbered = page->k <= MOST_NUMBERED;
    for (size_t index = 0; page->k <= MOST_MARKED && index < page->k; index++) {
        int left = place_on(&x, across[page->dots + index]);
        int top = place_on(&y, up[page->dots + index]);
        fprintf(stream,
                "<circle cx=\"%d\" cy=\"%d\" r=\"%d\" fill=\"white\" stroke=\"%s\" "
                "stroke-width=\"2\"><title>centroid %zu</title></circle>\n",
                left, top, numbered ? 10 : 3, COLOURS[index % GM_COUNT_OF(COLOURS)], index);
        if (!numbered)
            continue;
        gm_svg_open_text(stream, left, top + 4, "middle", GM_SVG_INK);
        fprintf(stream, "%zu</text>\n", index);
    }
}

static void write_curve(FILE *stream, const picture *page, int left) {
    size_t count = page->iterations;
    axis x = axis_for((double[]){0, (double)count - 1}, 2, 1, left, WIDTH - MARGIN);
    axis y = axis_for(page->curve, count, 0, BOTTOM, TOP);
    write_axes(stream, &x, &y, "Iterations", "Inertia");
    fputs("<polyline fill=\"none\" stroke=\"" GM_SVG_BLUE "\" stroke-width=\"2\" points=\"",
          stream);
    for (size_t index = 0; index < count; index++)
        fprintf(stream, "%d,%d ", place_on(&x, (double)index), place_on(&y, page->curve[index]));
    fputs("\"/>\n", stream);
    for (size_t index = count > MOST_CURVE_DOTS ? count - 1 : 0; index < count; index++) {
        fprintf(stream, "<circle cx=\"%d\" cy=\"%d\" r=\"3\" fill=\"" GM_SVG_BLUE "\"><title>",
                place_on(&x, (double)index), place_on(&y, page->curve[index]));
        gm_svg_write_number(stream, page->curve[index], 7);
        fputs("</title></circle>\n", stream);
    }
}

static gm_status write_picture(FILE *stream, const void *context) {
    const picture *page = context;
    char title[64];
    snprintf(title, sizeof title, "K-means: %zu cluster%s", page->k, page->k == 1 ? "" : "s");
    gm_svg_open(stream, WIDTH, HEIGHT);
    gm_svg_write_title(stream, MARGIN, title);
    gm_svg_open_text(stream, MARGIN, 56, "start", GM_SVG_FAINT_INK);
    fprintf(stream, "%zu of %zu rows are shown%s.</text>\n", page->dots, page->rows,
            page->k <= MOST_MARKED ? "; the rings are the centroids" : "");
    write_clusters(stream, page, page->iterations ? WIDTH * 3 / 5 : WIDTH - MARGIN);
    if (page->iterations)
        write_curve(stream, page, WIDTH * 3 / 5 + 4 * MARGIN);
    fputs("</svg>\n", stream);
    return GM_OK;
}

static gm_status draw(const gm_points *points, const gm_graph *graph, const gm_rows *sample,
                      picture *page, const char *path) {
    size_t columns = page->columns, all = page->dots + page->k;
    page->values = gm_alloc(all + 1, columns * sizeof(double));
    page->labels = gm_alloc(page->dots, sizeof(int32_t));
    page->places = gm_alloc(2 * all, sizeof(double));
    if (!page->values || !page->labels || !page->places)
        return GM_OUT_OF_MEMORY();
    GM_TRY(gm_label_rows(graph, sample, page->labels));
    for (size_t row = 0; row < page->dots; row++)
        gm_points_read(points, sample, row, page->values + row * columns);
    memcpy(page->values + page->dots * columns, gm_centroid(graph, 0),
           page->k * columns * sizeof(double));
    project(page, points->mean, page->values + all * columns);
    return gm_file_write(path, write_picture, page);
}

gm_status gm_kmeans_plot(gm_points *points, const gm_rows *centroids, const double *curve,
                         size_t count, const char *path) {
    gm_rows accepted, sample = {0};
    GM_TRY(gm_centroids_accept(points, centroids, &accepted));
    if (!path || (count && !curve))
        return GM_FAIL(GM_ERROR_USAGE, "gm_kmeans_plot needs a path, and a curve for its count");
    for (size_t index = 0; index < count; index++)
        if (!(curve[index] >= 0 && curve[index] < 1e300))
            return GM_FAIL(GM_ERROR_USAGE, "point %zu of the curve is no inertia", index + 1);
    gm_graph graph;
    picture page = {points->rows.count, accepted.columns, accepted.count, .curve = curve,
                    .iterations = count};
    gm_status status = gm_points_graph(points, &accepted, &graph);
    if (status == GM_OK)
        status =
            gm_rows_sample(&points->rows, GM_MIN(SAMPLE_VALUES / page.columns, MOST_DOTS), &sample);
    page.dots = sample.count;
    if (status == GM_OK)
        status = draw(points, &graph, &sample, &page, path);
    free(page.places);
    free(page.labels);
    free(page.values);
    free((void *)sample.data);
    gm_graph_release(&graph);
    return status;
}
