// SPDX-License-Identifier: Apache-2.0
// The names of a model's classes.
#include "import/import.h"

#include "base/memory.h"
#include "base/status.h"

#include <string.h>

static void free_names(char **names, size_t count) {
    for (size_t index = 0; names && index < count; index++)
        free(names[index]);
    free(names);
}

gm_status gm_name_classes(gm_graph *graph, const char *const *names, size_t count) {
    if (count != gm_graph_classes(graph))
        return GM_FAIL(GM_ERROR_INPUT, "the model has %u classes, but %zu are named; name each one",
                       gm_graph_classes(graph), count);
    char **copies = gm_alloc(count, sizeof *copies);
    if (!copies)
        return GM_OUT_OF_MEMORY();
    for (size_t index = 0; index < count; index++) {
        copies[index] = strdup(names[index]);
        if (!copies[index]) {
            free_names(copies, count);
            return GM_OUT_OF_MEMORY();
        }
    }
    free_names(graph->class_names, count);
    graph->class_names = copies;
    return GM_OK;
}
