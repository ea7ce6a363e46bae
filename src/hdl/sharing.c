// SPDX-License-Identifier: Apache-2.0
// Greedy: the pair of signed digits that saves most becomes a signal of its own, until none occurs
// twice. A weight is kept as a number, not as one string of digits, so a pair may take its digits
// from any of the weight's shortest forms. What a pair saves only falls as others are taken, so
// candidates wait in buckets under their last known worth, and are counted again only at the top.
#include "hdl/sharing.h"

#include "base/memory.h"
#include "base/random.h"
#include "hdl/digits.h"
#include "hdl/stash.h"

#include <string.h>

enum {
    MAX_DISTANCE = 15, // between a pair's digits
    PATTERNS = 2 * (2 * MAX_DISTANCE + 1),
    TIE_LEVELS = 16,
    BUCKETS = 1024,
    MAX_HITS = 4 * GM_TILE_SIZE,
    NOWHERE = UINT8_MAX,
};

// What is left of one signal's weight in one column.
typedef struct cell {
    int64_t value;
    gm_digits removable;
    uint32_t signal, column;
    uint32_t next; // in the column, or 0
} cell;

typedef struct signal {
    uint32_t first_cell, cell_count;
    uint32_t digits; // that its cells have left
    uint8_t bits, depth;
    bool is_extendable; // a pair that no pair has taken in yet, nor has itself taken one in
    uint8_t places[GM_TILE_SIZE]; // each column's cell, from first_cell
} signal;

// newer + older << distance, or minus. The pattern holds the distance and the sign.
typedef struct candidate {
    uint32_t newer, older;
    uint32_t pattern;
    uint32_t next; // in the bucket, or 0
} candidate;

typedef struct hit {
    uint32_t column;
    int64_t digit; // of the new signal
} hit;

typedef struct search {
    const gm_tile *tile;
    gm_recipe *recipe;
    uint64_t random;
    bool failed;
    cell *cells;
    signal *signals;
    candidate *candidates;
    uint16_t (*tallies)[PATTERNS]; // for each older signal
    size_t cell_count, signal_count, candidate_count;
    size_t cell_room, signal_room, candidate_room, tally_room, pair_room;
    uint32_t column_heads[GM_TILE_SIZE];
    int64_t spare_leaves[GM_TILE_SIZE]; // of a full binary tree of the column's depth
    uint32_t buckets[BUCKETS];
    unsigned top;
    hit hits[MAX_HITS];
    size_t hit_count;
} search;

static gm_pair pair_of(const candidate *chosen) {
    int distance = (int)(chosen->pattern / 2) - MAX_DISTANCE;
    return (gm_pair){{{chosen->newer, GM_MAX(-distance, 0), false},
                      {chosen->older, GM_MAX(distance, 0), chosen->pattern % 2}}};
}

static int64_t digit_of(gm_share half, int64_t digit) {
    return (half.negative ? -digit : digit) * ((int64_t)1 << half.shift);
}

// The bits that the pair's adder would add, at this place in a column.
static int overlap(const search *work, const gm_pair *pair, int place) {
    const gm_share *halves = pair->halves;
    int top = GM_MIN(halves[0].shift + work->signals[halves[0].signal].bits,
                     halves[1].shift + work->signals[halves[1].signal].bits);
    int bottom = GM_MAX(halves[0].shift + halves[1].shift, (int)work->tile->cut - place);
    return GM_MAX(top - bottom, 0);
}

// The leaves that a column loses where the pair's halves are not equally deep.
static int64_t wasted_leaves(const search *work, const gm_pair *pair) {
    return llabs(((int64_t)1 << work->signals[pair->halves[0].signal].depth) -
                 ((int64_t)1 << work->signals[pair->halves[1].signal].depth));
}

static gm_digits matches(const gm_pair *pair, gm_digits first, gm_digits second) {
    unsigned up = pair->halves[0].shift, down = pair->halves[1].shift;
    if (pair->halves[1].negative)
        second = (gm_digits){second.minus, second.plus};
    return (gm_digits){first.plus >> up & second.plus >> down,
                       first.minus >> up & second.minus >> down};
}

