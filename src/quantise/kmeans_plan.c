// SPDX-License-Identifier: Apache-2.0
#include "quantise/kmeans_plan.h"

#include "base/memory.h"
#include "base/status.h"
#include "quantise/centroids.h"
#include "quantise/kmeans.h"
#include "quantise/scan.h"

#include <math.h>

// A narrow column's sums keep 20 of their 30 bits, and its high halves stay too small to matter.
#define MOST_SPARE_RANGE 0x1p10
// Wild rows are left to the host where they would take this much of the others' precision.
#define WILD_RANGE 0x1p14
#define HEADROOM_WITHOUT_WILD 8.0
// Other forms are tried again once the share of flagged rows has grown by this much.
#define GROWTH_BEFORE_TRIAL 1.5

struct gm_kmeans_plan {
    gm_rows rows;
    gm_column_scan *scan;
    gm_input_format lossless, halves;
    gm_kmeans_form forms[3]; // from the cheapest
    size_t form_count, chosen;
    double tolerated; // share of flagged rows
};

static void set_lossless(gm_input_format *format, const gm_survey *survey) {
    double grid = survey->grid, limit = ldexp(1, (int)format->bits - 1);
    format->lossless = true;
    format->in_float32 = survey->in_float32 && !gm_in_halves(format);
    for (size_t column = 0; column < format->columns; column++) {
        double offset = nearbyint(survey->centre[column] / grid);
        offset = fmax(offset, ceil(survey->high[column] / grid) - (limit - 1));
        offset = fmin(offset, floor(survey->low[column] / grid) + limit) * grid;
        format->offset[column] = offset;
        format->gain[column] = 1 / grid;
        format->in_float32 &= (double)(float)offset == offset;
    }
}

static void set_halves(gm_kmeans_plan *plan, const gm_graph *graph, const gm_survey *survey,
                       double headroom) {
    gm_input_format *format = &plan->halves;
    double *range = format->gain, widest = 0;
    for (size_t column = 0; column < format->columns; column++) {
        double centre = survey->centre[column];
        double offset = format->offset[column] = plan->scan[column].whole ? round(centre) : centre;
        range[column] = fmax(survey->high[column] - offset, offset - survey->low[column]) *
                        headroom * fabs(graph->input.scale[column]);
        widest = fmax(widest, range[column]);
    }
    for (size_t column = 0; column < format->columns; column++) {
        double held = range[column] > 0 ? fmin(range[column] * MOST_SPARE_RANGE, widest) : widest;
        double gain = (ldexp(1, GM_MAX_HALVES_BITS - 1) - 2) / held;
        gain = fmin(fmax(gain * fabs(graph->input.scale[column]), 0x1p-1000), 0x1p1000);
        // A power of two keeps whole numbers exact.
        format->gain[column] = plan->scan[column].whole && gain > 1 ? ldexp(1, ilogb(gain)) : gain;
    }
}

static void add_form(gm_kmeans_plan *plan, const gm_input_format *format, gm_kmeans_form form) {
    form.bits = format->bits;
    form.lossless = format->lossless;
    form.format = format;
    plan->forms[plan->form_count++] = form;
}

static void list_forms(gm_kmeans_plan *plan, const gm_graph *graph, gm_survey *all,
                       const gm_survey *usual) {
    for (size_t column = 0; column < graph->inputs; column++) {
        all->low[column] = plan->scan[column].low;
        all->high[column] = plan->scan[column].high;
    }
    uint32_t bits = gm_lossless_bits(graph, all);
    plan->lossless.bits = bits <= 4 ? 4 : bits <= 8 ? 8 : GM_MAX(bits, 16);
    if (bits <= GM_MOST_LOSSLESS_BITS)
        set_lossless(&plan->lossless, all);
    double usual_range = gm_widest_range(graph, usual);
    if (usual_range > 0 && gm_widest_range(graph, all) > WILD_RANGE * usual_range)
        set_halves(plan, graph, usual, HEADROOM_WITHOUT_WILD);
    else
        set_halves(plan, graph, all, 1);

    if (bits <= 16)
        add_form(plan, &plan->lossless, (gm_kmeans_form){0});
    add_form(plan, &plan->halves, (gm_kmeans_form){.reads_high_half = true});
    add_form(plan, &plan->halves, (gm_kmeans_form){.drops_low_product = true});
    if (bits > 16 && bits <= GM_MOST_LOSSLESS_BITS)
        add_form(plan, &plan->lossless, (gm_kmeans_form){0});
}

