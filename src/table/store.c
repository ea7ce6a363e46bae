// SPDX-License-Identifier: Apache-2.0
#include "table/store.h"

#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SMALL_STEP_BYTES = 1 << 16,
    HUGE_PAGE_BYTES = 1 << 21,
    WIDEN_VALUES = 1024,
    TILE = 64,            // values a side, so that both sides of a transposition stay in the cache
    BAND_BYTES = 1 << 21, // moved between two releases of memory
};

void gm_store_release(gm_store *store) {
    if (store->data)
        munmap(store->data, store->capacity);
    *store = (gm_store){.type = store->type};
}

// Growing moves pages, not values, so the old and the new block never coexist.
static gm_status grow(gm_store *store, size_t count, gm_type type) {
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, gm_type_size(type), &bytes) || bytes > PTRDIFF_MAX)
        return GM_FAIL(GM_ERROR_MEMORY, "the table is too large for this processor");
    if (store->data && bytes <= store->capacity)
        return GM_OK;
    bytes = GM_MAX(bytes + 1, store->capacity + store->capacity / 2);
    bytes = gm_round_up(bytes, bytes < HUGE_PAGE_BYTES ? SMALL_STEP_BYTES : HUGE_PAGE_BYTES);
    void *data =
        store->data ? mremap(store->data, store->capacity, bytes, MREMAP_MAYMOVE)
                    : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return GM_FAIL(GM_ERROR_MEMORY,
                       "the table does not fit in memory; take a part with --rows or --columns");
    madvise(data, bytes, MADV_HUGEPAGE);
    store->data = data;
    store->capacity = bytes;
    return GM_OK;
}

gm_status gm_store_reserve(gm_store *store, size_t count) {
    size_t total = 0;
    return grow(store, __builtin_add_overflow(store->count, count, &total) ? SIZE_MAX : total,
                store->type);
}

gm_status gm_store_extend(gm_store *store, size_t count, void **added) {
    GM_TRY(gm_store_reserve(store, count));
    *added = store->data + store->count * gm_type_size(store->type);
    store->count += count;
    return GM_OK;
}

double gm_store_value(const gm_store *store, size_t index) {
    double value = 0;
    gm_rows column = {store->data, store->type, store->count, 1, gm_type_size(store->type)};
    gm_row_read(&column, index, &value);
    return value;
}

void gm_convert_doubles(const double *values, size_t count, gm_type type, void *converted) {
    switch (type) {
#define CONVERT(name, c_type)                                                                      \
    case name:                                                                                     \
        for (size_t index = 0; index < count; index++)                                             \
            ((c_type *)converted)[index] = (c_type)values[index];                                  \
        break;
        GM_TYPES(CONVERT)
#undef CONVERT
    }
}

gm_status gm_store_widen(gm_store *store, gm_type type) {
    if (type == store->type)
        return GM_OK;
    GM_TRY(grow(store, store->count, type));
    // From the end, so that wide values overwrite only narrow ones that are done.
    for (size_t end = store->count; end;) {
        double values[WIDEN_VALUES];
        size_t count = GM_MIN(end, WIDEN_VALUES);
        end -= count;
        gm_rows old = {store->data + end * gm_type_size(store->type), store->type, 1, count, 0};
        gm_row_read(&old, 0, values);
        gm_convert_doubles(values, count, type, store->data + end * gm_type_size(type));
    }
    store->type = type;
    return GM_OK;
}

// Value c of row r comes from `from` + r * row_step + places[c] * place_step bytes.
typedef struct copy {
    const char *from;
    size_t row_step, place_step;
    const uint32_t *places;
    size_t rows, columns;
    char *to;
    size_t to_stride;
} copy;

static inline __attribute__((always_inline)) void copy_sized(copy job, size_t size) {
    for (size_t row = 0; row < job.rows; row++)
        for (size_t column = 0; column < job.columns; column++)
            memcpy(job.to + row * job.to_stride + column * size,
                   job.from + row * job.row_step + job.places[column] * job.place_step, size);
}

static void copy_values(copy job, size_t size) {
    if (size == 1)
        copy_sized(job, 1);
    else if (size == 2)
        copy_sized(job, 2);
    else if (size == 4)
        copy_sized(job, 4);
    else
        copy_sized(job, 8);
}

void gm_gather(const gm_rows *rows, const uint32_t *places, size_t count, void *gathered) {
    size_t size = gm_type_size(rows->type);
    copy_values(
        (copy){rows->data, rows->stride, size, places, rows->count, count, gathered, count * size},
        size);
}

typedef struct transposition {
    const gm_store *from;
    char *to;
    size_t length, columns, size;
    const uint32_t *lines;
} transposition;

// Gives back the whole pages in a line's first `count` values.
static void release_line(const transposition *job, size_t line, size_t count) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t first = gm_round_up(line * job->length * job->size, page);
    size_t end = (line * job->length + count) * job->size / page * page;
    if (first < end)
        madvise(job->from->data + first, end - first, MADV_DONTNEED);
}

static void move_band(const transposition *job, size_t first, size_t end) {
    size_t size = job->size;
    for (size_t row = first; row < end; row += TILE)
        for (size_t column = 0; column < job->columns; column += TILE)
            copy_values((copy){job->from->data + row * size, size, job->length * size,
                               job->lines + column, GM_MIN(TILE, end - row),
                               GM_MIN(TILE, job->columns - column),
                               job->to + (row * job->columns + column) * size, job->columns * size},
                        size);
    for (size_t column = 0; column < job->columns; column++)
        release_line(job, job->lines[column], end);
}

// The old store shrinks as the new one fills, a band of rows at a time.
gm_status gm_store_transpose(gm_store *store, size_t length, const uint32_t *lines,
                             size_t columns) {
    gm_store turned = {.type = store->type};
    void *to = NULL;
    GM_TRY(gm_store_extend(&turned, length * columns, &to));
    transposition job = {store, to, length, columns, gm_type_size(store->type), lines};
    size_t band = GM_MAX(BAND_BYTES / columns, (size_t)sysconf(_SC_PAGESIZE)) / job.size;
    for (size_t row = 0; row < length; row += band)
        move_band(&job, row, GM_MIN(row + band, length));
    gm_store_release(store);
    *store = turned;
    return GM_OK;
}
