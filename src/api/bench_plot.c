// SPDX-License-Identifier: Apache-2.0
// A gm_bench_result as SVG: three panels of throughput on one scale, and the round trip in words.
#include "api/svg.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/status.h"

#include <math.h>

// Pixels, but for the count of ticks.
enum {
    WIDTH = 1140,
    HEIGHT = 430,
    MARGIN = 24,
    LEFT = 80,
    PANEL_STEP = 352,
    PANEL_WIDTH = 312,
    TOP = 130,
    BOTTOM = HEIGHT - 64,
    BAR_WIDTH = 30,
    TICKS = 5,
};

#define LIMIT_STYLE "fill=\"none\" stroke=\"#b2182b\" stroke-width=\"1.5\" stroke-dasharray=\"5 4\""

typedef struct chart {
    FILE *stream;
    const gm_bench_result *result;
    double step, top; // bytes a second
} chart;

static double highest(const gm_bench_point *points, size_t count, double least) {
    for (const gm_bench_point *point = points; point < points + count; point++)
        least = fmax(least, fmax(point->bytes_a_second, point->limit));
    return least;
}

static int height_of(const chart *page, double rate) {
    return BOTTOM - (int)lround(rate / page->top * (BOTTOM - TOP));
}

static void write_scaled(FILE *stream, double value, const char *const units[4], double factor) {
    int unit = 0;
    for (; unit < 3 && value >= 999.5; unit++)
        value /= factor;
    gm_svg_write_number(stream, value, 3);
    fprintf(stream, " %s", units[unit]);
}

static void write_time(FILE *stream, const char *before, double seconds) {
    fputs(before, stream);
    write_scaled(stream, 1e9 * seconds, (const char *const[]){"ns", "&#181;s", "ms", "s"}, 1e3);
}

static void write_bytes(FILE *stream, double bytes) {
    write_scaled(stream, bytes, (const char *const[]){"B", "kB", "MB", "GB"}, 1e3);
}

static void write_heading(const chart *page) {
    FILE *stream = page->stream;
    const gm_bench_result *result = page->result;
    gm_svg_write_title(stream, MARGIN, result->device);
    gm_svg_open_text(stream, MARGIN, 56, "start", GM_SVG_FAINT_INK);
    fprintf(stream, "Through %s (%s). ", result->path, result->source);
    write_time(stream, "Round trip: least ", result->round_trip_min);
    write_time(stream, ", median ", result->round_trip_median);
    write_time(stream, ", 99th percentile ", result->round_trip_p99);
    fputs("</text>\n", stream);
    if (!result->board)
        return;
    fprintf(stream, "<path d=\"M%d 74h28\" " LIMIT_STYLE "/>\n", MARGIN);
    gm_svg_open_text(stream, MARGIN + 36, 78, "start", GM_SVG_FAINT_INK);
    fprintf(stream, "The limit of %s after packet overhead (modelled)</text>\n", result->board);
}

static void write_frame(const chart *page, int left, const char *title, const char *caption) {
    FILE *stream = page->stream;
    for (int tick = 0; tick * page->step <= 1.001 * page->top; tick++) {
        int y = height_of(page, tick * page->step);
        fprintf(stream, "<path d=\"M%d %dh%d\" stroke=\"" GM_SVG_GRID "\"/>\n", left, y,
                PANEL_WIDTH);
        if (left > LEFT)
            continue;
        gm_svg_open_text(stream, left - 8, y + 4, "end", GM_SVG_FAINT_INK);
        gm_svg_write_number(stream, tick * page->step / 1e6, 7);
        fputs("</text>\n", stream);
    }
    gm_svg_open_text(stream, left, TOP - 16, "start", GM_SVG_INK);
    fprintf(stream, "MB/s%s, %s</text>\n", page->result->has_link ? " each way" : "", title);
    gm_svg_open_text(stream, left + PANEL_WIDTH / 2, BOTTOM + 44, "middle", GM_SVG_INK);
    fprintf(stream, "%s</text>\n", caption);
}

