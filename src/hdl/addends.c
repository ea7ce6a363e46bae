// SPDX-License-Identifier: Apache-2.0
#include "hdl/addends.h"

#include "base/memory.h"
#include "hdl/cost.h"
#include "hdl/stash.h"

#include <limits.h>
#include <math.h>

enum {
    CHOICES = 8 // addends among which an adder's are picked
};

// ---- One adder ----------------------------------------------------------------------------------

typedef struct adder {
    gm_operand operands[GM_NODE_OPERANDS];
    unsigned count;
    gm_addend result; // but for its wire
    double luts;
} adder;

gm_addend gm_addend_times(gm_addend addend, int exponent, bool negative) {
    return (gm_addend){addend.wire, addend.exponent + exponent, addend.negative != negative,
                       ldexp(negative ? -addend.offset : addend.offset, exponent)};
}

static double signed_power(const gm_addend *addend, double amount) {
    return ldexp(addend->negative ? -amount : amount, addend->exponent);
}

static gm_addend cut_below(const gm_netlist *net, gm_addend addend, int floor) {
    if (addend.exponent < floor) {
        unsigned drop = (unsigned)(floor - addend.exponent);
        addend.offset += signed_power(&addend, gm_low_mask(GM_MIN(drop, addend.wire.bits)) / 2.0);
        addend.wire = gm_wire_slice(addend.wire, drop, GM_NODE_MAX_BITS);
        addend.exponent = floor;
    }
    uint64_t low = gm_wire_low(net, addend.wire);
    if (low == gm_wire_high(net, addend.wire))
        return (gm_addend){.offset = addend.offset + signed_power(&addend, low)};
    return addend;
}

// At most one addend may differ in sign from the result. Offsets are left out.
static adder lay_out(const gm_addend *addends, unsigned count, int exponent, bool negative) {
    adder made = {.count = count, .result = {.exponent = exponent, .negative = negative}};
    unsigned placed = 0;
    for (const gm_addend *addend = addends; addend < addends + count; addend++) {
        bool negated = addend->negative != negative;
        made.operands[negated ? count - 1 : placed++] =
            (gm_operand){addend->wire, GM_MIN(addend->exponent - exponent, 64), negated};
    }
    return made;
}

// A negated operand enters as 2^bits minus itself.
static double negation_offset(const adder *made) {
    const gm_operand *last = &made->operands[made->count - 1];
    return last->negated ? -signed_power(&made->result, ldexp(1, (int)gm_operand_top(last))) : 0;
}

static adder plan_adder(const gm_netlist *net, const gm_addend *addends, unsigned count,
                        bool prefers_plus) {
    unsigned negatives = 0;
    int exponent = INT_MAX;
    for (unsigned index = 0; index < count; index++) {
        negatives += addends[index].negative;
        exponent = GM_MIN(exponent, addends[index].exponent);
    }
    adder best = lay_out(addends, count, exponent, 2 * negatives > count);
    best.luts = gm_adder_luts(net, best.operands, count);
    if (2 * negatives != count || prefers_plus)
        return best;
    adder turned = lay_out(addends, count, exponent, true);
    turned.luts = gm_adder_luts(net, turned.operands, count);
    return turned.luts < best.luts ? turned : best;
}

static gm_addend build_adder(gm_netlist *net, const adder *planned) {
    gm_addend result = planned->result;
    result.wire = gm_net_add(net, planned->operands, planned->count);
    result.offset = negation_offset(planned);
    return result;
}

gm_addend gm_addends_combine(gm_netlist *net, const gm_addend *addends, unsigned count, int floor) {
    gm_addend live[GM_NODE_OPERANDS], result = {0};
    unsigned live_count = 0;
    double offset = 0;
    for (unsigned index = 0; index < count; index++) {
        live[live_count] = cut_below(net, addends[index], floor);
        offset += live[live_count].offset;
        live_count += live[live_count].wire.bits > 0;
    }
    if (live_count) {
        adder planned = plan_adder(net, live, live_count, false);
        result = build_adder(net, &planned);
    }
    result.offset += offset;
    return result;
}

void gm_addends_push(gm_netlist *net, gm_addends *sum, gm_addend addend) {
    addend = cut_below(net, addend, 0);
    sum->offset += addend.offset;
    addend.offset = 0;
    if (!GM_RESERVE(sum->items, sum->capacity, sum->count + 1))
        gm_net_fail_memory(net);
    else if (addend.wire.bits)
        sum->items[sum->count++] = addend;
}

