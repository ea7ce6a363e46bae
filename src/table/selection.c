// SPDX-License-Identifier: Apache-2.0
#include "table/selection.h"

#include "base/memory.h"
#include "base/status.h"

#include <inttypes.h>
#include <string.h>

// One part of a list such as "2-9, 12, age".
typedef struct item {
    const char *text;
    int length;
} item;

static item trimmed(const char *text, size_t length) {
    while (length && *text == ' ')
        text++, length--;
    while (length && text[length - 1] == ' ')
        length--;
    return (item){text, (int)length};
}

// Sets *list to NULL after the last item.
static item next_item(const char **list) {
    const char *text = *list;
    size_t length = strcspn(text, ",");
    *list = text[length] ? text + length + 1 : NULL;
    return trimmed(text, length);
}

// Reads "3", "2-9" or "2-", which runs to `width`.
static bool read_range(item part, uint64_t width, uint64_t *first, uint64_t *last) {
    const char *end = part.text + part.length;
    char *next = NULL;
    if (!part.length || *part.text < '0' || *part.text > '9')
        return false;
    *first = *last = strtoull(part.text, &next, 10);
    if (next == end || *next != '-')
        return next == end;
    if (++next == end) {
        *last = GM_MAX(width, *first);
        return true;
    }
    if (*next < '0' || *next > '9')
        return false;
    *last = strtoull(next, &next, 10);
    return next == end;
}

static gm_status find_name(item name, const gm_names *names, uint32_t *column) {
    if (!names)
        return GM_FAIL(GM_ERROR_INPUT,
                       "no header names the columns, so \"%.*s\" is none of them; give columns by "
                       "number, such as 2-9",
                       name.length, name.text);
    size_t found = names->find(names->context, name.text, (size_t)name.length, column);
    if (found != 1)
        return GM_FAIL(GM_ERROR_INPUT,
                       "%s column is named \"%.*s\"; check the header, or give its number",
                       found ? "more than one" : "no", name.length, name.text);
    return GM_OK;
}

// Finds the item's first and last column, from 0.
static gm_status resolve(item part, uint32_t width, const gm_names *names, uint32_t range[2]) {
    uint64_t first = 0, last = 0;
    if (!part.length)
        return GM_FAIL(GM_ERROR_USAGE, "a column is missing in the list; write it like 2-9,12");
    if (!read_range(part, width, &first, &last)) {
        GM_TRY(find_name(part, names, &range[0]));
        range[1] = range[0];
        return GM_OK;
    }
    if (!first || last < first)
        return GM_FAIL(GM_ERROR_USAGE, "\"%.*s\" selects nothing; columns count upwards from 1",
                       part.length, part.text);
    if (last > width)
        return GM_FAIL(GM_ERROR_INPUT,
                       "there is no column %" PRIu64 "; select among the table's %" PRIu32, last,
                       width);
    range[0] = (uint32_t)first - 1;
    range[1] = (uint32_t)last - 1;
    return GM_OK;
}

static gm_status take_columns(const char *list, uint32_t width, const gm_names *names, bool *taken,
                              gm_selection *selection) {
    while (list) {
        uint32_t range[2];
        GM_TRY(resolve(next_item(&list), width, names, range));
        for (uint32_t column = range[0]; column <= range[1]; column++) {
            if (taken[column])
                return GM_FAIL(GM_ERROR_USAGE, "column %" PRIu32 " is selected twice", column + 1);
            taken[column] = true;
            if (column == selection->label)
                continue;
            selection->is_whole &= column == selection->count;
            selection->columns[selection->count++] = column;
        }
    }
    selection->is_whole &= selection->count == width;
    if (!selection->count)
        return GM_FAIL(GM_ERROR_INPUT, "no column is left for the features beside the labels");
    return GM_OK;
}

gm_status gm_select(const gm_table_options *options, uint64_t width, const gm_names *names,
                    gm_selection *selection) {
    *selection = (gm_selection){.label = GM_NO_COLUMN, .is_whole = true};
    if (width > GM_MAX_TABLE_COLUMNS)
        return GM_FAIL(GM_ERROR_INPUT,
                       "%" PRIu64 " columns are more than the limit of %u; check --transpose",
                       width, GM_MAX_TABLE_COLUMNS);
    if (options->label_column) {
        uint32_t range[2];
        item label = trimmed(options->label_column, strlen(options->label_column));
        GM_TRY(resolve(label, (uint32_t)width, names, range));
        if (range[0] != range[1])
            return GM_FAIL(GM_ERROR_USAGE, "the labels must be one column, not %s",
                           options->label_column);
        selection->label = range[0];
    }
    selection->columns = calloc((size_t)width, sizeof *selection->columns);
    bool *taken = calloc((size_t)width, sizeof *taken);
    gm_status status = selection->columns && taken
                           ? take_columns(options->columns ? options->columns : "1-",
                                          (uint32_t)width, names, taken, selection)
                           : GM_OUT_OF_MEMORY();
    free(taken);
    return status;
}

void gm_selection_release(gm_selection *selection) {
    free(selection->columns);
    selection->columns = NULL;
}