// The sizes rise by a constant factor, so equal steps make a logarithmic scale.
static int place_of(int left, size_t index, size_t count) {
    return left + (int)((2 * index + 1) * PANEL_WIDTH / (2 * count));
}

static void write_line(const chart *page, int left, const gm_bench_point *points, size_t count,
                       bool of_limit) {
    fprintf(page->stream, "<polyline %s points=\"",
            of_limit ? LIMIT_STYLE : "fill=\"none\" stroke=\"" GM_SVG_BLUE "\" stroke-width=\"2\"");
    for (size_t index = 0; index < count; index++)
        fprintf(page->stream, "%d,%d ", place_of(left, index, count),
                height_of(page, of_limit ? points[index].limit : points[index].bytes_a_second));
    fputs("\"/>\n", page->stream);
}

static void write_curve(const chart *page, int left, const gm_bench_point *points, size_t count) {
    FILE *stream = page->stream;
    if (page->result->board)
        write_line(page, left, points, count, true);
    write_line(page, left, points, count, false);
    for (size_t index = 0; index < count; index++) {
        int x = place_of(left, index, count);
        fprintf(stream, "<circle cx=\"%d\" cy=\"%d\" r=\"3\" fill=\"" GM_SVG_BLUE "\"/>\n", x,
                height_of(page, points[index].bytes_a_second));
        if (count > TICKS + 1 && (count - 1 - index) % 2)
            continue;
        gm_svg_open_text(stream, x, BOTTOM + 18, "middle", GM_SVG_FAINT_INK);
        write_bytes(stream, (double)points[index].write_bytes);
        fputs("</text>\n", stream);
    }
}

static void write_bars(const chart *page, int left) {
    FILE *stream = page->stream;
    const gm_bench_point *points = page->result->data_sets;
    if (page->result->board)
        write_line(page, left, points, GM_BENCH_DATA_SETS, true);
    for (size_t index = 0; index < GM_BENCH_DATA_SETS; index++) {
        int x = place_of(left, index, GM_BENCH_DATA_SETS);
        int y = height_of(page, points[index].bytes_a_second);
        fprintf(stream, "<path d=\"M%d %dV%d\" stroke=\"" GM_SVG_BLUE "\" stroke-width=\"%d\"/>\n",
                x, BOTTOM, y, BAR_WIDTH);
        fprintf(stream,
                "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\" font-size=\"9\" "
                "fill=\"" GM_SVG_FAINT_INK "\">%s</text>\n",
                x, BOTTOM + 18, points[index].name);
    }
}

static gm_status write_chart(FILE *stream, const void *context) {
    const gm_bench_result *result = context;
    double most = highest(result->transfers, result->transfer_count, 1);
    most = highest(result->writes, result->write_count, most);
    most = highest(result->data_sets, GM_BENCH_DATA_SETS, most);
    double step = gm_svg_tick_step(most / TICKS);
    chart page = {stream, result, step, step * ceil(1.02 * most / step)};
    gm_svg_open(stream, WIDTH, HEIGHT);
    write_heading(&page);
    write_frame(&page, LEFT, "by transfer", "Size of the transfer");
    write_curve(&page, LEFT, result->transfers, result->transfer_count);
    write_frame(&page, LEFT + PANEL_STEP, "by write", "Size of each write in one transfer");
    write_curve(&page, LEFT + PANEL_STEP, result->writes, result->write_count);
    write_frame(&page, LEFT + 2 * PANEL_STEP, "by data set", "Rows of this width");
    write_bars(&page, LEFT + 2 * PANEL_STEP);
    fputs("</svg>\n", stream);
    return GM_OK;
}

gm_status gm_bench_plot(const gm_bench_result *result, const char *path) {
    if (!result || !result->round_trips || !path)
        return GM_FAIL(GM_ERROR_USAGE, "gm_bench_plot needs the result of gm_bench, and a path");
    return gm_file_write(path, write_chart, result);
}
