// SPDX-License-Identifier: Apache-2.0
// Device URIs: SCHEME[:TARGET][?KEY=VALUE&KEY=VALUE].
#pragma once

#include "gatemill.h"

#define GM_URI_BYTES 4096
#define GM_URI_OPTIONS 8

// Its strings point into its own text, so it must not be copied.
typedef struct gm_uri {
    const char *scheme;
    const char *target; // "" where there is none
    size_t option_count;
    struct {
        const char *key, *value;
    } options[GM_URI_OPTIONS];
    char text[GM_URI_BYTES];
} gm_uri;

gm_status gm_uri_parse(const char *text, gm_uri *uri);

// Refuses an option that is not among `known`, a list that ends in NULL.
gm_status gm_uri_allow(const gm_uri *uri, const char *const *known);

// NULL where the option is absent.
const char *gm_uri_option(const gm_uri *uri, const char *key);
// Leaves `value` alone where the option is absent.
gm_status gm_uri_number(const gm_uri *uri, const char *key, unsigned least, unsigned most,
                        unsigned *value);
