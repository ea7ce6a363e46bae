// SPDX-License-Identifier: Apache-2.0
// x(rows, columns), read and assigned.
#include "import/matlab.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

// The places that an index names along one axis, from 0.
typedef struct places {
    uint32_t count; // GM_M_SAMPLES where one place is repeated for each
    uint32_t *list;
    uint32_t reach; // one past the largest
} places;

static gm_status read_places(const gm_m_call *call, const gm_m_value *index, size_t length,
                             places *found) {
    bool is_all = index->kind == GM_M_ALL;
    bool repeats = index->rows == GM_M_SAMPLES || index->columns == GM_M_SAMPLES;
    size_t count = is_all ? gm_m_stored((uint32_t)length) : gm_m_count(index);
    if (!is_all && (index->kind != GM_M_NUMBERS || index->counts_samples || count > GM_MAX_WIDTH ||
                    length == GM_M_SAMPLES || (repeats && (count > 1 || index->is_logical))))
        return GM_M_REFUSE("an index must be constant, and take every sample");
    *found = (places){0};
    GM_TRY(GM_ARENA_NEW(&call->machine->sketch.scratch, count, found->list));
    for (size_t at = 0; at < count; at++) {
        double place = is_all || index->is_logical ? (double)at + 1 : index->numbers[at];
        if (index->is_logical && index->numbers[at] == 0)
            continue;
        if (!(place >= 1 && place <= GM_MAX_WIDTH && place == floor(place)))
            return GM_M_REFUSE("%g is no index", place);
        found->list[found->count++] = (uint32_t)place - 1;
        found->reach = GM_MAX(found->reach, (uint32_t)place);
    }
    if (repeats || (is_all && length == GM_M_SAMPLES))
        found->count = GM_M_SAMPLES;
    return GM_OK;
}

static gm_status refuse_reach(void) {
    return GM_M_REFUSE("an index is past the end of its matrix");
}

// One index counts through the whole matrix, as if that were a column.
static gm_status read_both(const gm_m_call *call, const gm_m_value *whole, places axes[2]) {
    bool has_samples = whole->rows == GM_M_SAMPLES || whole->columns == GM_M_SAMPLES;
    if (whole->kind != GM_M_NUMBERS || call->count < 1 || call->count > 2 ||
        (call->count == 1 && (has_samples || gm_m_count(whole) > GM_MAX_WIDTH)))
        return GM_M_MISUSED(call);
    size_t rows = call->count == 1 ? gm_m_count(whole) : whole->rows;
    size_t columns = call->count == 1 ? 1 : whole->columns;
    GM_TRY(read_places(call, call->arguments, rows, axes));
    GM_TRY(read_places(call,
                       call->count == 1 ? &(gm_m_value){.kind = GM_M_ALL} : call->arguments + 1,
                       columns, axes + 1));
    return axes[0].reach > rows || axes[1].reach > columns ? refuse_reach() : GM_OK;
}

static size_t position_in(const gm_m_value *whole, const places axes[2], size_t row,
                          size_t column) {
    return axes[0].list[row] + (size_t)axes[1].list[column] * gm_m_stored(whole->rows);
}

static gm_status index_numbers(const gm_m_call *call, const gm_m_value *whole) {
    places axes[2];
    double *numbers = NULL;
    gm_m_value *result = call->results;
    GM_TRY(read_both(call, whole, axes));
    GM_TRY(gm_m_new(call->machine, axes[0].count, axes[1].count, result, &numbers));
    for (size_t column = 0; column < gm_m_stored(axes[1].count); column++)
        for (size_t row = 0; row < gm_m_stored(axes[0].count); row++)
            *numbers++ = whole->numbers[position_in(whole, axes, row, column)];
    result->is_logical = whole->is_logical;
    result->counts_samples = whole->counts_samples;
    if (whole->counts_samples && gm_m_is_scalar(result)) // one of the two sizes
        result->counts_samples = *result->numbers >= GM_M_SAMPLES || gm_m_count(whole) != 2;
    const gm_m_value *index = call->arguments;
    if (call->count == 2 || index->kind == GM_M_ALL)
        return GM_OK;
    // A vector keeps its direction; otherwise the index gives the shape.
    bool is_vector = (whole->rows == 1) != (whole->columns == 1);
    bool by_vector = index->rows == 1 || index->columns == 1;
    if (!index->is_logical && !(is_vector && by_vector)) {
        result->rows = index->rows;
        result->columns = index->columns;
    } else if (is_vector ? whole->rows == 1 : index->rows == 1) {
        result->columns = result->rows;
        result->rows = 1;
    }
    return GM_OK;
}

