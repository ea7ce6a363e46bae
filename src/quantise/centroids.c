// SPDX-License-Identifier: Apache-2.0
#include "quantise/centroids.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/rows.h"
#include "base/status.h"

#include <string.h>

enum {
    PIECE_COLUMNS = 64
};

static uint64_t hash_point(const double *point, size_t columns) {
    uint64_t hash = 0;
    for (size_t column = 0; column < columns; column++) {
        double value = point[column] + 0.0; // -0 becomes 0
        uint64_t state = 0;
        memcpy(&state, &value, sizeof state);
        state += column;
        hash += gm_random_next(&state);
    }
    return hash;
}

static bool are_equal(const double *a, const double *b, size_t columns) {
    for (size_t column = 0; column < columns; column++)
        if (a[column] != b[column])
            return false;
    return true;
}

gm_status gm_centroids_find_repeats(const gm_graph *graph, bool *repeats) {
    size_t count = gm_graph_outputs(graph), places = 2 * count;
    struct entry {
        const double *centroid;
        uint64_t hash;
    } *table = gm_alloc(places, sizeof *table);
    if (!table)
        return GM_OUT_OF_MEMORY();
    for (size_t index = 0; index < count; index++) {
        struct entry own = {gm_centroid(graph, index), 0};
        own.hash = hash_point(own.centroid, graph->inputs);
        size_t place = (uint32_t)own.hash % places;
        while (table[place].centroid &&
               !(table[place].hash == own.hash &&
                 are_equal(table[place].centroid, own.centroid, graph->inputs)))
            place = (place + 1) % places;
        repeats[index] = table[place].centroid;
        table[place] = own;
    }
    free(table);
    return GM_OK;
}

// Exchanges between neighbours, in a fixed order, leave no branch to mispredict, and sort many
// columns at once.
static inline void sort_columns(double *values, size_t count, size_t columns) {
    for (size_t round = 0; round < count; round++)
        for (size_t index = round % 2; index + 1 < count; index += 2) {
            double *restrict low = values + index * columns, *restrict high = low + columns;
            for (size_t column = 0; column < columns; column++) {
                double first = low[column], second = high[column];
                low[column] = GM_MIN(first, second);
                high[column] = GM_MAX(first, second);
            }
        }
}

double gm_median_of_few(double *values, size_t count) {
    sort_columns(values, count, 1);
    return values[count / 2];
}

void gm_rows_middle(const gm_rows *rows, double *middle) {
    size_t used = GM_MIN(rows->count, GM_MIDDLE_OF), size = gm_type_size(rows->type);
    for (size_t first = 0; first < rows->columns; first += PIECE_COLUMNS) {
        gm_rows piece = *rows;
        piece.data = (const char *)rows->data + first * size;
        piece.columns = GM_MIN(rows->columns - first, PIECE_COLUMNS);
        double block[GM_MIDDLE_OF * PIECE_COLUMNS];
        for (size_t index = 0; index < used; index++)
            gm_row_read(&piece, gm_middle_row(rows, index), block + index * piece.columns);
        sort_columns(block, used, piece.columns);
        memcpy(middle + first, block + used / 2 * piece.columns, piece.columns * sizeof *middle);
    }
}
