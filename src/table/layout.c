// SPDX-License-Identifier: Apache-2.0
#include "table/layout.h"

#include "base/memory.h"
#include "base/status.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum {
    SAMPLE_RECORDS = 64,
    ENOUGH_RECORDS = 6,
    MAX_UNIT_LETTERS = 3, // as in "12 kg"
};

typedef struct record {
    gm_cursor start;
    size_t cells;
    size_t filled; // cells up to the last that is not empty
    size_t numbers;
    size_t text_bytes; // in cells that are no numbers, with their separators
} record;

typedef struct sample {
    record records[SAMPLE_RECORDS];
    size_t count;
} sample;

// What the sample's rows of data hold in one column.
typedef struct tally {
    uint8_t numbers, words;
} tally;

static record take_record(gm_cursor *cursor) {
    record taken = {.start = *cursor};
    for (gm_cell cell; gm_next_cell(cursor, &cell);) {
        taken.cells++;
        if (!cell.length)
            continue;
        taken.filled = taken.cells;
        if (gm_cell_is_number(cell))
            taken.numbers++;
        else
            taken.text_bytes += cell.length + 1;
    }
    return taken;
}

static bool is_comment_mark(char byte) {
    return byte == '#' || byte == '%';
}

// A row may start with '#' too: with a spreadsheet's #N/A, or with a name such as #12.
static bool is_comment(const gm_layout *layout, gm_cursor cursor) {
    const char *first = gm_skip_padding(cursor.at, cursor.separator);
    if (!is_comment_mark(*first))
        return false;
    gm_cursor rest = cursor;
    gm_cell cell;
    gm_next_cell(&rest, &cell);
    if (gm_cell_is_missing(cell))
        return false;
    if (!layout->first_column_is_text || first[1] == ' ')
        return true;
    record whole = take_record(&cursor);
    return whole.cells < layout->width || whole.filled > layout->width;
}

bool gm_layout_skip_filler(const gm_layout *layout, gm_cursor *cursor) {
    if (is_comment(layout, *cursor)) {
        gm_skip_line(cursor);
        return true;
    }
    gm_cursor after = *cursor;
    size_t cells = 0;
    gm_cell cell = {0};
    for (; gm_next_cell(&after, &cell); cells++)
        if (cell.length)
            return false;
    // A lone "" is how pandas writes a missing value in a table of one column.
    if (cells == 1 && cell.is_quoted && layout->width == 1)
        return false;
    *cursor = after;
    return true;
}

// Moves to the next record, if there is one.
static bool find_record(const gm_layout *layout, gm_cursor *cursor) {
    while (cursor->at < cursor->end)
        if (!gm_layout_skip_filler(layout, cursor))
            return true;
    return false;
}

static void take_sample(gm_cursor text, char separator, size_t limit, sample *taken) {
    const gm_layout unknown = {0};
    text.separator = separator;
    for (taken->count = 0; taken->count < limit && find_record(&unknown, &text); taken->count++) {
        taken->records[taken->count] = take_record(&text);
        if (text.needs_more)
            break;
    }
}

bool gm_layout_has_sample(gm_cursor text) {
    sample taken;
    take_sample(text, ',', ENOUGH_RECORDS, &taken);
    return taken.count == ENOUGH_RECORDS;
}

// The lower half of the sample is clear of titles and headers.
static size_t text_bytes(const sample *taken) {
    size_t bytes = 0;
    for (size_t index = taken->count / 2; index < taken->count; index++)
        bytes += taken->records[index].text_bytes;
    return bytes;
}

static bool is_split(const sample *taken) {
    size_t split = 0;
    for (size_t index = 0; index < taken->count; index++)
        split += taken->records[index].cells > 1;
    return 2 * split > taken->count;
}

// The separator is the one that leaves the least text that is no number. Spaces also occur inside
// text, so they win only where they leave none, or where nothing else splits the lines.
static void choose_separator(gm_cursor text, bool is_label_file, sample *best) {
    take_sample(text, ',', SAMPLE_RECORDS, best);
    for (const char *separator = "\t;| "; *separator && text_bytes(best); separator++) {
        sample other;
        take_sample(text, *separator, SAMPLE_RECORDS, &other);
        bool may_win =
            *separator != ' ' || !text_bytes(&other) || !(is_split(best) || is_label_file);
        if (is_split(&other) && may_win && text_bytes(&other) < text_bytes(best))
            *best = other;
    }
}

// Keeps the records with numbers, which titles and headers seldom are, unless there are none.
static void keep_numeric_records(sample *taken) {
    size_t kept = 0;
    for (size_t index = 0; index < taken->count; index++)
        if (taken->records[index].numbers)
            taken->records[kept++] = taken->records[index];
    if (kept)
        taken->count = kept;
}