static void find_hits_in(search *work, const gm_pair *pair, const cell *first, const cell *second) {
    gm_digits found = matches(pair, first->removable, second->removable);
    int64_t values[2] = {first->value, second->value};
    int64_t *other = &values[first != second], spare = work->spare_leaves[first->column];
    while ((found.plus | found.minus) && work->hit_count < MAX_HITS) {
        uint64_t places = found.plus | found.minus, place = places & -places;
        int64_t digit = found.plus & place ? (int64_t)place : -(int64_t)place;
        int64_t taken[2] = {digit_of(pair->halves[0], digit), digit_of(pair->halves[1], digit)};
        found = (gm_digits){found.plus & ~place, found.minus & ~place};
        // Two digits of one weight may belong to different forms of it.
        if (first == second &&
            gm_digit_count(*other - taken[0] - taken[1]) + 2 != gm_digit_count(*other))
            continue;
        if ((spare -= wasted_leaves(work, pair)) < 0)
            return;
        work->hits[work->hit_count++] = (hit){first->column, digit};
        values[0] -= taken[0];
        *other -= taken[1];
        if (found.plus | found.minus)
            found = matches(pair, gm_removable_digits(values[0]), gm_removable_digits(*other));
    }
}

static cell *cell_at(const search *work, uint32_t index, uint32_t column) {
    const signal *owner = &work->signals[index];
    return owner->places[column] == NOWHERE
               ? NULL
               : &work->cells[owner->first_cell + owner->places[column]];
}

static void find_hits(search *work, const gm_pair *pair) {
    const signal *newer = &work->signals[pair->halves[0].signal];
    work->hit_count = 0;
    for (uint32_t index = 0; index < newer->cell_count; index++) {
        const cell *first = &work->cells[newer->first_cell + index];
        const cell *second = cell_at(work, pair->halves[1].signal, first->column);
        if (second)
            find_hits_in(work, pair, first, second);
    }
}

// Whether the pair would take every use of an earlier pair, so that one adder does for both.
static bool extends(const search *work, const gm_pair *pair, size_t uses) {
    const signal *first = &work->signals[pair->halves[0].signal];
    const signal *second = &work->signals[pair->halves[1].signal];
    return work->tile->three_inputs && ((first->is_extendable && first->digits == uses) ||
                                        (second->is_extendable && second->digits == uses));
}

// From the bits that the pair's uses would add apart, and those that it adds itself. 0 is no gain.
static unsigned worth(const search *work, const gm_pair *pair, size_t uses, int apart, int own) {
    int gain = apart - own;
    if (work->tile->counts_adders)
        gain = own ? (int)(uses - 1) * TIE_LEVELS + GM_MIN(own, TIE_LEVELS - 1) : 1;
    else if (work->tile->three_inputs) // a bit added in the column's own tree costs half a LUT
        gain = extends(work, pair, uses) ? apart : apart - 3 * own / 2;
    return uses < 2 ? 0 : (unsigned)GM_MIN(GM_MAX(gain, 0), BUCKETS - 1);
}

static unsigned count_worth(search *work, const gm_pair *pair) {
    find_hits(work, pair);
    int apart = 0, own = 0;
    for (size_t index = 0; index < work->hit_count; index++) {
        int bits = overlap(work, pair, (int)gm_lowest_bit((uint64_t)work->hits[index].digit));
        apart += bits;
        own = GM_MAX(own, bits);
    }
    return worth(work, pair, work->hit_count, apart, own);
}

static void enqueue(search *work, uint32_t index, unsigned bucket) {
    if (!bucket)
        return;
    uint32_t *link = &work->buckets[bucket];
    while (*link && work->random && gm_random_next(&work->random) % 4)
        link = &work->candidates[*link].next;
    work->candidates[index].next = *link;
    *link = index;
    work->top = GM_MAX(work->top, bucket);
}

static void tally(search *work, uint32_t newer, uint32_t older, unsigned pattern) {
    if (++work->tallies[older][pattern] != 2)
        return;
    if (GM_RESERVE(work->candidates, work->candidate_room, work->candidate_count + 1))
        work->candidates[work->candidate_count++] = (candidate){newer, older, pattern, 0};
    else
        work->failed = true;
}

