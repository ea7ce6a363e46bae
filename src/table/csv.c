// SPDX-License-Identifier: Apache-2.0
// Reads a window of text at a time, and has the pool parse it in stretches.
#include "table/csv.h"

#include "base/memory.h"
#include "base/pool.h"
#include "base/rows.h"
#include "base/status.h"
#include "table/plain.h"
#include "table/records.h"

#include <inttypes.h>
#include <string.h>

enum {
    STRETCH_BYTES = 1 << 15,
    STRETCHES = 32,
    WINDOW_BYTES = STRETCHES * STRETCH_BYTES,
    MAX_LINE_BYTES = 1 << 28,
    // Each cell that is read takes two bytes or more, and a record may run past the stretch's end.
    STRETCH_CELLS = STRETCH_BYTES / 2 + 2,
};

typedef struct reader {
    gm_source *source;
    char *window;
    size_t capacity, size;
    gm_cursor cursor; // over the window's whole lines that are not yet read

    gm_record_plan plan;
    gm_extent extent;
    uint64_t totals_row;
    gm_table_options options; // its strings are good only for the first part
    gm_place first_mark[GM_MARK_KINDS];

    gm_stretch stretches[STRETCHES];
    const char *starts[STRETCHES];
    size_t first_values[STRETCHES];
    double *values;
    gm_cell *labels;
    gm_store *store;
} reader;

// ---- The window ---------------------------------------------------------------------------------

// Keeps the unread text and adds to it. Where that text fills the window, the window doubles.
static gm_status read_more(reader *file) {
    gm_cursor *cursor = &file->cursor;
    file->size -= (size_t)(cursor->at - file->window);
    memmove(file->window, cursor->at, file->size);
    if (file->size == file->capacity) {
        if (file->capacity >= MAX_LINE_BYTES)
            return GM_FAIL(GM_ERROR_INPUT,
                           "line %" PRIu64 " is longer than the limit of %d MB; check for an open "
                           "quote, or save the table as .npy",
                           cursor->line, MAX_LINE_BYTES >> 20);
        file->capacity *= 2;
        char *grown = realloc(file->window, file->capacity + GM_PLAIN_PADDING);
        if (!grown)
            return GM_OUT_OF_MEMORY();
        file->window = grown;
    }
    size_t got = 0;
    GM_TRY(
        gm_source_read(file->source, file->window + file->size, file->capacity - file->size, &got));
    file->size += got;
    cursor->is_file_end = file->size < file->capacity;
    if (cursor->is_file_end)
        file->window[file->size++] = '\n';
    memset(file->window + file->size, 0, GM_PLAIN_PADDING);
    // A last '\r' may be half of a line end.
    const char *end = file->window + file->size - (file->window[file->size - 1] == '\r');
    while (end > file->window && !gm_is_line_end(end[-1]))
        end--;
    cursor->at = file->window;
    cursor->end = end;
    cursor->needs_more = false;
    return GM_OK;
}

static gm_status detect_layout(reader *file, const gm_table_request *request) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (gm_source_starts_with(file->source, byte_order_mark))
        GM_TRY(gm_source_skip(file->source, strlen(byte_order_mark)));
    file->capacity = WINDOW_BYTES;
    file->window = malloc(file->capacity + GM_PLAIN_PADDING);
    if (!file->window)
        return GM_OUT_OF_MEMORY();
    file->cursor = (gm_cursor){.at = file->window, .line = 1};
    do {
        GM_TRY(read_more(file));
        if (file->cursor.end == file->window && memchr(file->window, '\0', file->size))
            return GM_UNKNOWN_FORMAT();
    } while (!file->cursor.is_file_end && !gm_layout_has_sample(file->cursor) &&
             (file->capacity < MAX_LINE_BYTES || file->cursor.end == file->window));
    GM_TRY(gm_layout_detect(file->cursor, request, &file->plan.layout));
    file->cursor = file->plan.layout.data;
    return GM_OK;
}

// ---- Stretches ----------------------------------------------------------------------------------

static void aim_stretch(reader *file, size_t index, gm_cursor cursor, const char *limit,
                        size_t max_rows) {
    file->starts[index] = cursor.at;
    file->stretches[index] = (gm_stretch){
        .cursor = cursor,
        .limit = limit,
        .max_rows = max_rows,
        .values = file->values + index * (STRETCH_CELLS + file->plan.features),
        .labels = file->labels + index * STRETCH_CELLS,
    };
}

// Guesses that each stretch's first line starts a record, which is wrong only inside quotes.
static size_t cut_stretches(reader *file, size_t max_rows) {
    const char *end = file->cursor.end, *start = file->cursor.at;
    size_t count = 0;
    for (; count < STRETCHES && start < end; count++) {
        gm_cursor cursor = file->cursor;
        const char *limit = start + GM_MIN(STRETCH_BYTES, end - start);
        cursor.at = start;
        cursor.line = 0;
        aim_stretch(file, count, cursor, limit, max_rows);
        cursor.at = limit - 1;
        gm_skip_line(&cursor);
        start = cursor.at;
    }
    return count;
}

