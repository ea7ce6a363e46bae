// SPDX-License-Identifier: Apache-2.0
// A .mat file is a header and a list of elements, each a type, a size and bytes padded to eight. An
// array is an element that holds others: flags, sizes, a name, and then its content.
#include "table/mat.h"

#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum {
    HEADER_BYTES = 128,
    ALIGNMENT = 8,
    MAX_DEPTH = 32,
    MAX_FIELD_NAME_BYTES = 1 << 20,
    MAX_VISITED_ELEMENTS = 1024, // a longer cell or struct holds data, and is passed over
    STEP_VALUES = 512,

    ELEMENT_ARRAY = 14,
    ELEMENT_COMPRESSED = 15,

    CLASS_CELL = 1,
    CLASS_STRUCT = 2,
    CLASS_OBJECT = 3,
    CLASS_TEXT = 4,
    CLASS_DOUBLE = 6,
    CLASS_UINT64 = 15,
    CLASS_OPAQUE = 17,
    FLAG_COMPLEX = 0x800,
};

// The last three are UTF-8, -16 and -32.
static const struct {
    uint32_t element;
    gm_type type;
} TYPES[] = {{1, GM_INT8},   {2, GM_UINT8},   {3, GM_INT16},   {4, GM_UINT16}, {5, GM_INT32},
             {6, GM_UINT32}, {7, GM_FLOAT32}, {9, GM_FLOAT64}, {12, GM_INT64}, {13, GM_UINT64},
             {16, GM_UINT8}, {17, GM_UINT16}, {18, GM_UINT32}};

bool gm_is_mat(const gm_source *source) {
    return gm_source_starts_with(source, "MATLAB 5") || gm_source_starts_with(source, "MATLAB 7");
}

const char *gm_mat_split_path(const char *path, char file[PATH_MAX], const char **variable) {
    const char *colon = strrchr(path, ':');
    if (!colon || colon - path >= PATH_MAX || access(path, F_OK) == 0)
        return path;
    snprintf(file, PATH_MAX, "%.*s", (int)(colon - path), path);
    if (!strcasestr(file, ".mat"))
        return path;
    *variable = colon + 1;
    return file;
}

// ---- Elements -----------------------------------------------------------------------------------

static gm_status damaged(void) {
    return GM_FAIL(GM_ERROR_INPUT, "the .mat file is damaged; copy or save it again");
}

static gm_status read_words(const gm_mat_array *array, uint32_t *words, size_t count) {
    GM_TRY(gm_source_require(array->source, words, count * sizeof *words));
    if (array->layout.is_big_endian)
        gm_swap_bytes(words, count, sizeof *words);
    return GM_OK;
}

static gm_status skip_to(gm_source *source, uint64_t position) {
    return position < source->position ? damaged()
                                       : gm_source_skip(source, position - source->position);
}

// Leaves the source at the next element's bytes. One of four bytes or fewer has a shorter tag.
static gm_status read_tag(const gm_mat_array *array, uint32_t *element, uint32_t *size) {
    gm_source *source = array->source;
    GM_TRY(gm_source_skip(source, -source->position % ALIGNMENT));
    GM_TRY(read_words(array, element, 1));
    *size = *element >> 16;
    *element &= UINT16_MAX;
    if (!*size)
        GM_TRY(read_words(array, size, 1));
    return source->position + *size > array->end ? damaged() : GM_OK;
}

static gm_status read_word_list(const gm_mat_array *array, uint32_t *words, size_t most,
                                size_t *count) {
    uint32_t element = 0, size = 0;
    GM_TRY(read_tag(array, &element, &size));
    *count = size / sizeof *words;
    return !*count || *count > most ? damaged() : read_words(array, words, *count);
}

