// SPDX-License-Identifier: Apache-2.0
// Matches the labels in a table to a model's classes.
#include "base/memory.h"
#include "base/status.h"
#include "table/label_key.h"
#include "table/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    NO_CLASS = -1,
    LISTED_CLASSES = 4,
    LIST_BYTES = 256,
};

typedef struct matcher {
    const gm_classes *classes;
    gm_label_key *by_text, *by_number; // NULL where the classes have no names
    uint64_t first_row;                // of the table's part
} matcher;

static gm_status create_matcher(const gm_classes *classes, const int32_t *labels, matcher *made) {
    *made = (matcher){.classes = classes};
    if (!classes || !classes->count || classes->count > INT32_MAX || !labels)
        return GM_FAIL(GM_ERROR_USAGE, "labels need classes, and a place to go");
    if (!classes->names)
        return GM_OK;
    made->by_text = gm_alloc(classes->count, 2 * sizeof(gm_label_key));
    if (!made->by_text)
        return GM_OUT_OF_MEMORY();
    made->by_number = made->by_text + classes->count;
    for (size_t index = 0; index < classes->count; index++)
        made->by_text[index] = made->by_number[index] =
            gm_label_key_of(classes->names[index], (int32_t)index);
    qsort(made->by_text, classes->count, sizeof(gm_label_key), gm_compare_label_text);
    qsort(made->by_number, classes->count, sizeof(gm_label_key), gm_compare_label_numbers);
    return GM_OK;
}

static int32_t find_class(const matcher *known, gm_label_key label) {
    size_t count = known->classes->count;
    double number = label.number;
    if (!known->by_text)
        return number >= 0 && number < (double)count && number == floor(number) ? (int32_t)number
                                                                                : NO_CLASS;
    const gm_label_key *found = NULL;
    if (label.text)
        found = bsearch(&label, known->by_text, count, sizeof label, gm_compare_label_text);
    if (!found && !isnan(number))
        found = bsearch(&label, known->by_number, count, sizeof label, gm_compare_label_numbers);
    return found ? found->index : NO_CLASS;
}

static gm_status refuse_label(const gm_classes *classes, gm_label_key label, uint64_t row) {
    char number[32], list[LIST_BYTES];
    snprintf(number, sizeof number, "%.15g", label.number);
    snprintf(list, sizeof list, "0 to %zu", classes->count - 1);
    size_t listed = classes->names ? GM_MIN(classes->count, LISTED_CLASSES) : 0;
    for (size_t index = 0, length = 0; index < listed; index++)
        length += (size_t)snprintf(list + length, sizeof list - length, "%s%.40s%s",
                                   index ? ", " : "", classes->names[index],
                                   index + 1 == listed && listed < classes->count ? ", ..." : "");
    return GM_FAIL(GM_ERROR_INPUT,
                   "row %" PRIu64
                   " has the label \"%.40s\", which is none of the model's classes (%s); "
                   "correct it, or name the classes with --classes",
                   row + 1, label.text ? label.text : number, list);
}

// Matches `count` labels of a store, after the first `skipped`.
static gm_status match_plain(const matcher *known, const gm_store *store, bool is_text,
                             size_t skipped, size_t count, int32_t *labels) {
    const char *text = store->data;
    for (size_t row = 0; row < skipped + count; row++) {
        gm_label_key label = is_text ? gm_label_key_of(text, 0)
                                     : (gm_label_key){NULL, gm_store_value(store, row), 0};
        if (is_text)
            text += strlen(text) + 1;
        if (row < skipped)
            continue;
        labels[row - skipped] = find_class(known, label);
        if (labels[row - skipped] == NO_CLASS)
            return refuse_label(known->classes, label, known->first_row + row - skipped);
    }
    return GM_OK;
}

