// SPDX-License-Identifier: Apache-2.0
// Labels and classes in a form that can be sorted and compared.
#pragma once

#include "table/cells.h"

#include <math.h>
#include <string.h>

// A label or a class. One that is a number equals every other spelling of that number.
typedef struct gm_label_key {
    const char *text; // NULL for a number from a binary file
    double number;    // NaN for other text
    int32_t index;
} gm_label_key;

static inline gm_label_key gm_label_key_of(const char *text, int32_t index) {
    gm_label_key made = {text, 0, index};
    const char *mark = NULL;
    if (!gm_cell_number((gm_cell){text, (uint32_t)strlen(text), false}, &made.number, &mark))
        made.number = NAN;
    return made;
}

static inline int gm_compare_label_text(const void *left, const void *right) {
    return strcmp(((const gm_label_key *)left)->text, ((const gm_label_key *)right)->text);
}

static inline int gm_compare_label_numbers(const void *left, const void *right) {
    double a = ((const gm_label_key *)left)->number, b = ((const gm_label_key *)right)->number;
    return isnan(a) || isnan(b) ? !isnan(b) - !isnan(a) : (a > b) - (a < b);
}
