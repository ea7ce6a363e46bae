// SPDX-License-Identifier: Apache-2.0
#include "base/uri.h"

#include "base/status.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

gm_status gm_uri_parse(const char *text, gm_uri *uri) {
    if (snprintf(uri->text, sizeof uri->text, "%s", text) >= (int)sizeof uri->text)
        return GM_FAIL(GM_ERROR_USAGE, "the name is longer than %d bytes", GM_URI_BYTES - 1);
    char *query = uri->text;
    char *target = strsep(&query, "?");
    uri->scheme = strsep(&target, ":");
    uri->target = target ? target : "";
    for (uri->option_count = 0; query && *query; uri->option_count++) {
        char *value = strsep(&query, "&");
        const char *key = strsep(&value, "=");
        if (!value || gm_uri_option(uri, key) || uri->option_count == GM_URI_OPTIONS)
            return GM_FAIL(GM_ERROR_USAGE, "give the option '%s' once, as %s=VALUE", key, key);
        uri->options[uri->option_count].key = key;
        uri->options[uri->option_count].value = value;
    }
    return GM_OK;
}

gm_status gm_uri_allow(const gm_uri *uri, const char *const *known) {
    for (size_t index = 0; index < uri->option_count; index++) {
        const char *const *key = known;
        while (*key && strcmp(*key, uri->options[index].key) != 0)
            key++;
        if (!*key)
            return GM_FAIL(GM_ERROR_USAGE, "%s has no option '%s'", uri->scheme,
                           uri->options[index].key);
    }
    return GM_OK;
}

const char *gm_uri_option(const gm_uri *uri, const char *key) {
    for (size_t index = 0; index < uri->option_count; index++)
        if (strcmp(uri->options[index].key, key) == 0)
            return uri->options[index].value;
    return NULL;
}

gm_status gm_uri_number(const gm_uri *uri, const char *key, unsigned least, unsigned most,
                        unsigned *value) {
    const char *text = gm_uri_option(uri, key);
    if (!text)
        return GM_OK;
    char *end = NULL;
    long long number = strtoll(text, &end, 10);
    if (end == text || *end || number < least || number > most)
        return GM_FAIL(GM_ERROR_USAGE, "%s=%s is not a whole number from %u to %u", key, text,
                       least, most);
    *value = (unsigned)number;
    return GM_OK;
}
