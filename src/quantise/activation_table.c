// SPDX-License-Identifier: Apache-2.0
#include "quantise/activation_table.h"

#include "base/memory.h"

#include <math.h>

enum {
    KNOTS = GM_TABLE_SEGMENTS + 1,
    BISECTIONS = 24,
};

// A flat tail is looked for between these distances from 0.
static const double FARTHEST = 0x1p40, NEAREST = 0x1p-10;
// A function's own end, on a side where it never turns flat.
static const double OPEN_END = 16;

static bool is_near(const gm_function *function, double x, double limit, double allowance) {
    return fabs(gm_function_apply(function, x) - limit) <= allowance;
}

// From here outwards the function stays within the allowance of its limit; infinite if it never
// does. `side` is 1 or -1. The search comes from outside, since a function such as GELU passes
// through its limit on the way there.
static double find_edge(const gm_function *function, double side, double allowance) {
    double limit = gm_function_apply(function, 2 * side * FARTHEST);
    double outer = side * FARTHEST;
    if (!is_near(function, outer, limit, allowance))
        return side * INFINITY;
    double inner = outer;
    while (is_near(function, inner, limit, allowance) && fabs(inner) <= FARTHEST) {
        outer = inner;
        bool crosses_zero = side * outer > 0 && fabs(outer) < NEAREST;
        inner = crosses_zero ? -outer : side * outer > 0 ? outer / 2 : outer * 2;
    }
    for (int step = 0; step < BISECTIONS; step++) {
        double middle = (inner + outer) / 2;
        *(is_near(function, middle, limit, allowance) ? &outer : &inner) = middle;
    }
    return outer;
}

// Half a code, of a span rounded up to a power of two so that like layers find the same edges.
static double flat_allowance(const gm_table_request *request) {
    gm_range values = gm_function_range(request->function, request->needed);
    int exponent = 0;
    double fraction = frexp(values.high - values.low, &exponent);
    return fraction ? ldexp(1, exponent - (fraction == 0.5) - (int)request->bits - 1) : 0;
}

// One end of the domain, as a distance outwards from 0; so are the other arguments.
static double choose_end(double needed, double other_end, double edge, double slack) {
    if (needed >= edge)
        return edge > other_end ? edge : needed;
    double own = isinf(edge) ? OPEN_END : edge;
    while (own < needed)
        own *= 2;
    return needed * slack >= own ? own : needed;
}

static bool bends_at_zero(const gm_function *function, double step) {
    double below = gm_function_apply(function, -step), above = gm_function_apply(function, step);
    double bend = below + above - 2 * gm_function_apply(function, 0);
    return fabs(bend) > 0x1p-20 * fabs(above - below);
}

// Widens one end of the domain until 0, where most functions have their kink, is on a knot. The
// other end stays, since a function may have a kink where it turns flat.
static gm_range put_zero_on_knot(gm_range domain, bool keep_high) {
    double below = GM_TABLE_SEGMENTS * -domain.low / (domain.high - domain.low);
    below = fmin(fmax(keep_high ? ceil(below) : floor(below), 1), GM_TABLE_SEGMENTS - 1);
    double segment = fmax(-domain.low / below, domain.high / (GM_TABLE_SEGMENTS - below));
    return (gm_range){-below * segment, (GM_TABLE_SEGMENTS - below) * segment};
}

static void choose_domain(const gm_table_request *request, gm_table_format *format) {
    const gm_function *function = request->function;
    gm_range needed = request->needed;
    double allowance = flat_allowance(request);
    double low_edge = find_edge(function, -1, allowance),
           high_edge = find_edge(function, 1, allowance);
    gm_range domain = {-choose_end(-needed.low, -needed.high, -low_edge, request->slack),
                       choose_end(needed.high, needed.low, high_edge, request->slack)};

    double width = domain.high - domain.low;
    if (width < request->least_width) {
        double wider = width > 0 ? width * exp2(ceil(log2(request->least_width / width)))
                                 : request->least_width;
        domain = (gm_range){domain.low - (wider - width) / 2, domain.high + (wider - width) / 2};
    }
    double segment = (domain.high - domain.low) / GM_TABLE_SEGMENTS;
    if (domain.low < 0 && domain.high > 0 && bends_at_zero(function, segment))
        domain = put_zero_on_knot(domain, domain.low > low_edge);
    format->domain = domain;
    // Putting 0 on a knot may have moved an end inwards by a rounding error.
    format->flat_low = domain.low <= low_edge + 0x1p-30 * segment;
    format->flat_high = domain.high >= high_edge - 0x1p-30 * segment;
}

// Each knot moves towards the curve that its chords cut off, which halves their error. A knot at a
// kink has straight neighbours, and stays.
static void sample_knots(const gm_function *function, gm_range domain, double *values) {
    double segment = (domain.high - domain.low) / GM_TABLE_SEGMENTS, sags[GM_TABLE_SEGMENTS];
    for (int knot = 0; knot < KNOTS; knot++)
        values[knot] = gm_function_apply(function, domain.low + knot * segment);
    for (int knot = 0; knot < GM_TABLE_SEGMENTS; knot++)
        sags[knot] = gm_function_apply(function, domain.low + (knot + 0.5) * segment) -
                     (values[knot] + values[knot + 1]) / 2;
    for (int knot = 1; knot < GM_TABLE_SEGMENTS; knot++) {
        double left = sags[knot - 1], right = sags[knot];
        if (left * right > 0)
            values[knot] += (fabs(left) < fabs(right) ? left : right) * 2 / 3;
    }
}

gm_table_format gm_table_build(const gm_table_request *request, int16_t *knots) {
    gm_table_format format = {0};
    choose_domain(request, &format);
    double values[KNOTS];
    sample_knots(request->function, format.domain, values);
    // An end knot stands for the whole tail beyond it.
    if (format.flat_low)
        values[0] = gm_function_apply(request->function, -2 * FARTHEST);
    if (format.flat_high)
        values[KNOTS - 1] = gm_function_apply(request->function, 2 * FARTHEST);

    double low = values[0], high = values[0], steepest = 0;
    for (int knot = 1; knot < KNOTS; knot++) {
        low = GM_MIN(low, values[knot]);
        high = GM_MAX(high, values[knot]);
        steepest = GM_MAX(steepest, fabs(values[knot] - values[knot - 1]));
    }
    // Neighbours may differ by less than half of all the codes.
    double span = fmax(high - low, 2.001 * steepest);
    double codes = ldexp(1, (int)request->bits), spare = ldexp(1, 16 - (int)request->bits);
    format.step = span / (codes - 1);
    format.offset = low + format.step * codes / 2;
    for (int knot = 0; knot < KNOTS; knot++) {
        double above_lowest = span > 0 ? (values[knot] - low) / span * (codes - 1) : 0;
        // The half makes the shift to narrower codes round to nearest.
        knots[knot] = (int16_t)(floor((above_lowest + 0.5) * spare) + INT16_MIN);
    }
    return format;
}