void gm_addends_push_digits(gm_netlist *net, gm_addends *sum, gm_wire wire, int64_t factor,
                            int exponent) {
    gm_digits digits = gm_signed_digits(factor);
    for (uint64_t left = digits.plus | digits.minus; left; left &= left - 1) {
        unsigned place = gm_lowest_bit(left);
        gm_addends_push(net, sum,
                        (gm_addend){wire, exponent + (int)place, digits.minus >> place & 1, 0});
    }
}

// ---- Trees --------------------------------------------------------------------------------------
// The smallest addends go first, which keeps adders narrow. Where that makes the tree too deep, an
// addend's depth counts against it more and more.

typedef struct entry {
    gm_addend addend;
    double size; // its highest value
    double rank;
} entry;

typedef struct heap {
    entry *entries;
    size_t count;
    double depth_weight;
} heap;

static unsigned depth_of(const gm_netlist *net, const gm_addend *addend) {
    return net->nodes[addend->wire.node].depth;
}

static void heap_put(heap *waiting, entry added) {
    size_t place = waiting->count++;
    for (; place && waiting->entries[(place - 1) / 2].rank > added.rank; place = (place - 1) / 2)
        waiting->entries[place] = waiting->entries[(place - 1) / 2];
    waiting->entries[place] = added;
}

static void heap_add(const gm_netlist *net, heap *waiting, gm_addend addend) {
    double size = ldexp((double)gm_wire_high(net, addend.wire) + 1, addend.exponent);
    double rank = log2(size) + waiting->depth_weight * depth_of(net, &addend);
    heap_put(waiting, (entry){addend, size, rank});
}

static entry heap_take(heap *waiting) {
    entry *entries = waiting->entries, first = entries[0], last = entries[--waiting->count];
    size_t place = 0;
    for (size_t child = 1; child < waiting->count; place = child, child = 2 * child + 1) {
        child += child + 1 < waiting->count && entries[child + 1].rank < entries[child].rank;
        if (entries[child].rank >= last.rank)
            break;
        entries[place] = entries[child];
    }
    entries[place] = last;
    return first;
}

// LUTs beyond those that the bits which the adder removes would need at best.
static double waste_of(const adder *planned, const entry picked[GM_NODE_OPERANDS]) {
    double size = 0, removed = planned->result.exponent, delay = 0;
    for (unsigned index = 0; index < GM_MIN(planned->count, GM_NODE_OPERANDS); index++) {
        const gm_operand *operand = &planned->operands[index];
        size += picked[index].size;
        removed += operand->wire.bits;
        delay += picked[index].rank - picked[0].rank;
    }
    removed -= log2(size);
    return planned->luts - removed / (planned->count - 1) + 0.3 * delay +
           0.5 * planned->operands[planned->count - 1].negated;
}

static gm_addend add_smallest(gm_netlist *net, heap *waiting, unsigned count, bool is_last) {
    entry choices[CHOICES];
    unsigned choice_count = GM_MIN(waiting->count, CHOICES), best_picks[2] = {0};
    for (unsigned index = 0; index < choice_count; index++)
        choices[index] = heap_take(waiting);
    adder best = {.count = 1};
    double least = INFINITY;
    for (unsigned second = 1; second < choice_count; second++) {
        unsigned end = count == 3 ? choice_count : second + 1;
        for (unsigned third = second + (count == 3); third < end; third++) {
            entry picked[] = {choices[0], choices[second], choices[third]};
            gm_addend addends[] = {picked[0].addend, picked[1].addend, picked[2].addend};
            adder planned = plan_adder(net, addends, count, is_last);
            double waste = waste_of(&planned, picked);
            if (waste < least) {
                least = waste;
                best = planned;
                best_picks[0] = second;
                best_picks[1] = third;
            }
        }
    }
    for (unsigned index = 1; index < choice_count; index++)
        if (index != best_picks[0] && index != best_picks[1])
            heap_put(waiting, choices[index]);
    return build_adder(net, &best);
}

// Returns the offset that the tree adds.
static double grow_tree(gm_netlist *net, const gm_addends *sum, unsigned keep, heap *waiting) {
    double offset = 0;
    waiting->count = 0;
    for (size_t index = 0; index < sum->count; index++)
        heap_add(net, waiting, sum->items[index]);
    while (waiting->count > keep || (waiting->count == 2 && waiting->entries[0].addend.negative &&
                                     waiting->entries[1].addend.negative)) {
        // Where one adder must have two inputs, it is the first and narrowest.
        bool takes_three = net->fabric->adder_inputs == 3 && waiting->count > keep &&
                           (waiting->count - keep) % 2 == 0;
        gm_addend made = add_smallest(net, waiting, takes_three ? 3 : 2, waiting->count <= 3);
        offset += made.offset;
        made.offset = 0;
        heap_add(net, waiting, made);
    }
    return offset;
}

