// SPDX-License-Identifier: Apache-2.0
#include "quantise/centroids.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/status.h"

#include <string.h>

enum {
    MIDDLE_OF = 11 // centroids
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

double gm_median_of_few(double *values, size_t count) {
    // Exchanges between neighbours, in a fixed order, leave no branch to mispredict.
    for (size_t round = 0; round < count; round++)
        for (size_t index = round % 2; index + 1 < count; index += 2) {
            double first = values[index], second = values[index + 1];
            values[index] = GM_MIN(first, second);
            values[index + 1] = GM_MAX(first, second);
        }
    return values[count / 2];
}

void gm_centroids_middle(const gm_graph *graph, double *middle) {
    size_t count = gm_graph_outputs(graph), used = GM_MIN(count, MIDDLE_OF);
    const double *chosen[MIDDLE_OF];
    for (size_t index = 0; index < used; index++)
        chosen[index] = gm_centroid(graph, index * count / used);
    for (size_t column = 0; column < graph->inputs; column++) {
        double values[MIDDLE_OF] = {0};
        for (size_t index = 0; index < used; index++)
            values[index] = chosen[index][column];
        middle[column] = gm_median_of_few(values, used);
    }
}
