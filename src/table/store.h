// SPDX-License-Identifier: Apache-2.0
// A run of values that grows, widens and transposes without ever being in memory twice.
#pragma once

#include "gatemill.h"

typedef struct gm_store {
    char *data;      // moves when the store grows
    size_t capacity; // bytes
    size_t count;    // values
    gm_type type;
} gm_store;

void gm_store_release(gm_store *store);

// Makes room for `count` more values. Memory is used only once it is written.
gm_status gm_store_reserve(gm_store *store, size_t count);
// Adds `count` values for the caller to fill in.
gm_status gm_store_extend(gm_store *store, size_t count, void **added);

double gm_store_value(const gm_store *store, size_t index);

// The type must be no smaller than the present one, and hold every value.
gm_status gm_store_widen(gm_store *store, gm_type type);

// Sees the store as lines of `length` values, and makes line lines[c] its column c.
gm_status gm_store_transpose(gm_store *store, size_t length, const uint32_t *lines, size_t columns);

// Stores each value as `type`, which must hold it.
void gm_convert_doubles(const double *values, size_t count, gm_type type, void *converted);

// Row r of the result, which has no gaps, is the values of row r of `rows` at the given places.
void gm_gather(const gm_rows *rows, const uint32_t *places, size_t count, void *gathered);
