// SPDX-License-Identifier: Apache-2.0
// The code's top bits look up the curve's height. Each further slice of the code adds its share of
// the slope, which fewer top bits pick. The cheapest split is found by dynamic programming.
#include "hdl/curve.h"

#include "base/memory.h"
#include "hdl/cost.h"

#include <math.h>

enum {
    MAX_ADDRESS_BITS = 12,
    SLOPE_BITS = 9, // the slope is sampled at 2^this places
};

// The LUTs that are worth spending to remove a squared error of 1.
static const double LUTS_PER_ERROR = 40;

typedef struct shape {
    const gm_curve *curve;
    unsigned bits;
    double steepest, span;
    double spreads[MAX_ADDRESS_BITS + 1]; // of the slope, within the cells that so many bits pick
} shape;

// The cheapest way to cover the code's bits below some place.
typedef struct slice {
    double cost;
    unsigned bits, cell_bits; // of the highest slice
} slice;

static double height(const gm_curve *curve, double code) {
    return curve->at(curve->origin + code * curve->step, curve->context) / curve->unit;
}

// The first and last code of a cell. The curve need not be defined beyond them.
static double cell_start(const shape *seen, unsigned cell_bits, size_t cell) {
    return ldexp((double)cell, (int)(seen->bits - cell_bits));
}

static double cell_end(const shape *seen, unsigned cell_bits, size_t cell) {
    return cell_start(seen, cell_bits, cell + 1) - 1;
}

static double slope_in(const shape *seen, unsigned cell_bits, size_t cell) {
    double start = cell_start(seen, cell_bits, cell), end = cell_end(seen, cell_bits, cell);
    return (height(seen->curve, end) - height(seen->curve, start)) / (end - start);
}

static shape look_at(const gm_curve *curve, unsigned bits) {
    shape seen = {.curve = curve, .bits = bits};
    unsigned fine = GM_MIN(bits - 1, SLOPE_BITS);
    size_t count = (size_t)1 << fine;
    double slopes[1 << SLOPE_BITS] = {0};
    for (size_t index = 0; index < count; index++) {
        slopes[index] = slope_in(&seen, fine, index);
        seen.steepest = fmax(seen.steepest, fabs(slopes[index]));
        seen.span += ldexp(fabs(slopes[index]), (int)(bits - fine));
    }
    for (unsigned cell_bits = 0; cell_bits <= MAX_ADDRESS_BITS; cell_bits++) {
        if (cell_bits >= fine) {
            seen.spreads[cell_bits] = cell_bits ? seen.spreads[cell_bits - 1] / 2 : 0;
            continue;
        }
        // Fourth powers, so that the worst cells count most.
        size_t size = count >> cell_bits;
        double total = 0;
        for (const double *cell = slopes; cell < slopes + count; cell += size) {
            double mean = 0;
            for (size_t index = 0; index < size; index++)
                mean += cell[index] / (double)size;
            for (size_t index = 0; index < size; index++) {
                double square = (cell[index] - mean) * (cell[index] - mean);
                total += square * square;
            }
        }
        seen.spreads[cell_bits] = pow(total / (double)count, 0.25);
    }
    return seen;
}

static double table_cost(const gm_fabric *fabric, unsigned address_bits, double span) {
    return log2(1 + span) *
           (gm_table_luts(fabric, address_bits) + 1.0 / (fabric->adder_inputs - 1));
}

// Fills slices[0 to bits - top_bits], and returns the cost with the table of heights.
static double split(const gm_fabric *fabric, const shape *seen, unsigned top_bits, slice *slices) {
    slices[0] = (slice){0};
    for (unsigned end = 1; end <= seen->bits - top_bits; end++) {
        slices[end] = (slice){INFINITY, 1, 0};
        double reach = ldexp(1, (int)end);
        for (unsigned bits = 1; bits <= GM_MIN(end, MAX_ADDRESS_BITS); bits++) {
            for (unsigned cells = 0; cells <= GM_MIN(top_bits, MAX_ADDRESS_BITS - bits); cells++) {
                double error = seen->spreads[cells] * reach;
                double cost = slices[end - bits].cost + LUTS_PER_ERROR * (error * error + 1) / 12 +
                              table_cost(fabric, bits + cells, seen->steepest * reach);
                if (cost < slices[end].cost)
                    slices[end] = (slice){cost, bits, cells};
            }
        }
    }
    return slices[seen->bits - top_bits].cost + table_cost(fabric, top_bits, seen->span);
}

static void push_table(gm_netlist *net, gm_wire upper, gm_wire lower, const double *values,
                       uint64_t *entries, gm_addends *sum) {
    size_t count = (size_t)1 << (upper.bits + lower.bits);
    double least = INFINITY;
    for (size_t index = 0; index < count; index++)
        least = fmin(least, values[index]);
    for (size_t index = 0; index < count; index++)
        entries[index] = (uint64_t)fmin(round(values[index] - least), 0x1p62);
    gm_addends_push(net, sum,
                    (gm_addend){gm_net_table(net, upper, lower, entries), .offset = least});
}

static void push_tables(gm_netlist *net, gm_wire code, const shape *seen, unsigned top_bits,
                        double *values, uint64_t *entries, gm_addends *sum) {
    slice slices[GM_NODE_MAX_BITS + 1];
    split(net->fabric, seen, top_bits, slices);
    for (size_t cell = 0; cell < (size_t)1 << top_bits; cell++) { // each cell's mean, by Simpson
        double start = cell_start(seen, top_bits, cell), end = cell_end(seen, top_bits, cell);
        values[cell] = (height(seen->curve, start) + 4 * height(seen->curve, (start + end) / 2) +
                        height(seen->curve, end)) /
                       6;
    }
    unsigned end = code.bits - top_bits;
    push_table(net, gm_wire_slice(code, end, top_bits), (gm_wire){0}, values, entries, sum);
    for (; end; end -= slices[end].bits) {
        unsigned bits = slices[end].bits, cell_bits = slices[end].cell_bits;
        for (size_t cell = 0; cell < (size_t)1 << cell_bits; cell++) {
            double rise = ldexp(slope_in(seen, cell_bits, cell), (int)(end - bits));
            for (size_t place = 0; place < (size_t)1 << bits; place++)
                values[cell << bits | place] = rise * ((double)place - gm_low_mask(bits) / 2.0);
        }
        push_table(net, gm_wire_slice(code, code.bits - cell_bits, cell_bits),
                   gm_wire_slice(code, end - bits, bits), values, entries, sum);
    }
}

void gm_net_tabulate(gm_netlist *net, gm_wire code, const gm_curve *curve, gm_addends *sum) {
    if (gm_wire_is_constant(net, code)) {
        sum->offset += height(curve, (double)gm_wire_low(net, code));
        return;
    }
    shape seen = look_at(curve, code.bits);
    slice slices[GM_NODE_MAX_BITS + 1];
    unsigned best = 1;
    double least = INFINITY;
    for (unsigned top_bits = 1; top_bits <= GM_MIN(code.bits, MAX_ADDRESS_BITS); top_bits++) {
        double cost = split(net->fabric, &seen, top_bits, slices);
        best = cost < least ? top_bits : best;
        least = fmin(least, cost);
    }
    double *values = gm_alloc(1 << MAX_ADDRESS_BITS, sizeof *values);
    uint64_t *entries = gm_alloc(1 << MAX_ADDRESS_BITS, sizeof *entries);
    if (values && entries)
        push_tables(net, code, &seen, best, values, entries, sum);
    else
        gm_net_fail_memory(net);
    free(values);
    free(entries);
}
