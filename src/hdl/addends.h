// SPDX-License-Identifier: Apache-2.0
// Sums of scaled wires, and the adder trees that compute them.
#pragma once

#include "hdl/netlist.h"

// Plus or minus wire * 2^exponent, plus offset.
typedef struct gm_addend {
    gm_wire wire;
    int exponent;
    bool negative;
    double offset;
} gm_addend;

// Its addends have no offsets and no negative exponents. Release `items` with free.
typedef struct gm_addends {
    gm_addend *items;
    size_t count, capacity;
    double offset;
} gm_addends;

gm_addend gm_addend_times(gm_addend addend, int exponent, bool negative);
// One adder, which drops what lies below 2^floor. The offset takes up the mean of that.
gm_addend gm_addends_combine(gm_netlist *net, const gm_addend *addends, unsigned count, int floor);

// Drops what lies below 1.
void gm_addends_push(gm_netlist *net, gm_addends *sum, gm_addend addend);
// Pushes the wire once for each digit of factor * 2^exponent.
void gm_addends_push_digits(gm_netlist *net, gm_addends *sum, gm_wire wire, int64_t factor,
                            int exponent);

// The fewest levels of adders in which gm_addends_reduce can end.
unsigned gm_addends_least_depth(const gm_netlist *net, const gm_addends *sum, unsigned keep);
// Adds until `keep` (1 or 2) are left, and at most one of them is negative. Takes the fewest LUTs
// that it can within `depth` levels, or else the fewest levels.
void gm_addends_reduce(gm_netlist *net, gm_addends *sum, unsigned keep, unsigned depth);

// These take a sum that is reduced to leave an adder's input free, or to one addend.
// What the sum is where the wire of gm_addends_total is `constant`, and the most that it can be.
double gm_addends_base(const gm_addends *sum);
double gm_addends_peak(const gm_netlist *net, const gm_addends *sum);
// sum - base + constant
gm_wire gm_addends_total(gm_netlist *net, const gm_addends *sum, uint64_t constant);

typedef struct gm_clamped {
    gm_wire code, under, over;
} gm_clamped;

// The nearest integer to (sum - origin) / 2^guard, held between 0 and `top`.
gm_clamped gm_addends_clamp(gm_netlist *net, const gm_addends *sum, double origin, unsigned guard,
                            uint64_t top);
