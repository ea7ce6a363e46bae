// SPDX-License-Identifier: Apache-2.0
// A compiled model's deviation as SVG: a dot for each layer on a logarithmic scale.
#include "api/model.h"
#include "api/svg.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/status.h"
#include "quantise/quantise.h"

#include <math.h>

// Pixels, but for the counts.
enum {
    WIDTH = 760,
    MARGIN = 24,
    PLOT_LEFT = 230,
    PLOT_RIGHT = WIDTH - 2 * MARGIN,
    PLOT_TOP = 104,
    AXIS_HEIGHT = 60,
    ROW_HEIGHT = 28,
    NAMED_ROWS = 24, // more layers than this share the same height, and only some are named
    NAME_CHARACTERS = 24,
    MAX_DECADES = 9,
};

#define BEYOND "#b2182b"

typedef struct chart {
    const gm_model *model;
    double row_height;
    int bottom;
    int low_power, high_power; // of ten, at the ends of the scale
} chart;

// Three significant digits, from integers, since the caller's locale may have a decimal comma.
static void write_percent(FILE *stream, double share) {
    double percent = fmin(100 * share, 1e15);
    if (percent < 1e-9) {
        fputs("0%", stream);
        return;
    }
    int decimals = GM_MAX(2 - (int)floor(log10(percent)), 0);
    long long unit = llround(pow(10, decimals)), digits = llround(percent * (double)unit);
    for (; decimals && digits % 10 == 0; decimals--) {
        digits /= 10;
        unit /= 10;
    }
    fprintf(stream, "%lld", digits / unit);
    if (decimals)
        fprintf(stream, ".%0*lld", decimals, digits % unit);
    fputc('%', stream);
}

// ---- The parts of the picture -------------------------------------------------------------------

static chart lay_out(const gm_model *model) {
    const gm_program *program = model->program;
    bool kmeans = model->graph.is_kmeans;
    double low = kmeans ? GM_ORDINARY_REDO_SHARE / 100 : program->measured.tolerance;
    double high = kmeans ? GM_ORDINARY_REDO_SHARE : low;
    for (uint32_t index = 0; index < program->layer_count; index++) {
        double deviation =
            kmeans ? program->measured.redone_share : program->layers[index].deviation;
        low = deviation > 0 ? fmin(low, deviation) : low;
        high = fmax(high, deviation);
    }
    // The clamps keep a damaged file's figures on the page.
    int high_power = (int)fmin(fmax(ceil(log10(2 * high)), -8), 12);
    int low_power =
        (int)fmin(fmax(floor(log10(low / 2)), high_power - MAX_DECADES), high_power - 2);
    int height = ROW_HEIGHT * (int)GM_MIN(program->layer_count, NAMED_ROWS);
    return (chart){model, (double)height / program->layer_count, PLOT_TOP + height,
                   GM_MAX(low_power, -11), high_power};
}

static int place_of(const chart *page, double share) {
    double along = (log10(share) - page->low_power) / (page->high_power - page->low_power);
    return PLOT_LEFT + (int)lround(fmin(fmax(along, 0), 1) * (PLOT_RIGHT - PLOT_LEFT));
}

static void write_heading(FILE *stream, const chart *page) {
    const gm_program *program = page->model->program;
    bool kmeans = page->model->graph.is_kmeans;
    gm_svg_write_title(stream, MARGIN,
                       kmeans ? "K-means labels are exact"
                              : "Deviation from the float model, by layer");
    gm_svg_open_text(stream, MARGIN, 56, "start", GM_SVG_FAINT_INK);
    fprintf(stream, "%u-bit input, %u-bit %s, %llu calibration rows: ", program->input.bits,
            program->bits, kmeans ? "centroids" : "weights",
            (unsigned long long)program->measured.rows);
    if (!kmeans) {
        write_percent(stream, 1 - program->measured.label_agreement);
        fputs(" of labels differ, ", stream);
    }
    write_percent(stream, program->measured.redone_share);
    fputs(" of rows are redone</text>\n", stream);
}

static void write_scale(FILE *stream, const chart *page, const char *caption) {
    for (int power = page->low_power; power <= page->high_power; power++) {
        int x = place_of(page, pow(10, power));
        fprintf(stream, "<path d=\"M%d %dV%d\" stroke=\"" GM_SVG_GRID "\"/>\n", x, PLOT_TOP,
                page->bottom);
        if (page->high_power - page->low_power > 6 && power % 2)
            continue;
        gm_svg_open_text(stream, x, page->bottom + 18, "middle", GM_SVG_FAINT_INK);
        write_percent(stream, pow(10, power));
        fputs("</text>\n", stream);
    }
    gm_svg_open_text(stream, (PLOT_LEFT + PLOT_RIGHT) / 2, page->bottom + 42, "middle",
                     GM_SVG_FAINT_INK);
    fprintf(stream, "%s</text>\n", caption);
}

