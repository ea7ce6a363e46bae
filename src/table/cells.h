// SPDX-License-Identifier: Apache-2.0
// Splits text into records and cells, and reads a cell as a number.
#pragma once

#include "gatemill.h"
#include "table/decimal.h"

// Text that ends in a line end, so that only quotes have to watch for `end`.
typedef struct gm_cursor {
    const char *at, *end;
    char separator;      // ' ' stands for any run of spaces and tabs
    bool is_file_end;    // nothing follows `end`
    bool record_is_done; // the last cell has been taken, and `at` is on the next line
    bool needs_more;     // a quote is still open at `end`
    uint64_t line;       // of `at`
} gm_cursor;

typedef struct gm_cell {
    const char *text; // without the padding and quotes around it
    uint32_t length;
    bool is_quoted; // then "" stands for "
} gm_cell;

static inline bool gm_is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

static inline bool gm_is_line_end(char byte) {
    return byte == '\n' || byte == '\r';
}

static inline bool gm_is_padding(char byte, char separator) {
    return byte == ' ' || (byte == '\t' && separator != '\t');
}

static inline const char *gm_skip_padding(const char *text, char separator) {
    while (gm_is_padding(*text, separator))
        text++;
    return text;
}

// If a cell can end at `after`, moves the cursor to the next one.
static inline bool gm_end_cell(gm_cursor *cursor, const char *after) {
    char separator = cursor->separator;
    if (*after == separator && separator != ' ') {
        cursor->at = after + 1;
        return true;
    }
    const char *next = gm_skip_padding(after, separator);
    if (gm_is_line_end(*next)) {
        cursor->at = next + 1 + (*next == '\r' && next + 1 < cursor->end && next[1] == '\n');
        cursor->record_is_done = true;
        cursor->line++;
        return true;
    }
    if (separator == ' ' ? next == after : *next != separator)
        return false;
    cursor->at = next + (separator != ' ');
    return true;
}

// Returns false once after each record's last cell.
bool gm_next_cell(gm_cursor *cursor, gm_cell *cell);
void gm_skip_line(gm_cursor *cursor);

// Also reads true and false, as 1 and 0. A number that is too large becomes infinite. *mark becomes
// the address of its decimal point or comma, or NULL.
bool gm_cell_number(gm_cell cell, double *value, const char **mark);
bool gm_cell_is_number(gm_cell cell);
// Ignores the case of ASCII letters.
bool gm_cell_is(gm_cell cell, const char *word);
// True for NaN, NA, #N/A and the other ways to write that a number is missing.
bool gm_cell_is_missing(gm_cell cell);
// Writes at most cell.length bytes and a zero, and returns how many before the zero.
size_t gm_cell_copy(gm_cell cell, char *text);