static void tally_digit(search *work, const cell *mine, unsigned place, bool negative,
                        const cell *other) {
    uint64_t reach = gm_low_mask(2 * MAX_DISTANCE + 1);
    if (other == mine)
        reach &= ~gm_low_mask(MAX_DISTANCE + 1);
    for (unsigned sign = 0; sign < 2; sign++) {
        uint64_t near = sign ? other->removable.minus : other->removable.plus;
        near =
            place > MAX_DISTANCE ? near >> (place - MAX_DISTANCE) : near << (MAX_DISTANCE - place);
        for (near &= reach; near; near &= near - 1)
            tally(work, mine->signal, other->signal, 2 * gm_lowest_bit(near) + (sign ^ negative));
    }
}

// Also unlinks the cells that have nothing left.
static void tally_cell(search *work, const cell *mine, bool clears) {
    for (uint32_t *link = &work->column_heads[mine->column]; *link;) {
        cell *other = &work->cells[*link];
        if (!other->value) {
            *link = other->next;
            continue;
        }
        link = &other->next;
        if (clears) {
            memset(work->tallies[other->signal], 0, sizeof *work->tallies);
            continue;
        }
        for (uint64_t left = mine->removable.plus; left; left &= left - 1)
            tally_digit(work, mine, gm_lowest_bit(left), false, other);
        for (uint64_t left = mine->removable.minus; left; left &= left - 1)
            tally_digit(work, mine, gm_lowest_bit(left), true, other);
    }
}

// Queues the pairs that the newest signal makes with itself and with all before it.
static void propose(search *work) {
    const signal *newest = &work->signals[work->signal_count - 1];
    size_t first = work->candidate_count;
    for (uint32_t index = 0; index < newest->cell_count; index++)
        tally_cell(work, &work->cells[newest->first_cell + index], false);
    for (size_t index = first; index < work->candidate_count; index++) {
        const candidate *found = &work->candidates[index];
        gm_pair pair = pair_of(found);
        int uses = work->tallies[found->older][found->pattern];
        int bits = overlap(work, &pair, (int)work->tile->cut);
        enqueue(work, index,
                work->tile->counts_adders ? worth(work, &pair, uses, uses * bits, bits)
                                          : count_worth(work, &pair));
    }
    for (uint32_t index = 0; index < newest->cell_count; index++)
        tally_cell(work, &work->cells[newest->first_cell + index], true);
}

static signal *open_signal(search *work, unsigned bits) {
    if (!GM_RESERVE(work->signals, work->signal_room, work->signal_count + 1) ||
        !GM_RESERVE(work->tallies, work->tally_room, work->signal_count + 1) ||
        !GM_RESERVE(work->cells, work->cell_room, work->cell_count + work->tile->columns)) {
        work->failed = true;
        return NULL;
    }
    memset(work->tallies[work->signal_count], 0, sizeof *work->tallies);
    signal *made = &work->signals[work->signal_count++];
    *made = (signal){.first_cell = work->cell_count, .bits = GM_MIN(bits, UINT8_MAX)};
    memset(made->places, NOWHERE, sizeof made->places);
    return made;
}

static void add_to_cell(search *work, uint32_t index, uint32_t column, int64_t amount) {
    signal *owner = &work->signals[index];
    if (owner->places[column] == NOWHERE) {
        owner->places[column] = owner->cell_count++;
        work->cells[work->cell_count] =
            (cell){.signal = index, .column = column, .next = work->column_heads[column]};
        work->column_heads[column] = work->cell_count++;
    }
    cell *changed = &work->cells[owner->first_cell + owner->places[column]];
    int more = (int)gm_digit_count(changed->value + amount) - (int)gm_digit_count(changed->value);
    changed->value += amount;
    changed->removable = gm_removable_digits(changed->value);
    owner->digits += more;
    work->spare_leaves[column] -= more * ((int64_t)1 << owner->depth);
}

