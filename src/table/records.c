// SPDX-License-Identifier: Apache-2.0
#include "table/records.h"

#include "base/memory.h"
#include "base/status.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    QUOTED_BYTES = 40,
    GROUP_DIGITS = 3,
};

static gm_status refuse_cell(gm_cell cell, gm_place place) {
    char text[QUOTED_BYTES + 1];
    bool is_long = cell.length > QUOTED_BYTES;
    gm_cell shown = {cell.text, is_long ? QUOTED_BYTES : cell.length, cell.is_quoted};
    gm_cell_copy(shown, text);
    const char *cause = "which is not a number; correct it, or leave the column out with --columns";
    if (!cell.length)
        return GM_FAIL(GM_ERROR_INPUT,
                       "line %" PRIu64
                       ", column %zu is empty; fill in a number, remove the row, or "
                       "leave the column out with --columns",
                       place.line, place.column);
    if (gm_cell_is_missing(cell))
        cause = "which is no finite number; remove the row or fill in a number";
    else if (gm_cell_is_number(cell))
        cause = "which is too large for float64; correct it";
    else if (strchr(text, ',') && !text[strspn(text, "+-0123456789.,")])
        cause = "which is not a plain number; save it without thousands separators";
    return GM_FAIL(GM_ERROR_INPUT, "line %" PRIu64 ", column %zu is \"%s%s\", %s", place.line,
                   place.column, text, is_long ? "..." : "", cause);
}

static gm_status refuse_width(uint64_t line, size_t cells, size_t width) {
    return GM_FAIL(GM_ERROR_INPUT,
                   "line %" PRIu64 " has %zu column%s, and the other rows have %zu; correct or "
                   "remove the line%s",
                   line, cells, cells == 1 ? "" : "s", width,
                   cells < width ? ", or copy the file again if it was cut" : "");
}

static gm_mark classify_comma(const char *text, const char *mark, const char *end) {
    text += !gm_is_digit(*text);
    bool is_group = end - mark == GROUP_DIGITS + 1 && gm_is_digit(mark[2]) && mark > text &&
                    mark - text <= GROUP_DIGITS && *text != '0';
    return is_group ? GM_MARK_COMMA_OR_THOUSANDS : GM_MARK_COMMA;
}

static inline void note_mark(gm_stretch *stretch, const char *text, const char *mark,
                             const char *end, gm_place place) {
    gm_place *first =
        &stretch->first_mark[*mark == '.' ? GM_MARK_POINT : classify_comma(text, mark, end)];
    if (!first->column)
        *first = place;
}

// The way of every cell but a bare number. Kept apart so that the loop's cursor stays in registers.
static __attribute__((noinline)) gm_status take_cell(gm_stretch *stretch, uint32_t slot,
                                                     double *row, gm_place place) {
    gm_cell cell;
    gm_next_cell(&stretch->cursor, &cell);
    if (slot == GM_SLOT_UNUSED)
        return GM_OK;
    if (slot == GM_SLOT_LABEL) {
        stretch->labels[stretch->rows] = cell;
        return cell.length ? GM_OK
                           : GM_FAIL(GM_ERROR_INPUT,
                                     "line %" PRIu64 ", column %zu has no label; fill it in or "
                                     "remove the row",
                                     place.line, place.column);
    }
    const char *mark = NULL;
    if (!gm_cell_number(cell, &row[slot], &mark) || !isfinite(row[slot]))
        return refuse_cell(cell, place);
    if (mark)
        note_mark(stretch, cell.text, mark, cell.text + cell.length, place);
    return GM_OK;
}

// Cells beyond the table's width may be there, but only empty.
static gm_status finish_record(gm_cursor *cursor, uint64_t line, size_t width) {
    size_t cells = width, filled = width;
    for (gm_cell cell; gm_next_cell(cursor, &cell);) {
        cells++;
        filled = cell.length ? cells : filled;
    }
    return filled == width ? GM_OK : refuse_width(line, filled, width);
}