static void parse_task(void *context, size_t index, unsigned worker) {
    (void)worker;
    reader *file = context;
    // Neighbours in the array share cache lines.
    gm_stretch stretch = file->stretches[index];
    gm_stretch_parse(&file->plan, &stretch);
    file->stretches[index] = stretch;
}

static void store_task(void *context, size_t index, unsigned worker) {
    (void)worker;
    const reader *file = context;
    const gm_stretch *stretch = &file->stretches[index];
    gm_type type = file->store->type;
    gm_convert_doubles(stretch->values, stretch->rows * file->plan.features, type,
                       file->store->data + file->first_values[index] * gm_type_size(type));
}

// Joins a stretch to those before it. It is parsed again, in this thread and with its true line
// numbers, if it began at the wrong place, failed or passed the last row that is wanted.
static gm_status accept_stretch(reader *file, size_t index, size_t max_rows) {
    gm_stretch *stretch = &file->stretches[index];
    uint64_t first_line = file->cursor.line;
    if (file->starts[index] != file->cursor.at || stretch->status != GM_OK ||
        stretch->rows > max_rows) {
        aim_stretch(file, index, file->cursor, stretch->limit, max_rows);
        gm_stretch_parse(&file->plan, stretch);
        GM_TRY(stretch->status);
        first_line = 0;
    }
    file->cursor = stretch->cursor;
    file->cursor.line += first_line;
    gm_extent_join(&file->extent, &stretch->extent);
    for (size_t kind = 0; kind < GM_MARK_KINDS; kind++)
        if (!file->first_mark[kind].column) {
            file->first_mark[kind] = stretch->first_mark[kind];
            file->first_mark[kind].line += first_line;
        }
    return GM_OK;
}

static gm_status store_labels(const gm_stretch *stretch, gm_store *labels) {
    for (size_t row = 0; row < stretch->rows; row++) {
        GM_TRY(gm_store_reserve(labels, (size_t)stretch->labels[row].length + 1));
        labels->count += gm_cell_copy(stretch->labels[row], labels->data + labels->count) + 1;
    }
    return GM_OK;
}

static gm_status append_window(reader *file, size_t max_rows, gm_table *table) {
    size_t count = cut_stretches(file, max_rows - table->rows), accepted = 0;
    gm_pool_run(count, parse_task, file);
    for (; accepted < count && table->rows < max_rows && !file->cursor.needs_more; accepted++) {
        GM_TRY(accept_stretch(file, accepted, max_rows - table->rows));
        if (file->plan.has_label)
            GM_TRY(store_labels(&file->stretches[accepted], &table->labels));
        if (file->stretches[accepted].totals_row)
            file->totals_row =
                table->first_row + table->rows + file->stretches[accepted].totals_row;
        file->first_values[accepted] = table->rows * file->plan.features;
        table->rows += file->stretches[accepted].rows;
    }
    void *added = NULL;
    file->store = &table->values;
    GM_TRY(gm_store_widen(file->store, gm_extent_type(&file->extent)));
    GM_TRY(gm_store_extend(file->store, table->rows * file->plan.features - file->store->count,
                           &added));
    gm_pool_run(accepted, store_task, file);
    return GM_OK;
}

// Appends rows until the table has `max_rows` or the file ends. It may be called again for more.
static gm_status append_rows(reader *file, size_t max_rows, gm_table *table) {
    const gm_cursor *cursor = &file->cursor;
    while (table->rows < max_rows) {
        if (cursor->at < cursor->end && !cursor->needs_more)
            GM_TRY(append_window(file, max_rows, table));
        else if (cursor->is_file_end)
            break;
        else
            GM_TRY(read_more(file));
    }
    return GM_OK;
}

// ---- The table ----------------------------------------------------------------------------------

static gm_status require_one_decimal_mark(const reader *file) {
    gm_place point = file->first_mark[GM_MARK_POINT], comma = file->first_mark[GM_MARK_COMMA];
    gm_place doubtful = file->first_mark[GM_MARK_COMMA_OR_THOUSANDS];
    gm_place any_comma = comma.column ? comma : doubtful;
    if (point.column && any_comma.column)
        return GM_FAIL(GM_ERROR_INPUT,
                       "line %" PRIu64 ", column %zu has a comma in its number, and line %" PRIu64
                       ", column %zu a point; save the table with one decimal mark and without "
                       "thousands separators",
                       any_comma.line, any_comma.column, point.line, point.column);
    if (doubtful.column && !comma.column && !file->options.decimal_comma &&
        file->cursor.separator != ';')
        return GM_FAIL(GM_ERROR_INPUT,
                       "line %" PRIu64 ", column %zu has a comma that may mark decimals or "
                       "thousands; pass --decimal-comma, or save the table without thousands "
                       "separators",
                       doubtful.line, doubtful.column);
    return GM_OK;
}