static size_t commonest_cell_count(const sample *rows) {
    size_t commonest = 0, most = 0;
    for (size_t index = 0; index < rows->count; index++) {
        size_t same = 0;
        for (size_t other = index; other < rows->count; other++)
            same += rows->records[other].cells == rows->records[index].cells;
        if (same > most) {
            most = same;
            commonest = rows->records[index].cells;
        }
    }
    return commonest;
}

// A column at the right counts if any line fills it, be it only the header.
static size_t filled_width(const sample *all, size_t cells) {
    size_t width = 1;
    for (size_t index = 0; index < all->count; index++)
        if (all->records[index].cells == cells)
            width = GM_MAX(width, all->records[index].filled);
    return width;
}

// The first row is left out where there are others, as it is the one to be judged.
static void count_kinds(const sample *rows, size_t width, tally *columns) {
    for (size_t index = rows->count > 1; index < rows->count; index++) {
        gm_cursor cursor = rows->records[index].start;
        gm_cell cell;
        for (size_t column = 0; column < width && gm_next_cell(&cursor, &cell); column++) {
            if (gm_cell_is_number(cell))
                columns[column].numbers++;
            else if (cell.length && !gm_cell_is_missing(cell))
                columns[column].words++;
        }
    }
}

// In UTF-8, currency signs, the minus sign and wide digits start with the three bytes left out.
static bool starts_letter(unsigned char byte) {
    return byte < 0x80 ? (byte | ' ') >= 'a' && (byte | ' ') <= 'z'
                       : byte > 0xc2 && byte != 0xe2 && byte != 0xef;
}

// A missing or misspelt number, such as NaN, $12 or 1.2.3, which is no column's name.
static bool is_like_number(gm_cell cell) {
    size_t digits = 0, letters = 0;
    for (size_t index = 0; index < cell.length; index++) {
        bool is_letter = starts_letter((unsigned char)cell.text[index]);
        if (is_letter && !digits)
            return gm_cell_is_missing(cell);
        letters += is_letter && (cell.text[index] | ' ') != 'e';
        digits += gm_is_digit(cell.text[index]);
    }
    return digits ? letters <= MAX_UNIT_LETTERS : gm_cell_is_missing(cell);
}

// What a record holds in the columns of numbers.
typedef struct verdict {
    size_t numbers, near_numbers, words;
    size_t odd_column; // from 1: has text here, and none in any row below
    bool fills_text_column;
    bool counts_from_zero;
} verdict;

static verdict judge(gm_cursor cursor, const tally *columns, size_t width) {
    verdict found = {0};
    size_t counted = 0, column = 0, index_columns = 0;
    for (gm_cell cell; column < width && gm_next_cell(&cursor, &cell); column++) {
        if (!column && !cell.length)
            index_columns = 1;
        if (column == counted + index_columns) {
            char expected[24];
            snprintf(expected, sizeof expected, "%zu", counted);
            counted += gm_cell_is(cell, expected);
        }
        bool is_text = !columns[column].numbers || columns[column].numbers < columns[column].words;
        found.fills_text_column |= is_text && cell.length;
        if (is_text || !cell.length)
            continue;
        if (gm_cell_is_number(cell)) {
            found.numbers++;
            continue;
        }
        if (is_like_number(cell))
            found.near_numbers++;
        else
            found.words++;
        if (!found.odd_column && !columns[column].words && !gm_cell_is_missing(cell))
            found.odd_column = column + 1;
    }
    found.counts_from_zero = width > 1 && counted + index_columns == width;
    return found;
}

static gm_status refuse_odd_line(verdict found, uint64_t line) {
    return GM_FAIL(GM_ERROR_INPUT,
                   "line %" PRIu64 ", column %zu is not a number, in a line that could be data; "
                   "correct the cell, or say whether the line is a header with --header yes or no",
                   line, found.odd_column);
}

static gm_status require_plain_row(verdict first, uint64_t line) {
    if (first.counts_from_zero)
        return GM_FAIL(
            GM_ERROR_INPUT,
            "line %" PRIu64 " counts 0, 1, ... like the header that pandas writes, and "
            "could be data too; say which with --header yes or no, or write its 0 as 0.0",
            line);
    return first.odd_column ? refuse_odd_line(first, line) : GM_OK;
}