static gm_status read_name(const gm_mat_array *array, char name[GM_MAT_NAME_BYTES]) {
    uint32_t element = 0, size = 0;
    GM_TRY(read_tag(array, &element, &size));
    size_t kept = GM_MIN(size, GM_MAT_NAME_BYTES - 1);
    name[kept] = '\0';
    GM_TRY(gm_source_require(array->source, name, kept));
    return gm_source_skip(array->source, size - kept);
}

static gm_mat_kind kind_of(uint32_t flags) {
    uint32_t class = flags & UINT8_MAX;
    switch (class) {
    case CLASS_CELL:
        return GM_MAT_CELL;
    case CLASS_STRUCT:
        return GM_MAT_STRUCT;
    case CLASS_OBJECT:
        return GM_MAT_OBJECT;
    case CLASS_TEXT:
        return GM_MAT_TEXT;
    case CLASS_OPAQUE:
        return GM_MAT_OPAQUE;
    default:
        return class >= CLASS_DOUBLE && class <= CLASS_UINT64 && !(flags & FLAG_COMPLEX)
                   ? GM_MAT_NUMBERS
                   : GM_MAT_OTHER;
    }
}

static gm_status read_sizes(gm_mat_array *array) {
    uint32_t sizes[GM_MAX_AXES];
    GM_TRY(read_word_list(array, sizes, GM_MAX_AXES, &array->layout.axes));
    array->count = 1;
    for (size_t axis = 0; axis < array->layout.axes; axis++) {
        array->layout.shape[axis] = sizes[axis];
        if (__builtin_mul_overflow(array->count, sizes[axis], &array->count))
            return damaged();
    }
    return GM_OK;
}

// Reads the flags, sizes and names that follow an array's tag. A variable's own name is its path.
static gm_status read_header(gm_mat_array *array) {
    char ignored[GM_MAT_NAME_BYTES];
    uint32_t flags[2];
    size_t count = 0;
    if (array->source->position == array->end) // an empty element of a cell
        return GM_OK;
    GM_TRY(read_word_list(array, flags, 2, &count));
    array->kind = kind_of(flags[0]);
    if (array->kind != GM_MAT_OPAQUE)
        GM_TRY(read_sizes(array));
    GM_TRY(read_name(array, array->depth ? ignored : array->path));
    if (array->kind == GM_MAT_OPAQUE) // the system of classes, which is MCOS
        GM_TRY(read_name(array, ignored));
    if (array->kind == GM_MAT_OPAQUE || array->kind == GM_MAT_OBJECT)
        GM_TRY(read_name(array, array->class_name));
    return GM_OK;
}

static gm_status open_child(const gm_mat_array *parent, gm_mat_array *child) {
    uint32_t element = 0, size = 0;
    if (parent->depth == MAX_DEPTH)
        return GM_FAIL(GM_ERROR_INPUT,
                       "its structs and cells are nested past the limit of %d; save the variable "
                       "by itself",
                       MAX_DEPTH);
    GM_TRY(read_tag(parent, &element, &size));
    *child = (gm_mat_array){.source = parent->source,
                            .end = parent->source->position + size,
                            .depth = parent->depth + 1,
                            .layout.is_big_endian = parent->layout.is_big_endian};
    return element == ELEMENT_ARRAY ? read_header(child) : damaged();
}

// Numbers may be stored in a narrower type than their class.
gm_status gm_mat_start_numbers(gm_mat_array *array) {
    uint32_t element = 0, size = 0;
    GM_TRY(read_tag(array, &element, &size));
    array->layout.is_column_major = true;
    for (size_t index = 0; index < GM_COUNT_OF(TYPES); index++) {
        array->layout.type = TYPES[index].type;
        if (TYPES[index].element != element)
            continue;
        uint64_t stored = size / gm_type_size(array->layout.type);
        if (array->kind == GM_MAT_TEXT) // a character may take several
            array->count = stored;
        return stored == array->count ? GM_OK : damaged();
    }
    return damaged();
}

