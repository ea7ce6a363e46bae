// SPDX-License-Identifier: Apache-2.0
// Finds the classes that a table's labels name.
#include "base/memory.h"
#include "base/status.h"
#include "table/label_key.h"
#include "table/table.h"

#include <stdio.h>

enum {
    MOST_CLASSES = GM_MAX_PERCEPTRON_CLASSES,
    NUMBER_BYTES = 32,
};

typedef struct found_class {
    gm_label_key key;
    size_t first_row;
    bool repeats;
} found_class;

// In order, each once.
typedef struct class_set {
    found_class found[MOST_CLASSES];
    size_t count;
} class_set;

static int compare(const gm_label_key *left, const gm_label_key *right) {
    if (isnan(left->number) != isnan(right->number))
        return isnan(left->number) ? 1 : -1;
    bool are_words = isnan(left->number) && left->text && right->text;
    return (are_words ? gm_compare_label_text : gm_compare_label_numbers)(left, right);
}

static gm_status add(class_set *set, gm_label_key label, size_t row) {
    if (label.text ? !*label.text : !isfinite(label.number))
        return GM_FAIL(GM_ERROR_INPUT, "row %zu has no label; give it one, or remove it", row + 1);
    size_t low = 0, high = set->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        int order = compare(&label, &set->found[middle].key);
        if (!order) {
            set->found[middle].repeats = true;
            return GM_OK;
        }
        *(order < 0 ? &high : &low) = middle + (order > 0);
    }
    if (set->count == MOST_CLASSES)
        return GM_FAIL(GM_ERROR_INPUT,
                       "it has more than %d different labels; check that they are classes, and the "
                       "right column",
                       MOST_CLASSES);
    memmove(set->found + low + 1, set->found + low, (set->count++ - low) * sizeof *set->found);
    set->found[low] = (found_class){label, row, false};
    return GM_OK;
}

// Among numbers, NaN or n/a stands for a missing label, and a word in one row alone is a slip.
static gm_status check_words(const class_set *set) {
    if (!set->count || isnan(set->found[0].key.number))
        return GM_OK;
    for (const found_class *one = set->found; one < set->found + set->count; one++) {
        const gm_label_key *key = &one->key;
        if (!key->text || isfinite(key->number))
            continue;
        gm_cell cell = {key->text, (uint32_t)strlen(key->text), false};
        if (gm_cell_is_missing(cell) || !one->repeats)
            return GM_FAIL(GM_ERROR_INPUT,
                           "row %zu has the label \"%.40s\", where others are numbers; correct it, "
                           "remove the row, or name the classes with --classes",
                           one->first_row + 1, key->text);
    }
    return GM_OK;
}

// A number is spelt in the fewest digits that give it back, however the file spelt it.
static const char *name_of(const gm_label_key *label, char *text) {
    if (!isfinite(label->number))
        return label->text;
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, NUMBER_BYTES, "%.*g", digits, label->number + 0.0);
        if (gm_label_key_of(text, 0).number == label->number)
            break;
    }
    return text;
}

// One allocation holds the list, its names and their text.
static gm_status deliver(const class_set *set, gm_classes **classes) {
    char number[NUMBER_BYTES];
    size_t bytes = sizeof(gm_classes) + set->count * sizeof(char *);
    for (size_t index = 0; index < set->count; index++)
        bytes += strlen(name_of(&set->found[index].key, number)) + 1;
    *classes = malloc(bytes);
    if (!*classes)
        return GM_OUT_OF_MEMORY();
    const char **names = (const char **)(*classes + 1);
    char *text = (char *)(names + set->count);
    for (size_t index = 0; index < set->count; index++) {
        names[index] = text;
        text = stpcpy(text, name_of(&set->found[index].key, number)) + 1;
    }
    **classes = (gm_classes){set->count, names};
    return GM_OK;
}

static gm_status list(const gm_store *store, bool is_text, size_t skipped, size_t count,
                      gm_classes **classes) {
    class_set *set = gm_alloc(1, sizeof *set);
    if (!set)
        return GM_OUT_OF_MEMORY();
    gm_status status = GM_OK;
    const char *text = store->data;
    for (size_t row = 0; status == GM_OK && row < skipped + count; row++) {
        gm_label_key label = is_text ? gm_label_key_of(text, 0)
                                     : (gm_label_key){NULL, gm_store_value(store, row), 0};
        text += is_text ? strlen(text) + 1 : 0;
        if (row >= skipped)
            status = add(set, label, row - skipped);
    }
    if (status == GM_OK)
        status = check_words(set);
    if (status == GM_OK)
        status = deliver(set, classes);
    free(set);
    return status;
}

gm_status gm_table_classes(const gm_table *table, gm_classes **classes) {
    if (!table || !table->labels.count || !classes)
        return GM_FAIL(GM_ERROR_USAGE, "the table was read without a label column");
    gm_status status = list(&table->labels, table->labels_are_text, 0, table->rows, classes);
    if (status != GM_OK)
        gm_prefix_error("%s", table->name);
    return status;
}

static bool occurs_again(const char *label, size_t later_rows) {
    for (const char *text = label; later_rows; later_rows--) {
        text += strlen(text) + 1;
        if (strcmp(text, label) == 0)
            return true;
    }
    return false;
}

// Spare lines at the top are a title or a header if they are words that no later line repeats.
static size_t header_lines(const gm_table *table, const gm_table_options *options, size_t count) {
    if (!table->is_text || table->rows <= count || options->header == GM_HEADER_NO)
        return 0;
    if (!table->labels_are_text)
        return options->header == GM_HEADER_YES && !table->has_header;
    size_t lines = 0, most = options->rows ? 1 : GM_MIN(table->rows - count, 64);
    for (const char *text = table->labels.data; lines < most; lines++, text += strlen(text) + 1)
        if (!isnan(gm_label_key_of(text, 0).number) || occurs_again(text, table->rows - lines - 1))
            break;
    return GM_MAX(lines, options->header == GM_HEADER_YES);
}

static gm_status list_file(const gm_table *table, const gm_table_options *options, size_t count,
                           gm_classes **classes) {
    if (table->labels_are_text || table->columns <= 1 || table->rows == 1) {
        size_t skipped = header_lines(table, options, count);
        size_t given = table->labels_are_text ? table->rows : table->rows * table->columns;
        return list(table->labels_are_text ? &table->labels : &table->values,
                    table->labels_are_text, skipped, GM_MIN(count, given - skipped), classes);
    }
    bool is_turned = table->columns >= count && (options->transpose || table->rows < count);
    *classes = malloc(sizeof **classes);
    if (!*classes)
        return GM_OUT_OF_MEMORY();
    **classes = (gm_classes){is_turned ? table->rows : table->columns, NULL};
    return GM_OK;
}

gm_status gm_labels_classes(const char *path, const gm_table_options *options, size_t count,
                            gm_classes **classes, int32_t *labels) {
    static const gm_table_options defaults;
    if (!classes)
        return GM_FAIL(GM_ERROR_USAGE, "the classes need a place to go");
    gm_table *table = NULL;
    gm_classes *found = NULL;
    GM_TRY(gm_table_load(path, &(gm_table_request){.is_label_file = true}, &table));
    gm_status status = list_file(table, options ? options : &defaults, count, &found);
    if (status != GM_OK)
        gm_prefix_error("%s", table->name);
    else if (labels)
        status = gm_label_file_match(table, options, found, count, labels);
    gm_table_free(table);
    if (status == GM_OK)
        *classes = found;
    else
        gm_classes_free(found);
    return status;
}

void gm_classes_free(gm_classes *classes) {
    free(classes);
}