unsigned gm_addends_least_depth(const gm_netlist *net, const gm_addends *sum, unsigned keep) {
    double leaves = 0, inputs = net->fabric->adder_inputs;
    unsigned depth = 0;
    for (size_t index = 0; index < sum->count; index++) {
        leaves += pow(inputs, depth_of(net, &sum->items[index]));
        depth = GM_MAX(depth, depth_of(net, &sum->items[index]));
    }
    while (keep * pow(inputs, depth) < leaves)
        depth++;
    return depth;
}

void gm_addends_reduce(gm_netlist *net, gm_addends *sum, unsigned keep, unsigned depth) {
    static const double DEPTH_WEIGHTS[] = {0, 0.7, 2, 1000};
    heap waiting = {.entries = gm_alloc(sum->count, sizeof(entry))};
    if (!waiting.entries) {
        gm_net_fail_memory(net);
        sum->count = 0;
        return;
    }
    size_t nodes_before = net->count;
    double offset = 0;
    unsigned reached = UINT_MAX;
    for (size_t try = 0; try < GM_COUNT_OF(DEPTH_WEIGHTS) && (!try || reached > depth); try++) {
        net->count = nodes_before;
        waiting.depth_weight = DEPTH_WEIGHTS[try];
        offset = grow_tree(net, sum, keep, &waiting);
        reached = 0;
        for (size_t index = 0; index < waiting.count; index++)
            reached = GM_MAX(reached, depth_of(net, &waiting.entries[index].addend));
    }
    sum->offset += offset;
    sum->count = waiting.count;
    for (size_t index = 0; index < waiting.count; index++)
        sum->items[index] = waiting.entries[index].addend;
    free(waiting.entries);
}

// ---- The last adder -----------------------------------------------------------------------------

double gm_addends_base(const gm_addends *sum) {
    double base = sum->offset;
    for (const gm_addend *addend = sum->items; addend != sum->items + sum->count; addend++)
        if (addend->negative)
            base -= ldexp(1, addend->wire.bits + addend->exponent);
    return base;
}

double gm_addends_peak(const gm_netlist *net, const gm_addends *sum) {
    double peak = sum->offset;
    for (const gm_addend *addend = sum->items; addend != sum->items + sum->count; addend++)
        peak += signed_power(addend, addend->negative ? gm_wire_low(net, addend->wire)
                                                      : gm_wire_high(net, addend->wire));
    return peak;
}

gm_wire gm_addends_total(gm_netlist *net, const gm_addends *sum, uint64_t constant) {
    gm_addend addends[GM_NODE_OPERANDS];
    unsigned count = 0;
    for (; count < sum->count; count++)
        addends[count] = sum->items[count];
    if (constant) {
        unsigned zeros = gm_lowest_bit(constant);
        addends[count++] = (gm_addend){gm_net_constant(net, constant >> zeros), .exponent = zeros};
    }
    adder planned = lay_out(addends, count, 0, false);
    return gm_net_add(net, planned.operands, count);
}

// The constant puts the window at a multiple of its own size, so that only the top bits tell
// whether the sum is inside it.
gm_clamped gm_addends_clamp(gm_netlist *net, const gm_addends *sum, double origin, unsigned guard,
                            uint64_t top) {
    unsigned bits = gm_bit_length(top);
    double constant = floor(gm_addends_base(sum) - origin + ldexp(0.5, (int)guard));
    double size = ldexp(1, (int)(bits + guard)), window = ceil(-constant / size);
    if (bits + guard > GM_NODE_MAX_BITS || !(fabs(constant) < ldexp(1, GM_NODE_MAX_BITS))) {
        gm_net_fail_width(net);
        return (gm_clamped){0};
    }
    if (window < 0)
        return (gm_clamped){gm_net_constant(net, top), .over = gm_net_constant(net, 1)};
    gm_wire total = gm_addends_total(net, sum, (uint64_t)(constant + window * size));
    gm_wire whole = gm_wire_slice(total, guard, GM_NODE_MAX_BITS);
    gm_wire upper = gm_wire_slice(whole, bits, GM_NODE_MAX_BITS);
    gm_wire place = gm_net_constant(net, (uint64_t)window);
    gm_clamped made = {.under = gm_net_less(net, upper, place)};
    if (top == gm_low_mask(bits))
        made.over = gm_net_less(net, place, upper);
    else
        made.over = gm_net_less(net, gm_net_constant(net, ((uint64_t)window << bits) + top), whole);
    made.code = gm_net_clamp(net, made.under, made.over, gm_wire_slice(whole, 0, bits), top);
    return made;
}
