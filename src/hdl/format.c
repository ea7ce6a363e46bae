// SPDX-License-Identifier: Apache-2.0
#include "hdl/format.h"

#include "base/memory.h"
#include "hdl/curve.h"

#include <math.h>

enum {
    MAX_BITS = 28,
    MAX_GUARD = 12,
    FLAT_PLACES = 64,
    SLOPE_FRACTION_BITS = 30,
};

// LUTs for one more bit.
static const double KEPT_DIGITS =
    0.8; // for each weight that a feature feeds: digits that keep its lowest bit
static const double ADDRESS_LUTS = 6;
static const double ENTRY_LUTS = 10;
// Of its codes that a table's result is planned to use, since its slices add to its range.
static const double TABLE_FILL = 0.85;

double gm_design_step(const gm_design *design, double importance, double luts_per_bit) {
    // A step adds importance * step^2 / 12 to the squared error, and a bit divides that by 4.
    return sqrt(12 / log(4) * luts_per_bit * design->noise / fmax(importance, 1e-200));
}

double gm_design_bit_luts(const gm_design *design) {
    return design->net.fabric->adder_inputs == 3 ? 0.6 : 1;
}

double gm_design_feature_luts(const gm_design *design, const gm_feature *feature) {
    return 1 + gm_design_bit_luts(design) * KEPT_DIGITS * feature->fan_out;
}

unsigned gm_bits_for(double span, double step) {
    return (unsigned)fmin(fmax(round(log2(1 + span / step)), 1), MAX_BITS);
}

gm_signal gm_signal_of(gm_netlist *net, const gm_addends *sum, double unit) {
    gm_addends plain = *sum;
    gm_addend inverse;
    if (sum->count == 1 && sum->items->negative) { // which needs no adder
        inverse = (gm_addend){gm_net_invert(net, sum->items->wire), sum->items->exponent, false, 0};
        plain.items = &inverse;
        plain.offset -= ldexp((double)gm_low_mask(sum->items->wire.bits), inverse.exponent);
    }
    return (gm_signal){gm_addends_total(net, &plain, 0), unit, gm_addends_base(&plain) * unit};
}

double gm_lowest_power(double value) {
    if (!value || !isfinite(value))
        return INFINITY;
    int exponent = 0;
    uint64_t mantissa = (uint64_t)ldexp(frexp(fabs(value), &exponent), 53);
    return ldexp(1, exponent - 53 + (int)gm_lowest_bit(mantissa));
}

static bool needs_table(const gm_function *function) {
    return !gm_function_is_scale_free(function) && function->kind != GM_CLIP;
}

typedef struct bounds {
    double low, high;
} bounds;

// Beyond these, a function of straight pieces is flat.
static bounds corners_of(const gm_function *function) {
    if (function->kind == GM_CLIP)
        return (bounds){function->alpha, function->beta};
    return (bounds){function->kind == GM_RELU ? 0 : -INFINITY, INFINITY};
}

// The farthest place, from one end towards the other, up to which the function stays within
// `error` of its limit beyond that end. Infinite where the end itself does not.
static double flat_until(const gm_function *function, double end, double other, double error) {
    double beyond = copysign(1e30, end - other), limit = gm_function_apply(function, beyond);
    if (!(fabs(gm_function_apply(function, end) - limit) <= error))
        return copysign(INFINITY, beyond);
    double stride = (other - end) / FLAT_PLACES;
    while (stride) { // ever finer
        for (unsigned place = 0; place < FLAT_PLACES; place++) {
            if (fabs(gm_function_apply(function, end + stride) - limit) > error)
                break;
            end += stride;
        }
        stride = fabs(stride) > 0x1p-4 ? stride / FLAT_PLACES : 0;
    }
    return end;
}

static double function_span(const gm_function *function, bounds sums) {
    double low = INFINITY, high = -INFINITY;
    for (unsigned place = 0; place <= FLAT_PLACES; place++) {
        double x = sums.low + (sums.high - sums.low) * place / FLAT_PLACES;
        low = fmin(low, gm_function_apply(function, x));
        high = fmax(high, gm_function_apply(function, x));
    }
    return high - low;
}

// Sets the codes of a window that has 0 in its middle.
static void centre_window(gm_format *format, unsigned half_bits, double step) {
    format->top = gm_low_mask(half_bits + 1);
    format->origin = -ldexp(step, (int)half_bits);
}