static gm_status read_field_names(const gm_mat_array *array, gm_arena *arena, gm_mat_value *value) {
    uint32_t length = 0, element = 0, size = 0;
    size_t count = 0;
    GM_TRY(read_word_list(array, &length, 1, &count));
    GM_TRY(read_tag(array, &element, &size));
    if (size > MAX_FIELD_NAME_BYTES)
        return damaged();
    value->field_bytes = length;
    value->fields = length ? size / length : 0;
    GM_TRY(GM_ARENA_NEW(arena, size + 1, value->field_names));
    return gm_source_require(array->source, value->field_names, size);
}

// ---- Values -------------------------------------------------------------------------------------

static gm_status read_numbers(gm_mat_array *array, gm_arena *arena, gm_mat_value *value) {
    GM_TRY(gm_mat_start_numbers(array));
    GM_TRY(GM_ARENA_NEW(arena, array->count, value->numbers));
    value->count = (size_t)array->count;
    size_t size = gm_type_size(array->layout.type);
    for (size_t done = 0; done < value->count; done += STEP_VALUES) {
        uint64_t stored[STEP_VALUES];
        gm_rows step = {stored, array->layout.type, 1, GM_MIN(value->count - done, STEP_VALUES), 0};
        GM_TRY(gm_source_require(array->source, stored, step.columns * size));
        if (array->layout.is_big_endian)
            gm_swap_bytes(stored, step.columns, size);
        gm_row_read(&step, 0, value->numbers + done);
    }
    if (array->kind != GM_MAT_TEXT)
        return GM_OK;
    GM_TRY(GM_ARENA_NEW(arena, value->count + 1, value->text));
    for (size_t index = 0; index < value->count; index++) {
        double code = value->numbers[index];
        value->text[index] = (char)(code >= ' ' && code <= '~' ? code : '?');
    }
    return GM_OK;
}

// NOLINTBEGIN(misc-no-recursion): open_child bounds the depth

gm_status gm_mat_read_value(gm_mat_array *array, gm_arena *arena, gm_mat_value *value) {
    *value = (gm_mat_value){.kind = array->kind, .rows = (size_t)array->layout.shape[0]};
    if (array->kind == GM_MAT_OTHER || array->kind == GM_MAT_OPAQUE || !array->count)
        return GM_OK;
    if (array->kind == GM_MAT_NUMBERS || array->kind == GM_MAT_TEXT)
        return read_numbers(array, arena, value);
    if (array->kind != GM_MAT_CELL)
        GM_TRY(read_field_names(array, arena, value));
    if (array->count > UINT32_MAX)
        return damaged();
    uint64_t items = array->count * (array->kind == GM_MAT_CELL ? 1 : value->fields);
    if (items > (array->end - array->source->position) / ALIGNMENT)
        return damaged();
    GM_TRY(GM_ARENA_NEW(arena, items, value->items));
    value->count = (size_t)array->count;
    for (size_t index = 0; index < items; index++) {
        gm_mat_array child;
        GM_TRY(open_child(array, &child));
        GM_TRY(gm_mat_read_value(&child, arena, &value->items[index]));
        GM_TRY(skip_to(array->source, child.end));
    }
    return GM_OK;
}

const gm_mat_value *gm_mat_field(const gm_mat_value *value, const char *name) {
    for (size_t index = 0; value && value->count && index < value->fields; index++)
        if (strlen(name) <= value->field_bytes &&
            strncmp(value->field_names + index * value->field_bytes, name, value->field_bytes) == 0)
            return &value->items[index];
    return NULL;
}

const gm_mat_value *gm_mat_item(const gm_mat_value *cell, size_t index) {
    return cell && cell->kind == GM_MAT_CELL && index < cell->count ? &cell->items[index] : NULL;
}

// ---- The walk -----------------------------------------------------------------------------------

static gm_status walk_array(gm_mat_array *array, gm_mat_visitor *visit, void *context);