static void write_limit(FILE *stream, const chart *page, const char *name, double share) {
    int x = place_of(page, share);
    fprintf(stream, "<path d=\"M%d %dV%d\" stroke=\"" BEYOND "\" stroke-dasharray=\"5 4\"/>\n", x,
            PLOT_TOP - 10, page->bottom);
    gm_svg_open_text(stream, GM_MIN(x, PLOT_RIGHT - MARGIN), PLOT_TOP - 16, "middle", BEYOND);
    fprintf(stream, "%s ", name);
    write_percent(stream, share);
    fputs("</text>\n", stream);
}

static void write_dot(FILE *stream, const chart *page, int y, const char *name, double share,
                      double limit) {
    bool roomy = page->row_height >= ROW_HEIGHT;
    int x = place_of(page, share);
    const char *colour = share > limit ? BEYOND : GM_SVG_BLUE;
    if (roomy)
        fprintf(stream,
                "<path d=\"M%d %dH%d\" stroke=\"%s\" opacity=\"0.3\" stroke-width=\"2\"/>\n",
                PLOT_LEFT, y, x, colour);
    fprintf(stream, "<circle cx=\"%d\" cy=\"%d\" r=\"%d\" fill=\"%s\"><title>", x, y, roomy ? 5 : 2,
            colour);
    gm_svg_write_text(stream, name, SIZE_MAX);
    fputs(": ", stream);
    write_percent(stream, share);
    fputs("</title></circle>\n", stream);
    if (!roomy)
        return;
    // Above the stem where the figure would run into the limit's line or off the page.
    int room = (share <= limit ? place_of(page, limit) : WIDTH) - x;
    bool beside = room > 3 * MARGIN;
    gm_svg_open_text(stream, beside ? x + 10 : x - 8, beside ? y + 4 : y - 5,
                     beside ? "start" : "end", GM_SVG_INK);
    write_percent(stream, share);
    fputs("</text>\n", stream);
}

static void write_layers(FILE *stream, const chart *page) {
    const gm_program *program = page->model->program;
    uint32_t count = program->layer_count, name_every = gm_divide_up(count, NAMED_ROWS);
    for (uint32_t index = 0; index < count; index++) {
        const char *name = page->model->graph.layers[index].name;
        int y = PLOT_TOP + (int)((index + 0.5) * page->row_height);
        if ((count - 1 - index) % name_every == 0) {
            gm_svg_open_text(stream, PLOT_LEFT - 12, y + 4, "end", GM_SVG_INK);
            gm_svg_write_text(stream, name, NAME_CHARACTERS);
            fputs("</text>\n", stream);
        }
        write_dot(stream, page, y, name, program->layers[index].deviation,
                  program->measured.tolerance);
    }
}

// With no deviation to show, what a format costs K-means is the rows that it leaves to the host.
static void write_redone_share(FILE *stream, const chart *page) {
    int y = PLOT_TOP + ROW_HEIGHT / 2;
    gm_svg_open_text(stream, PLOT_LEFT - 12, y + 4, "end", GM_SVG_INK);
    fputs("redone rows</text>\n", stream);
    write_dot(stream, page, y, "redone rows", page->model->program->measured.redone_share,
              GM_ORDINARY_REDO_SHARE);
}

static gm_status write_chart(FILE *stream, const void *context) {
    chart page = lay_out(context);
    gm_svg_open(stream, WIDTH, page.bottom + AXIS_HEIGHT);
    write_heading(stream, &page);
    if (page.model->graph.is_kmeans) {
        write_scale(stream, &page, "Share of rows that are too near a tie for the device");
        write_limit(stream, &page, "warning above", GM_ORDINARY_REDO_SHARE);
        write_redone_share(stream, &page);
    } else {
        write_scale(stream, &page, "Largest deviation, as a share of the layer's range");
        write_limit(stream, &page, "tolerance", page.model->program->measured.tolerance);
        write_layers(stream, &page);
    }
    fputs("</svg>\n", stream);
    return GM_OK;
}

gm_status gm_model_plot(const gm_model *model, const char *path) {
    if (!model || !path)
        return GM_FAIL(GM_ERROR_USAGE, "gm_model_plot needs a model and a path");
    if (!model->program)
        return GM_FAIL(GM_ERROR_USAGE, "only a compiled model has deviations; compile it first");
    return gm_file_write(path, write_chart, model);
}