static gm_status make_plan(reader *file, const gm_selection *selection) {
    gm_record_plan *plan = &file->plan;
    size_t width = plan->layout.width;
    plan->features = selection->count;
    plan->has_label = selection->label != GM_NO_COLUMN;
    plan->is_whole = selection->is_whole;
    plan->slots = gm_alloc(width, sizeof *plan->slots);
    size_t stretches = GM_MIN(STRETCHES, file->size / STRETCH_BYTES + 1);
    // Not zeroed: most of this is never touched.
    file->values =
        reallocarray(NULL, STRETCH_CELLS + plan->features, stretches * sizeof *file->values);
    file->labels = reallocarray(NULL, STRETCH_CELLS, stretches * sizeof *file->labels);
    if (!plan->slots || !file->values || !file->labels)
        return GM_OUT_OF_MEMORY();
    for (size_t column = 0; column < width; column++)
        plan->slots[column] = column == selection->label ? GM_SLOT_LABEL : GM_SLOT_UNUSED;
    for (size_t index = 0; index < selection->count; index++)
        plan->slots[selection->columns[index]] = (uint32_t)index;
    return GM_OK;
}

// Chooses among the cells of each line.
static gm_status select_cells(const reader *file, const gm_table_request *request,
                              gm_selection *selection) {
    const gm_layout *layout = &file->plan.layout;
    if (request->is_label_file && layout->width == 1) {
        *selection = (gm_selection){.label = 0};
        return GM_OK;
    }
    if (request->options.transpose) {
        size_t samples = request->options.rows ? request->options.rows : SIZE_MAX;
        return gm_select(&(gm_table_options){0}, GM_MIN(samples, layout->width), NULL, selection);
    }
    gm_names names = {gm_layout_find_name, layout};
    gm_table_options options = request->options;
    if (!options.columns && gm_layout_has_index(layout))
        options.columns = "2-";
    return gm_select(&options, layout->width, &names, selection);
}

static gm_status read_part(gm_table *table) {
    reader *file = table->reader;
    const gm_table_options *options = &file->options;
    uint64_t wanted = options->rows && !options->transpose ? options->rows : UINT64_MAX;
    size_t most = options->part_rows && !options->transpose ? options->part_rows : SIZE_MAX;
    most = (size_t)GM_MIN(most, wanted - table->first_row);
    GM_TRY(append_rows(file, most, table));
    uint64_t rows = table->first_row + table->rows;
    bool is_last = table->rows < most || rows == wanted;
    if (!rows)
        return GM_NO_ROWS();
    if (is_last && file->totals_row == rows && !options->rows)
        return GM_FAIL(GM_ERROR_INPUT,
                       "the last row is named Total; leave it out with --rows %" PRIu64
                       ", or keep it with --rows %" PRIu64,
                       rows - 1, rows);
    GM_TRY(require_one_decimal_mark(file));
    if (is_last)
        gm_table_finish(table);
    return GM_OK;
}

static gm_status read_table(reader *file, const gm_table_request *request, gm_selection *selection,
                            gm_table *table) {
    GM_TRY(detect_layout(file, request));
    GM_TRY(select_cells(file, request, selection));
    GM_TRY(make_plan(file, selection));
    table->is_text = true;
    table->has_header = file->plan.layout.data.at != file->plan.layout.top.at;
    table->columns = selection->count;
    table->values.type = table->labels.type = GM_UINT8;
    table->labels_are_text = file->plan.has_label;
    GM_TRY(read_part(table));
    if (!request->options.transpose)
        return GM_OK;
    gm_selection_release(selection);
    GM_TRY(gm_select(&request->options, table->rows, NULL, selection));
    table->rows = table->columns;
    return gm_table_turn(table, selection, NULL);
}

static void free_reader(void *context) {
    reader *file = context;
    free(file->labels);
    free(file->values);
    free(file->plan.slots);
    free(file->window);
    free(file);
}

gm_status gm_csv_read(gm_source *source, const gm_table_request *request, gm_table *table) {
    reader *file = calloc(1, sizeof *file);
    if (!file)
        return GM_OUT_OF_MEMORY();
    file->source = source;
    file->options = request->options;
    table->reader = file;
    table->read_part = read_part;
    table->free_reader = free_reader;
    gm_selection selection = {0};
    gm_status status = read_table(file, request, &selection, table);
    gm_selection_release(&selection);
    return status;
}
