// SPDX-License-Identifier: Apache-2.0
#include "table/records.h"

#include "base/memory.h"
#include "base/status.h"
#include "table/plain.h"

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

static void note_mark(gm_stretch *stretch, const char *text, const char *mark, const char *end,
                      gm_place place) {
    gm_place *first =
        &stretch->first_mark[*mark == '.' ? GM_MARK_POINT : classify_comma(text, mark, end)];
    if (!first->column)
        *first = place;
}

static gm_status take_cell(gm_stretch *stretch, uint32_t slot, double *row, gm_place place) {
    gm_cell cell;
    gm_next_cell(&stretch->cursor, &cell);
    if (slot == GM_SLOT_UNUSED) {
        if (place.column == 1 && (gm_cell_is(cell, "total") || gm_cell_is(cell, "grand total")))
            stretch->totals_row = stretch->rows + 1;
        return GM_OK;
    }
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

// A decimal mark goes the short way once its first place is noted.
static char known_mark(const gm_stretch *stretch) {
    if (stretch->first_mark[GM_MARK_POINT].column)
        return '.';
    return stretch->first_mark[GM_MARK_COMMA].column && stretch->cursor.separator != ',' ? ','
                                                                                         : '0';
}

// Takes plain numbers from this column on, and returns the first column that holds something else.
// Not inlined, so that the loop has the registers to itself.
static __attribute__((noinline)) size_t
take_plain_cells(const gm_record_plan *plan, gm_stretch *stretch, size_t column, double *row) {
    const char separator = stretch->cursor.separator, mark = known_mark(stretch);
    const char *text = stretch->cursor.at;
    const uint32_t *slots = plan->slots;
    for (const size_t last = plan->layout.width - 1; slots[column] < GM_SLOT_LABEL; column++) {
        // Counts and pixels are often one digit, and then the next cell's place needs no load.
        for (; gm_is_digit(*text) & (text[1] == separator) && column < last &&
               slots[column + 1] < GM_SLOT_LABEL;
             text += 2)
            row[slots[column++]] = *text - '0';
        while (*text == ' ')
            text++;
        const char *end = gm_scan_plain(text, separator, mark, &row[slots[column]]);
        if (end && column == last && gm_end_cell(&stretch->cursor, end))
            return column + 1;
        if (!end || *end != separator)
            break;
        text = end + 1;
    }
    stretch->cursor.at = text;
    return column;
}

static gm_status take_record(const gm_record_plan *plan, gm_stretch *stretch) {
    double *row = stretch->values + stretch->rows * plan->features;
    gm_cursor *cursor = &stretch->cursor;
    const uint64_t line = cursor->line;
    const size_t width = plan->layout.width;
    for (size_t column = 0; column < width; column++) {
        if (cursor->record_is_done)
            return refuse_width(line, column, width);
        if (plan->slots[column] < GM_SLOT_LABEL)
            column = take_plain_cells(plan, stretch, column, row);
        if (column < width)
            GM_TRY(
                take_cell(stretch, plan->slots[column], row, (gm_place){cursor->line, column + 1}));
    }
    return finish_record(cursor, line, width);
}

// Takes rows of nothing but plain numbers, and stops before any other. Each cell's place comes from
// a mask of their ends, so that the processor can work on several numbers at once.
static inline __attribute__((always_inline)) void take_rows_with_mark(size_t width, char mark,
                                                                      gm_stretch *stretch) {
    const char separator = stretch->cursor.separator;
    const char *const limit = stretch->limit, *start = stretch->cursor.at;
    const char *text = start, *block = start;
    double *value = stretch->values + stretch->rows * width;
    size_t rows = 0, cells_left = width, rows_left = stretch->max_rows - stretch->rows;
    uint64_t ends = gm_find_cell_ends(block, separator);
    for (bool expects_short = true;; value++) {
        const char *end = mark == '0' ? gm_scan_small(text, value) : NULL;
        if (!end && expects_short)
            end = gm_scan_short(text, mark, value);
        if (!end || (*end | ' ') == 'e') {
            end = gm_scan_plain(text, separator, mark, value);
            if (!end)
                break;
            expects_short = end - text < 6;
        }
        if (--cells_left ? *end != separator : *end != '\n' && (*end != '\r' || end[1] != '\n'))
            break;
        while (!ends) {
            block += GM_PLAIN_PADDING;
            ends = gm_find_cell_ends(block, separator);
        }
        text = block + __builtin_ctzll(ends) + 1;
        ends &= ends - 1;
        if (cells_left)
            continue;
        start = text;
        cells_left = width;
        if (++rows == rows_left || text >= limit)
            break;
    }
    stretch->cursor.at = start;
    stretch->cursor.line += rows;
    stretch->rows += rows;
}

// Whole numbers get a loop of their own.
static __attribute__((noinline)) void take_plain_rows(size_t width, gm_stretch *stretch) {
    if (known_mark(stretch) == '0')
        take_rows_with_mark(width, '0', stretch);
    else
        take_rows_with_mark(width, known_mark(stretch), stretch);
}

static uint64_t bits_of(double value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

// The types' limits are powers of two, so an OR serves for the extremes, and the loop is vector
// code.
static gm_extent measure(const double *values, size_t count) {
    const double rounder = 0x1.8p52; // leaves the nearest integer in the low bits of a sum
    uint64_t inexact = 0, signs = 0, high = 0, low = 0;
    for (size_t index = 0; index < count; index++) {
        double rounded = values[index] + rounder;
        uint64_t whole = bits_of(rounded) - bits_of(rounder), sign = 0 - (whole >> 63);
        inexact |= bits_of(rounded - rounder - values[index]);
        signs |= sign;
        high |= whole & ~sign;
        low |= ~whole & sign;
    }
    gm_extent extent = {signs ? -1 - (double)low : 0, (double)high, inexact != 0, false};
    if (!inexact && (high | low) < 1u << FLT_MANT_DIG)
        return extent;
    for (size_t index = 0; index < count && !extent.needs_double; index++)
        extent.needs_double =
            fabs(values[index]) > FLT_MAX || (double)(float)values[index] != values[index];
    return extent;
}

void gm_stretch_parse(const gm_record_plan *plan, gm_stretch *stretch) {
    gm_cursor *cursor = &stretch->cursor;
    // Each miss reads a part of a row twice, so a table of another kind gives the short way up.
    unsigned misses_left = plan->is_whole ? 8 : 0;
    while (cursor->at < stretch->limit && stretch->rows < stretch->max_rows) {
        if (misses_left) {
            size_t before = stretch->rows;
            take_plain_rows(plan->features, stretch);
            if (stretch->rows > before)
                continue;
            misses_left--;
        }
        bool starts_number = gm_is_digit(cursor->at[*cursor->at == '-']);
        if (!starts_number && gm_layout_skip_filler(&plan->layout, cursor))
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