gm_format gm_format_choose(const gm_design *design, const gm_function *function,
                           const gm_feature *feature, bool is_bare) {
    double luts = gm_design_feature_luts(design, feature), span = feature->high - feature->low;
    double fine = gm_design_step(design, feature->sum_importance, gm_design_bit_luts(design));
    if (is_bare)
        return (gm_format){.unit = fmin(fmax(fine, ldexp(span, -MAX_BITS - 4)), span)};

    double step = gm_design_step(design, feature->value_importance, luts), result_step = 0;
    bounds flat = corners_of(function);
    if (needs_table(function)) {
        result_step = gm_design_step(design, feature->value_importance, luts + ENTRY_LUTS);
        flat.low = flat_until(function, feature->low, feature->high, result_step / 2);
        flat.high = flat_until(function, feature->high, feature->low, result_step / 2);
        step = gm_design_step(design, feature->sum_importance, ADDRESS_LUTS);
    } else if (function->kind != GM_IDENTITY) {
        step = gm_design_step(design, feature->sum_importance, luts);
    }
    bounds window = {fmax(feature->low, flat.low), fmin(feature->high, flat.high)};
    if (feature->is_watched) { // two codes at the corner, so that the flag rises just past it
        step = fmin(fine, fmin(fabs(feature->low) + span, (flat.high - flat.low) / 4));
        window = feature->high < flat.low ? (bounds){flat.low, flat.low + step}
                                          : (bounds){flat.high - step, flat.high};
    }
    if (feature->is_dead || !(window.low < window.high))
        return (gm_format){0};
    gm_format format = {.origin = window.low,
                        .flags_under = flat.low<window.low, .flags_over = flat.high> window.high};
    if (function->kind == GM_LEAKY_RELU) {
        double reach = fmax(-window.low, window.high);
        unsigned bits = gm_bits_for(reach, step);
        step = reach / (double)gm_low_mask(bits);
        centre_window(&format, bits, step);
    } else {
        format.top = gm_low_mask(gm_bits_for(window.high - window.low, step));
        step = (window.high - window.low) / (double)format.top;
    }
    format.guard = (unsigned)fmin(fmax(round(log2(step / fine)), 0), MAX_GUARD);
    format.unit = ldexp(step, -(int)format.guard);
    if (result_step) { // with one guard bit
        double room = fmax(function_span(function, window) / TABLE_FILL, result_step);
        format.table_unit = ldexp(room, -(int)gm_bits_for(room, result_step) - 1);
    }
    return format;
}

gm_format gm_format_exact(const gm_netlist *net, const gm_function *function, const gm_addends *sum,
                          double unit) {
    gm_format format = {.unit = unit};
    bounds reach = {gm_addends_base(sum), gm_addends_peak(net, sum)}, flat = corners_of(function);
    if (function->kind == GM_IDENTITY)
        return format;
    double limit = 0x1p60; // what is wider fails later, by its width
    if (function->kind == GM_LEAKY_RELU) {
        double most = fmin(fmax(fmax(-reach.low, reach.high), 1), limit);
        centre_window(&format, gm_bit_length((uint64_t)most), unit);
        return format;
    }
    double low = fmin(fmax(reach.low, flat.low / unit), flat.high / unit);
    format.origin = low * unit;
    format.top = (uint64_t)fmin(fmax(fmin(reach.high, flat.high / unit) - low, 0), limit);
    if (reach.high <= flat.high / unit)
        format.top = gm_low_mask(gm_bit_length(format.top));
    format.unit = format.top ? unit : 0;
    return format;
}

static double function_at(double x, const void *function) {
    return gm_function_apply(function, x);
}

static gm_signal look_up(gm_netlist *net, const gm_function *function, gm_signal code,
                         double unit) {
    gm_addends sum = {0};
    gm_net_tabulate(net, code.wire,
                    &(gm_curve){function_at, function, code.offset, code.step, unit}, &sum);
    gm_addends_reduce(net, &sum, 1, 0);
    gm_signal whole = gm_signal_of(net, &sum, unit);
    free(sum.items);
    return (gm_signal){gm_wire_slice(whole.wire, 1, GM_NODE_MAX_BITS), 2 * unit,
                       whole.offset + unit / 2};
}

// Pushes wire * factor, with the digits that reach above the sum's lowest bit.
static void push_product(gm_netlist *net, gm_addends *sum, gm_wire wire, double factor) {
    int fraction = GM_MIN(wire.bits, SLOPE_FRACTION_BITS);
    if (!(fabs(factor) < ldexp(1, 60 - fraction)))
        gm_net_fail_width(net);
    else
        gm_addends_push_digits(net, sum, wire, llround(ldexp(factor, fraction)), -fraction);
}

// alpha * x + (1 - alpha) * max(x, 0), from a code that has 0 in its middle.
static gm_signal leak(gm_design *design, double alpha, gm_signal code, unsigned half_bits) {
    gm_netlist *net = &design->net;
    gm_wire positive = gm_net_select(net, gm_wire_slice(code.wire, half_bits, 1),
                                     gm_wire_slice(code.wire, 0, half_bits), (gm_wire){0});
    double scale = design->brief->study->is_exact ? fmin(gm_lowest_power(alpha), 1)
                                                  : fmax(fabs(1 - alpha), 0.25) / 2;
    gm_addends sum = {.offset = alpha * code.offset / (code.step * scale)};
    push_product(net, &sum, positive, (1 - alpha) / scale);
    push_product(net, &sum, code.wire, alpha / scale);
    gm_addends_reduce(net, &sum, 1, 0);
    gm_signal result = gm_signal_of(net, &sum, code.step * scale);
    free(sum.items);
    return result;
}

gm_signal gm_format_apply(gm_design *design, const gm_format *format, const gm_function *function,
                          const gm_addends *sum, gm_wire *saturated) {
    gm_netlist *net = &design->net;
    if (!format->top)
        return gm_signal_of(net, sum, format->unit);
    gm_clamped cut =
        gm_addends_clamp(net, sum, format->origin / format->unit, format->guard, format->top);
    *saturated = gm_net_either(net, format->flags_under ? cut.under : (gm_wire){0},
                               format->flags_over ? cut.over : (gm_wire){0});
    gm_signal code = {cut.code, ldexp(format->unit, (int)format->guard), format->origin};
    if (function->kind == GM_LEAKY_RELU)
        return leak(design, function->alpha, code, gm_bit_length(format->top) - 1);
    return needs_table(function) ? look_up(net, function, code, format->table_unit) : code;
}