static gm_status match_one_hot(const gm_table *table, bool is_turned, size_t skipped, size_t count,
                               int32_t *labels) {
    size_t classes = is_turned ? table->rows : table->columns;
    for (size_t row = 0; row < count; row++) {
        size_t ones = 0, zeros = 0;
        for (size_t index = 0; index < classes; index++) {
            size_t at =
                is_turned ? index * table->columns + row : (skipped + row) * classes + index;
            double value = gm_store_value(&table->values, at);
            zeros += value == 0;
            ones += value == 1;
            if (value == 1)
                labels[row] = (int32_t)index;
        }
        if (ones != 1 || zeros != classes - 1)
            return GM_FAIL(GM_ERROR_INPUT,
                           "the label of row %zu is not one-hot; give one 1 and otherwise 0, or "
                           "one column of classes",
                           row + 1);
    }
    return GM_OK;
}

// A first line is a header only where it cannot be a label, or the user says so, and never where
// that would leave a label too few. Titles above it must leave exactly enough.
static size_t header_rows(const matcher *known, const gm_table *table,
                          const gm_table_options *options, size_t count) {
    if (!table->is_text || table->rows <= count || options->header == GM_HEADER_NO)
        return 0;
    if (!table->labels_are_text)
        return options->header == GM_HEADER_YES && !table->has_header;
    size_t spare = table->rows - count, lines = 0;
    for (const char *text = table->labels.data; lines < spare; lines++, text += strlen(text) + 1) {
        gm_label_key line = gm_label_key_of(text, 0);
        if (!isnan(line.number) || find_class(known, line) != NO_CLASS)
            break;
    }
    return lines == spare ? lines : (size_t)(lines || options->header == GM_HEADER_YES);
}

static gm_status match_file(const matcher *known, const gm_table *table,
                            const gm_table_options *options, size_t count, int32_t *labels) {
    size_t classes = known->classes->count, columns = table->columns;
    bool fits_rows = columns <= 1 || (columns == classes && (table->rows > 1 || count == 1));
    bool fits_columns = columns > 1 && (table->rows == 1 || table->rows == classes);
    if (!fits_rows && !fits_columns)
        return GM_FAIL(GM_ERROR_INPUT,
                       "it has %zu columns; labels are one column, or one-hot with one for each of "
                       "the model's %zu classes",
                       columns, classes);
    bool is_turned = fits_columns && (!fits_rows || (options->transpose && table->rows > 1));
    size_t skipped = is_turned ? 0 : header_rows(known, table, options, count);
    size_t given = is_turned ? columns : table->rows - skipped;
    if (given < count || (given > count && options->rows != count))
        return GM_FAIL(GM_ERROR_INPUT, "it has %zu labels for %zu rows; give one for each row%s",
                       given, count,
                       table->is_text && given == count + 1 && !skipped
                           ? ", or pass --header yes if the first line is a header"
                           : "");
    if (table->labels_are_text)
        return match_plain(known, &table->labels, true, skipped, count, labels);
    if ((is_turned ? table->rows : columns) == 1)
        return match_plain(known, &table->values, false, skipped, count, labels);
    return match_one_hot(table, is_turned, skipped, count, labels);
}

gm_status gm_label_file_match(const gm_table *table, const gm_table_options *options,
                              const gm_classes *classes, size_t count, int32_t *labels) {
    const gm_table_options defaults = {0};
    matcher known;
    GM_TRY(create_matcher(classes, labels, &known));
    gm_status status = match_file(&known, table, options ? options : &defaults, count, labels);
    if (status != GM_OK)
        gm_prefix_error("%s", table->name);
    free(known.by_text);
    return status;
}

gm_status gm_labels_read(const char *path, const gm_table_options *options,
                         const gm_classes *classes, size_t count, int32_t *labels) {
    gm_table *table = NULL;
    GM_TRY(gm_table_load(path, &(gm_table_request){.is_label_file = true}, &table));
    gm_status status = gm_label_file_match(table, options, classes, count, labels);
    gm_table_free(table);
    return status;
}

gm_status gm_table_labels(const gm_table *table, const gm_classes *classes, int32_t *labels) {
    if (!table || !table->labels.count)
        return GM_FAIL(GM_ERROR_USAGE, "the table was read without a label column");
    matcher known;
    GM_TRY(create_matcher(classes, labels, &known));
    known.first_row = table->first_row;
    gm_status status =
        match_plain(&known, &table->labels, table->labels_are_text, 0, table->rows, labels);
    if (status != GM_OK)
        gm_prefix_error("%s", table->name);
    free(known.by_text);
    return status;
}