static void name_child(const gm_mat_array *parent, const gm_mat_value *names, uint64_t index,
                       gm_mat_array *child) {
    char place[32] = "";
    bool is_cell = parent->kind == GM_MAT_CELL;
    if (is_cell || parent->count > 1)
        snprintf(place, sizeof place, is_cell ? "{%" PRIu64 "}" : "(%" PRIu64 ")",
                 (is_cell ? index : index / names->fields) + 1);
    int field_bytes = is_cell ? 0 : (int)GM_MIN(names->field_bytes, 63);
    const char *field =
        is_cell ? "" : names->field_names + index % names->fields * names->field_bytes;
    snprintf(child->path, sizeof child->path, "%.150s%s%s%.*s", parent->path, place,
             is_cell ? "" : ".", field_bytes, field);
}

static gm_status walk_children(gm_mat_array *array, gm_arena *arena, gm_mat_visitor *visit,
                               void *context) {
    gm_mat_value names = {.fields = 1};
    if (array->kind == GM_MAT_STRUCT)
        GM_TRY(read_field_names(array, arena, &names));
    for (uint64_t index = 0; index < array->count * names.fields; index++) {
        gm_mat_array child;
        GM_TRY(open_child(array, &child));
        name_child(array, &names, index, &child);
        GM_TRY(walk_array(&child, visit, context));
        GM_TRY(skip_to(array->source, child.end));
    }
    return GM_OK;
}

static gm_status walk_array(gm_mat_array *array, gm_mat_visitor *visit, void *context) {
    if (array->kind != GM_MAT_CELL && array->kind != GM_MAT_STRUCT)
        return visit(array, context);
    if (!array->count || array->count > MAX_VISITED_ELEMENTS || array->depth == MAX_DEPTH)
        return GM_OK;
    gm_arena arena = {.left = UINT64_MAX};
    gm_status status = walk_children(array, &arena, visit, context);
    gm_arena_release(&arena);
    return status;
}

// NOLINTEND(misc-no-recursion)

// A compressed variable begins with the tag that a plain one has already given.
static gm_status walk_variable(gm_mat_array *array, gm_mat_visitor *visit, void *context) {
    gm_source *part = array->source;
    if (part->inflater) {
        uint32_t tag[2];
        GM_TRY(read_words(array, tag, 2));
        array->end = part->position + tag[1];
        if (tag[0] != ELEMENT_ARRAY)
            return damaged();
    }
    GM_TRY(read_header(array));
    // What has no name is the content of opaque objects.
    return *array->path ? walk_array(array, visit, context) : GM_OK;
}

gm_status gm_mat_walk(gm_source *source, gm_mat_visitor *visit, void *context) {
    if (gm_source_starts_with(source, "MATLAB 7"))
        return GM_FAIL(GM_ERROR_INPUT, "it is a .mat file of version 7.3, which is HDF5; in "
                                       "MATLAB, load it and save it again with the flag -v7");
    char header[HEADER_BYTES];
    GM_TRY(gm_source_require(source, header, sizeof header));
    bool is_big_endian = header[HEADER_BYTES - 2] == 'M';
    for (;;) {
        uint32_t tag[2];
        size_t got = 0;
        GM_TRY(gm_source_read(source, tag, 1, &got));
        if (!got)
            return GM_OK;
        GM_TRY(gm_source_require(source, (char *)tag + 1, sizeof tag - 1));
        if (is_big_endian)
            gm_swap_bytes(tag, 2, sizeof *tag);
        if (tag[0] != ELEMENT_ARRAY && tag[0] != ELEMENT_COMPRESSED)
            return damaged();
        gm_source part;
        gm_mat_array array = {
            .source = &part, .end = tag[1], .layout.is_big_endian = is_big_endian};
        gm_status status = gm_source_open_part(source, tag[1], tag[0] == ELEMENT_COMPRESSED, &part);
        if (status == GM_OK)
            status = walk_variable(&array, visit, context);
        gm_source_close(&part);
        GM_TRY(status);
        GM_TRY(skip_to(source, part.outer_end));
    }
}