// x(features, :), or x(:, features) where samples are rows.
static gm_status read_features(const gm_m_call *call, const gm_m_value *whole, places *found) {
    int axis = gm_m_feature_axis(whole);
    if (call->count != 2 || call->arguments[!axis].kind != GM_M_ALL ||
        (whole->rows != GM_M_SAMPLES && whole->columns != GM_M_SAMPLES))
        return GM_M_REFUSE("an index of computed values must take every sample");
    GM_TRY(read_places(call, call->arguments + axis, gm_m_width(whole), found));
    return found->count && found->count != GM_M_SAMPLES ? GM_OK : GM_M_MISUSED(call);
}

gm_status gm_m_index(const gm_m_call *call, const gm_m_value *whole) {
    if (whole->kind != GM_M_COMPUTED)
        return index_numbers(call, whole);
    places found;
    gm_m_value *result = call->results;
    *result = *whole;
    GM_TRY(read_features(call, whole, &found));
    if (found.reach > gm_m_width(whole))
        return gm_m_refuse_width(call->machine, whole, found.reach);
    GM_TRY(gm_m_settle(call->machine, result));
    gm_m_set_width(result, found.count);
    return gm_features_arrange(&call->machine->sketch, &result->features, found.list, NULL,
                               found.count);
}

// ---- Assignments --------------------------------------------------------------------------------

static gm_status assign_numbers(const gm_m_call *call, gm_m_value *whole, const gm_m_value *part) {
    places axes[2];
    GM_TRY(read_both(call, whole, axes));
    size_t rows = gm_m_stored(axes[0].count), count = rows * gm_m_stored(axes[1].count);
    bool fits = (part->rows == axes[0].count && part->columns == axes[1].count) ||
                (axes[0].count == part->columns && axes[1].count == part->rows &&
                 (part->rows == 1 || part->columns == 1));
    if (!gm_m_is_scalar(part) && !fits)
        return GM_M_REFUSE("the two sides of the assignment differ in size");
    gm_m_value old = *whole;
    double *numbers = NULL;
    GM_TRY(gm_m_charge(call->machine, (uint64_t)rows * gm_m_stored(axes[1].count)));
    GM_TRY(gm_m_new(call->machine, old.rows, old.columns, whole, &numbers));
    memcpy(numbers, old.numbers, gm_m_count(&old) * sizeof *numbers);
    for (size_t at = 0; at < count; at++)
        numbers[position_in(&old, axes, at % rows, at / rows)] = part->numbers[fits ? at : 0];
    whole->counts_samples = old.counts_samples || part->counts_samples;
    whole->is_logical = old.is_logical && part->is_logical;
    return GM_OK;
}

static gm_status assign_distance(const gm_m_call *call, gm_m_value *whole, const gm_m_value *part,
                                 const places *found) {
    bool is_first = whole->kind == GM_M_NUMBERS;
    if (found->count != 1 || part->features.picks ||
        !(is_first || gm_m_is_bare(whole, GM_M_SQUARES)))
        return GM_M_REFUSE("distances are supported only from all of a sample's features");
    gm_m_centroid *centroid = NULL;
    GM_TRY(GM_ARENA_NEW(&call->machine->sketch.scratch, 1, centroid));
    *centroid = (gm_m_centroid){*found->list, part->features.tensor, whole->centroids};
    uint32_t width = gm_m_width(whole);
    *whole = *part;
    whole->form = GM_M_SQUARES;
    whole->centroids = centroid;
    whole->features.width = width;
    gm_m_set_width(whole, width);
    return GM_OK;
}