// Titles and headers are the lines above the first with a number in a column of numbers.
static gm_status find_first_row(gm_layout *layout, const tally *columns,
                                const gm_table_request *request) {
    bool expects_header = !request->is_label_file && request->options.header == GM_HEADER_YES;
    const char *header_end = NULL, *gapped_header_end = NULL;
    for (gm_cursor cursor = layout->top; find_record(layout, &cursor);) {
        record line = take_record(&cursor);
        verdict found = judge(line.start, columns, layout->width);
        // A header with names missing is still the header, if a plain row follows it directly.
        bool is_awaited =
            expects_header && !header_end &&
            (line.start.at != gapped_header_end || found.counts_from_zero || found.odd_column);
        if (!is_awaited && (found.numbers || (found.near_numbers && !found.words)))
            return header_end || request->is_label_file ? GM_OK
                                                        : require_plain_row(found, line.start.line);
        // With its columns of numbers empty, a line is data unless a header follows.
        if (!is_awaited && !found.words && line.cells >= layout->width)
            continue;
        // Units below a header leave the columns of text empty; a row with a bad cell does not.
        if (line.start.at == header_end && !expects_header && found.odd_column &&
            (found.fills_text_column || layout->width == 1))
            return refuse_odd_line(found, line.start.line);
        layout->data = cursor;
        if (line.filled == layout->width)
            header_end = cursor.at;
        else if (line.cells >= layout->width)
            gapped_header_end = cursor.at;
    }
    return GM_OK;
}

gm_status gm_layout_detect(gm_cursor text, const gm_table_request *request, gm_layout *layout) {
    sample all, rows;
    choose_separator(text, request->is_label_file, &all);
    if (!all.count)
        return GM_NO_ROWS();
    rows = all;
    keep_numeric_records(&rows);
    text.separator = all.records[0].start.separator;
    *layout = (gm_layout){filled_width(&all, commonest_cell_count(&rows)), false, text, text};
    if (!rows.records[0].numbers && !request->is_label_file) {
        if (memchr(text.at, '\0', (size_t)(text.end - text.at)))
            return GM_UNKNOWN_FORMAT();
        if (all.count == 1)
            return GM_NO_ROWS();
    }
    tally *columns = calloc(layout->width, sizeof *columns);
    if (!columns)
        return GM_OUT_OF_MEMORY();
    count_kinds(&rows, layout->width, columns);
    layout->first_column_is_text = columns[0].words > columns[0].numbers;
    bool keeps_every_line =
        request->is_label_file ? layout->width == 1 : request->options.header == GM_HEADER_NO;
    gm_status status = keeps_every_line ? GM_OK : find_first_row(layout, columns, request);
    free(columns);
    return status;
}

bool gm_layout_has_index(const gm_layout *layout) {
    gm_cursor first_row = layout->data;
    if (layout->width < 2 || !find_record(layout, &first_row))
        return false;
    bool unnamed = false;
    gm_cell cell;
    for (gm_cursor cursor = layout->top;
         find_record(layout, &cursor) && cursor.at < first_row.at;) {
        size_t cells = 0, names = 0;
        bool names_first = false;
        for (; gm_next_cell(&cursor, &cell); cells++) {
            names_first |= !cells && cell.length;
            names += cells && cell.length;
        }
        if (names != layout->width - 1)
            continue;
        if (names_first)
            return false;
        unnamed = true;
    }
    double value = 0;
    const char *mark = NULL;
    gm_next_cell(&first_row, &cell);
    return unnamed && (gm_cell_number(cell, &value, &mark) ? !mark : layout->first_column_is_text);
}

static size_t find_in_record(gm_cursor *cursor, gm_cell name, size_t width, bool ignore_case,
                             uint32_t *column) {
    size_t found = 0, cells = 0, filled = 0;
    for (gm_cell cell; gm_next_cell(cursor, &cell); cells++) {
        filled = cell.length ? cells + 1 : filled;
        if (cell.length == name.length &&
            !(ignore_case ? strncasecmp : strncmp)(cell.text, name.text, name.length)) {
            *column = (uint32_t)cells;
            found++;
        }
    }
    return cells >= width && filled <= width ? found : 0;
}

// Any line above the data that has a cell for each column may name them: the header may have a
// row of units below it, and numpy.savetxt writes it as a comment.
size_t gm_layout_find_name(const void *layout, const char *name, size_t length, uint32_t *column) {
    const gm_layout *table = layout;
    gm_cursor first_row = table->data;
    find_record(table, &first_row);
    for (int ignore_case = 0; ignore_case < 2; ignore_case++)
        for (gm_cursor cursor = table->top; cursor.at < first_row.at;) {
            cursor.at += is_comment_mark(*cursor.at);
            size_t found = find_in_record(&cursor, (gm_cell){name, (uint32_t)length, false},
                                          table->width, ignore_case, column);
            if (found)
                return found;
        }
    return 0;
}