static gm_status take_record(const gm_record_plan *plan, gm_stretch *stretch) {
    double *row = stretch->values + stretch->rows * plan->features;
    gm_cursor cursor = stretch->cursor;
    const uint64_t line = cursor.line;
    const size_t width = plan->layout.width;
    const uint32_t *slots = plan->slots;
    for (size_t column = 0; column < width; column++) {
        if (cursor.record_is_done)
            return refuse_width(line, column, width);
        uint32_t slot = slots[column];
        const char *text = cursor.at, *mark = NULL, *end = NULL;
        gm_place place = {cursor.line, column + 1};
        if (slot < GM_SLOT_LABEL) {
            text = gm_skip_padding(text, cursor.separator);
            end = gm_scan_number(text, cursor.end, cursor.separator != ',', &row[slot], &mark);
        }
        if (end && isfinite(row[slot]) && gm_end_cell(&cursor, end)) {
            if (mark)
                note_mark(stretch, text, mark, end, place);
            continue;
        }
        stretch->cursor = cursor;
        GM_TRY(take_cell(stretch, slot, row, place));
        cursor = stretch->cursor;
    }
    stretch->cursor = cursor;
    stretch->cursor.record_is_done = false;
    return cursor.record_is_done ? GM_OK : finish_record(&stretch->cursor, line, width);
}

static gm_extent measure(const double *values, size_t count) {
    gm_extent extent = {0};
    int64_t low = 0, high = 0;
    size_t index = 0;
    for (; index < count && fabs(values[index]) <= UINT32_MAX; index++) {
        int64_t whole = (int64_t)values[index];
        if ((double)whole != values[index])
            break;
        low = GM_MIN(low, whole);
        high = GM_MAX(high, whole);
    }
    extent.low = (double)low;
    extent.high = (double)high;
    extent.has_fractions = index < count;
    const double float_integers = 0x1p24;
    if (-extent.low > float_integers || extent.high > float_integers)
        index = 0;
    for (; index < count && !extent.needs_double; index++)
        extent.needs_double =
            fabs(values[index]) > FLT_MAX || (double)(float)values[index] != values[index];
    return extent;
}

void gm_stretch_parse(const gm_record_plan *plan, gm_stretch *stretch) {
    gm_cursor *cursor = &stretch->cursor;
    while (cursor->at < stretch->limit && stretch->rows < stretch->max_rows) {
        if (!gm_is_digit(*cursor->at) && gm_layout_skip_filler(&plan->layout, cursor))
            continue;
        gm_cursor start = *cursor;
        stretch->status = take_record(plan, stretch);
        if (cursor->needs_more) {
            *cursor = start;
            cursor->needs_more = true;
            stretch->status = GM_OK;
            break;
        }
        if (stretch->status != GM_OK)
            return;
        stretch->rows++;
    }
    stretch->extent = measure(stretch->values, stretch->rows * plan->features);
}

void gm_extent_join(gm_extent *extent, const gm_extent *other) {
    extent->low = GM_MIN(extent->low, other->low);
    extent->high = GM_MAX(extent->high, other->high);
    extent->has_fractions |= other->has_fractions;
    extent->needs_double |= other->needs_double;
}

gm_type gm_extent_type(const gm_extent *extent) {
    static const struct {
        gm_type type;
        double low, high;
    } integers[] = {
        {GM_UINT8, 0, UINT8_MAX},   {GM_INT8, INT8_MIN, INT8_MAX},
        {GM_UINT16, 0, UINT16_MAX}, {GM_INT16, INT16_MIN, INT16_MAX},
        {GM_UINT32, 0, UINT32_MAX}, {GM_INT32, INT32_MIN, INT32_MAX},
    };
    for (size_t index = 0; index < GM_COUNT_OF(integers) && !extent->has_fractions; index++)
        if (extent->low >= integers[index].low && extent->high <= integers[index].high)
            return integers[index].type;
    return extent->needs_double ? GM_FLOAT64 : GM_FLOAT32;
}
