// SPDX-License-Identifier: Apache-2.0
#include "table/cells.h"

#include "base/memory.h"

#include <string.h>
#include <strings.h>

static uint64_t count_lines(const char *text, const char *end) {
    uint64_t lines = 0;
    for (; text < end; text++)
        lines += *text == '\n' || (*text == '\r' && text[1] != '\n');
    return lines;
}

static gm_cell trimmed(const char *text, const char *end, bool is_quoted) {
    while (text < end && gm_is_padding(*text, ' '))
        text++;
    while (text < end && gm_is_padding(end[-1], ' '))
        end--;
    return (gm_cell){text, (uint32_t)(end - text), is_quoted};
}

// A quote that no other closes at the end of a cell is ordinary text, and swallows no rows.
static bool take_quoted(gm_cursor *cursor, const char *text, gm_cell *cell) {
    const char *quote = memchr(text, '"', (size_t)(cursor->end - text));
    while (quote && quote[1] == '"')
        quote = memchr(quote + 2, '"', (size_t)(cursor->end - quote - 2));
    cursor->needs_more |= !quote && !cursor->is_file_end;
    if (!quote || !gm_end_cell(cursor, quote + 1))
        return false;
    cursor->line += count_lines(text, quote);
    *cell = trimmed(text, quote, true);
    return true;
}

bool gm_next_cell(gm_cursor *cursor, gm_cell *cell) {
    if (cursor->record_is_done) {
        cursor->record_is_done = false;
        return false;
    }
    char separator = cursor->separator;
    const char *text = gm_skip_padding(cursor->at, separator);
    if (*text == '"' && take_quoted(cursor, text + 1, cell))
        return true;
    const char *end = text;
    while (*end != separator && !gm_is_line_end(*end) && (*end != '\t' || separator != ' '))
        end++;
    *cell = trimmed(text, end, false);
    gm_end_cell(cursor, end);
    return true;
}

void gm_skip_line(gm_cursor *cursor) {
    const char *end = cursor->at;
    while (!gm_is_line_end(*end))
        end++;
    gm_end_cell(cursor, end);
    cursor->record_is_done = false;
}

bool gm_cell_is(gm_cell cell, const char *word) {
    return cell.length == strlen(word) && !strncasecmp(cell.text, word, cell.length);
}

bool gm_cell_number(gm_cell cell, double *value, const char **mark) {
    const char *end = cell.text + cell.length;
    const char *digits = cell.text + (cell.length && (*cell.text == '-' || *cell.text == '+'));
    const char *next = digits;
    while (next < end && gm_is_digit(*next))
        next++;
    *mark = next < end && (*next == '.' || *next == ',') ? next : NULL;
    if ((next > digits || *mark) &&
        gm_decimal_parse(digits, end, *mark ? **mark : '.', value) == end) {
        *value = *cell.text == '-' ? -*value : *value;
        return true;
    }
    *mark = NULL;
    *value = gm_cell_is(cell, "true");
    return *value == 1 || gm_cell_is(cell, "false");
}

bool gm_cell_is_number(gm_cell cell) {
    double value = 0;
    const char *mark = NULL;
    return gm_cell_number(cell, &value, &mark);
}

bool gm_cell_is_missing(gm_cell cell) {
    static const char *const words[] = {
        "nan",  "-nan",    "inf",     "-inf",  "+inf",   "infinity", "-infinity", "na",
        "n/a",  "<na>",    "null",    "none",  "?",      "-",        ".",         "missing",
        "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!",    "#null!",
    };
    for (size_t index = 0; index < GM_COUNT_OF(words); index++)
        if (gm_cell_is(cell, words[index]))
            return true;
    return false;
}

size_t gm_cell_copy(gm_cell cell, char *text) {
    size_t length = 0;
    for (size_t index = 0; index < cell.length; index++) {
        char byte = cell.text[index];
        text[length++] = (char)(byte ? byte : '?');
        index += cell.is_quoted && byte == '"';
    }
    text[length] = '\0';
    return length;
}