static void take_pair(search *work, const gm_pair *pair) {
    gm_recipe *recipe = work->recipe;
    unsigned bits = 0, depth = 0;
    for (const gm_share *half = pair->halves; half < pair->halves + 2; half++) {
        bits = GM_MAX(bits, half->shift + work->signals[half->signal].bits + 1U);
        depth = GM_MAX(depth, work->signals[half->signal].depth + 1U);
    }
    bool is_extendable = !extends(work, pair, work->hit_count);
    work->failed |= !GM_RESERVE(recipe->pairs, work->pair_room, recipe->pair_count + 1);
    signal *made = work->failed ? NULL : open_signal(work, bits);
    if (!made)
        return;
    made->depth = depth;
    made->is_extendable = is_extendable;
    recipe->pairs[recipe->pair_count++] = *pair;
    recipe->cost += work->tile->counts_adders ? 1 : overlap(work, pair, (int)work->tile->cut);
    for (const hit *use = work->hits; use < work->hits + work->hit_count; use++) {
        for (const gm_share *half = pair->halves; half < pair->halves + 2; half++) {
            add_to_cell(work, half->signal, use->column, -digit_of(*half, use->digit));
            work->signals[half->signal].is_extendable = false;
        }
        add_to_cell(work, work->signal_count - 1, use->column, use->digit);
    }
    propose(work);
}

static void take_pairs(search *work) {
    while (work->top && !work->failed) {
        uint32_t index = work->buckets[work->top];
        if (!index) {
            work->top--;
            continue;
        }
        work->buckets[work->top] = work->candidates[index].next;
        gm_pair pair = pair_of(&work->candidates[index]);
        unsigned now = count_worth(work, &pair);
        if (now >= work->top)
            take_pair(work, &pair);
        else
            enqueue(work, index, now);
    }
}

static void list_shares(search *work) {
    gm_recipe *recipe = work->recipe;
    const gm_tile *tile = work->tile;
    size_t total = 0, count = 0;
    for (size_t index = 0; index < work->signal_count; index++)
        total += work->signals[index].digits;
    recipe->shares = gm_alloc(total, sizeof *recipe->shares);
    work->failed |= !recipe->shares;
    for (uint32_t column = 0; column < tile->columns && recipe->shares; column++) {
        for (uint32_t link = work->column_heads[column]; link; link = work->cells[link].next) {
            const cell *rest = &work->cells[link];
            gm_digits digits = gm_signed_digits(rest->value);
            for (uint64_t left = digits.plus | digits.minus; left; left &= left - 1) {
                unsigned place = gm_lowest_bit(left), bits = work->signals[rest->signal].bits;
                unsigned dropped = GM_MIN(bits, tile->cut - GM_MIN(tile->cut, place));
                recipe->cost += tile->counts_adders ? 1 : bits - dropped;
                recipe->shares[count++] =
                    (gm_share){rest->signal, place, digits.minus >> place & 1};
            }
        }
        recipe->starts[column + 1] = count;
    }
}

bool gm_find_sharing(const gm_tile *tile, uint64_t seed, gm_recipe *recipe) {
    // Cell 0 and candidate 0 end the lists.
    search work = {tile, recipe, seed, .cell_count = 1, .candidate_count = 1};
    *recipe = (gm_recipe){0};
    for (uint32_t column = 0; column < tile->columns; column++)
        work.spare_leaves[column] = (int64_t)1 << tile->depths[column];
    for (uint32_t input = 0; input < tile->inputs && open_signal(&work, tile->bits[input]);
         input++) {
        for (uint32_t column = 0; column < tile->columns; column++)
            if (tile->weights[column * tile->inputs + input])
                add_to_cell(&work, input, column, tile->weights[column * tile->inputs + input]);
        propose(&work);
    }
    take_pairs(&work);
    if (!work.failed)
        list_shares(&work);
    free(work.cells);
    free(work.signals);
    free(work.candidates);
    free(work.tallies);
    return !work.failed;
}

void gm_recipe_release(gm_recipe *recipe) {
    free(recipe->pairs);
    free(recipe->shares);
}