// One side is constant, and the features of the other go among its numbers.
static gm_status assign_features(const gm_m_call *call, gm_m_value *whole, gm_m_value part,
                                 const places *found) {
    gm_sketch *sketch = &call->machine->sketch;
    gm_m_value constant = whole->kind == GM_M_COMPUTED ? part : *whole;
    if (constant.kind != GM_M_NUMBERS || constant.counts_samples)
        return GM_M_REFUSE("computed values can be joined only with constants");
    if (whole->kind == GM_M_COMPUTED) {
        GM_TRY(gm_m_settle(call->machine, whole));
        return gm_features_fill(sketch, &whole->features, found->list, found->count, part.numbers,
                                gm_m_count(&part));
    }
    uint32_t width = gm_m_width(whole), *sources = NULL;
    GM_TRY(GM_ARENA_NEW(&sketch->scratch, width, sources));
    for (uint32_t feature = 0; feature < width; feature++)
        sources[feature] = GM_NO_FEATURE;
    for (uint32_t at = 0; at < found->count; at++)
        sources[found->list[at]] = at;
    GM_TRY(gm_m_settle(call->machine, &part));
    *whole = part;
    gm_m_set_width(whole, width);
    return gm_features_arrange(sketch, &whole->features, sources, constant.numbers, width);
}

static bool names_nothing(const gm_m_value *index) {
    return index->kind == GM_M_NUMBERS &&
           (!gm_m_count(index) ||
            (index->is_logical && gm_m_is_uniform(index) && *index->numbers == 0));
}

static gm_status assign_one_hot(const gm_m_call *call, gm_m_value *whole, const gm_m_value *part) {
    const gm_m_value *winner = call->arguments;
    if (call->count != 1 || !gm_m_is_uniform(whole) || *whole->numbers != 0 ||
        whole->rows != winner->features.width || whole->columns != GM_M_SAMPLES ||
        !gm_m_is_scalar(part) || *part->numbers != 1)
        return GM_M_MISUSED(call);
    *whole = *winner;
    whole->form = GM_M_ONE_HOT;
    whole->rows = winner->features.width;
    whole->columns = GM_M_SAMPLES;
    return GM_OK;
}

gm_status gm_m_assign_index(const gm_m_call *call, gm_m_value *whole, const gm_m_value *part) {
    if ((whole->kind != GM_M_NUMBERS && whole->kind != GM_M_COMPUTED) ||
        (part->kind != GM_M_NUMBERS && part->kind != GM_M_COMPUTED))
        return GM_M_MISUSED(call);
    GM_TRY(
        gm_m_charge(call->machine, gm_m_count(call->arguments) + gm_m_count(call->arguments + 1)));
    if (names_nothing(call->arguments) || names_nothing(call->arguments + 1))
        return GM_OK;
    if (gm_m_is_bare(call->arguments, GM_M_WINNER_INDEX))
        return assign_one_hot(call, whole, part);
    if (whole->kind == GM_M_NUMBERS && part->kind == GM_M_NUMBERS)
        return assign_numbers(call, whole, part);
    places found;
    GM_TRY(read_features(call, whole, &found));
    if (found.reach > gm_m_width(whole))
        return refuse_reach();
    bool has_samples =
        gm_m_feature_axis(whole) ? part->rows == GM_M_SAMPLES : part->columns == GM_M_SAMPLES;
    if (!gm_m_is_scalar(part) && !(has_samples && gm_m_width(part) == found.count))
        return GM_M_REFUSE("the two sides of the assignment differ in size");
    if (gm_m_is_bare(part, GM_M_SQUARE_SUM))
        return assign_distance(call, whole, part, &found);
    return assign_features(call, whole, *part, &found);
}