static gm_status look_at_rows(gm_kmeans_plan *plan, const gm_graph *graph) {
    GM_TRY(gm_scan_columns(&plan->rows, plan->scan));
    gm_survey all = {0}, usual = {0};
    gm_status status = gm_survey_rows(graph, &plan->rows, false, GM_TRIM_NOTHING, &all);
    if (status == GM_OK)
        status = gm_survey_rows(graph, &plan->rows, true, GM_TRIM_WILD, &usual);
    if (status == GM_OK)
        list_forms(plan, graph, &all, &usual);
    free(all.low);
    free(usual.low);
    return status;
}

gm_status gm_kmeans_plan_create(const gm_graph *graph, const gm_rows *rows, gm_kmeans_plan **plan) {
    uint32_t columns = graph->inputs;
    gm_kmeans_plan *made = gm_alloc(1, sizeof *made);
    if (!made)
        return GM_OUT_OF_MEMORY();
    made->rows = *rows;
    made->scan = gm_alloc(columns, sizeof *made->scan);
    made->tolerated = -1;
    double *room = made->lossless.offset = gm_alloc(4 * (size_t)columns, sizeof *room);
    gm_status status = made->scan && room ? GM_OK : GM_OUT_OF_MEMORY();
    if (status == GM_OK) {
        made->lossless = (gm_input_format){columns, .offset = room, .gain = room + columns};
        room += 2 * (size_t)columns;
        made->halves =
            (gm_input_format){columns, GM_MAX_HALVES_BITS, .offset = room, .gain = room + columns};
        status = look_at_rows(made, graph);
    }
    if (status == GM_OK)
        *plan = made;
    else
        gm_kmeans_plan_free(made);
    return status;
}

void gm_kmeans_plan_free(gm_kmeans_plan *plan) {
    if (!plan)
        return;
    free(plan->lossless.offset);
    free(plan->scan);
    free(plan);
}

// Tries the chosen form and those after it on a sample, until one is good enough.
static gm_status choose_form(gm_kmeans_plan *plan, const gm_graph *graph, const bool *repeats) {
    static const gm_quantise_options options = {.for_one_call = true};
    double best = INFINITY;
    for (size_t form = plan->chosen; form < plan->form_count && best > GM_ENOUGH_SHARE; form++) {
        gm_program *program = NULL;
        GM_TRY(gm_kmeans_make_program(graph, repeats, NULL, plan->forms[form], &program));
        gm_status status = gm_kmeans_measure(program, &plan->rows, &options, GM_ENOUGH_SHARE);
        double share = program->measured.redone_share;
        gm_program_free(program);
        GM_TRY(status);
        if (share < GM_WORTHWHILE * best) {
            plan->chosen = form;
            best = share;
        }
    }
    plan->tolerated = fmax(GM_ENOUGH_SHARE, GROWTH_BEFORE_TRIAL * best);
    return GM_OK;
}

gm_status gm_kmeans_plan_program(gm_kmeans_plan *plan, const gm_graph *graph, double flagged,
                                 gm_program **program) {
    bool *repeats = gm_alloc(gm_graph_outputs(graph), sizeof *repeats);
    gm_status status = repeats ? gm_centroids_find_repeats(graph, repeats) : GM_OUT_OF_MEMORY();
    if (status == GM_OK && flagged > plan->tolerated)
        status = choose_form(plan, graph, repeats);
    if (status == GM_OK)
        status = gm_kmeans_make_program(graph, repeats, NULL, plan->forms[plan->chosen], program);
    free(repeats);
    return status;
}

const gm_input_format *gm_kmeans_plan_format(const gm_kmeans_plan *plan) {
    return plan->forms[plan->chosen].format;
}

double gm_kmeans_plan_rounding(const gm_kmeans_plan *plan, size_t column) {
    const gm_input_format *format = gm_kmeans_plan_format(plan);
    const gm_column_scan *scan = &plan->scan[column];
    double gain = format->gain[column];
    bool exact = format->lossless || scan->low == scan->high || (scan->whole && gain > 1);
    return exact ? 0 : 0.5 / gain;
}

size_t gm_kmeans_plan_widest_column(const gm_kmeans_plan *plan, const gm_graph *graph) {
    size_t widest = 0;
    double most = 0;
    for (size_t column = 0; column < graph->inputs; column++) {
        const gm_column_scan *scan = &plan->scan[column];
        double range = (scan->high - scan->low) * fabs(graph->input.scale[column]);
        widest = range > most ? column : widest;
        most = fmax(range, most);
    }
    return widest;
}
