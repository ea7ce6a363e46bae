// SPDX-License-Identifier: Apache-2.0
// The toolbox's transfer functions, by the names that a saved network or an edited file uses.
#include "import/matlab.h"

#include "base/memory.h"

#include <string.h>

static const struct transfer {
    const char *name;
    gm_function function;
} TRANSFERS[] = {
    {"purelin", {.kind = GM_IDENTITY}},   {"tansig", {.kind = GM_TANH}},
    {"logsig", {.kind = GM_SIGMOID}},     {"poslin", {.kind = GM_RELU}},
    {"satlin", {GM_CLIP, 0, 1}},          {"satlins", {GM_CLIP, -1, 1}},
    {"elliotsig", {.kind = GM_SOFTSIGN}}, {"radbas", {.kind = GM_GAUSSIAN}},
    {"tribas", {GM_LEAKY_RELU, -1, 0}}, // |x|, and then the rest
    {"softmax", {.kind = GM_IDENTITY}},
};

static const struct transfer *find_transfer(const char *name) {
    for (size_t index = 0; index < GM_COUNT_OF(TRANSFERS); index++)
        if (strcmp(TRANSFERS[index].name, name) == 0)
            return &TRANSFERS[index];
    return NULL;
}

bool gm_m_is_transfer(const char *name) {
    return find_transfer(name) != NULL;
}

gm_status gm_m_transfer(gm_sketch *sketch, gm_features *features, const char *name) {
    const struct transfer *transfer = find_transfer(name);
    if (!transfer)
        return GM_FAIL(GM_ERROR_INPUT,
                       "the transfer function '%s' is not supported; use one that docs/matlab.md "
                       "lists",
                       name);
    if (strcmp(name, "softmax") == 0)
        return gm_features_softmax(sketch, features);
    GM_TRY(gm_features_function(sketch, features, transfer->function));
    if (strcmp(name, "tribas") != 0)
        return GM_OK;
    GM_TRY(gm_features_apply(sketch, features, 'r', &(double){1}, 1));
    return gm_features_function(sketch, features, (gm_function){.kind = GM_RELU});
}
