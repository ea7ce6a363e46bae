// SPDX-License-Identifier: Apache-2.0
// copy_table IN OUT [NAME=VALUE...] lets the Python tests hold the reader and the writer against
// NumPy and pandas. It prints its peak memory in KB on standard error.
#include "gatemill.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *setting(char **words, const char *name) {
    size_t length = strlen(name);
    for (; *words; words++)
        if (!strncmp(*words, name, length) && (*words)[length] == '=')
            return *words + length + 1;
    return NULL;
}

// getrusage would count the parent's memory too.
static void print_peak_memory(void) {
    static const char field[] = "VmHWM:";
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    if (!status)
        return;
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, field, strlen(field)))
            fprintf(stderr, "%ld\n", strtol(line + strlen(field), NULL, 10));
    fclose(status);
}

int main(int count, char **words) {
    if (count < 3)
        return 2;
    const char *rows = setting(words, "rows"), *header = setting(words, "header");
    gm_table_options options = {
        .columns = setting(words, "columns"),
        .label_column = setting(words, "label_column"),
        .rows = rows ? strtoul(rows, NULL, 10) : 0,
        .transpose = setting(words, "transpose") != NULL,
        .decimal_comma = setting(words, "decimal_comma") != NULL,
    };
    if (header)
        options.header = strcmp(header, "yes") != 0 ? GM_HEADER_NO : GM_HEADER_YES;
    gm_table *table = NULL;
    gm_status status = gm_table_read(words[1], &options, &table);
    if (status == GM_OK) {
        gm_rows view = gm_table_rows(table);
        status = gm_rows_write(words[2], &view, false);
    }
    gm_table_free(table);
    if (status == GM_OK)
        print_peak_memory();
    else
        fprintf(stderr, "%s\n", gm_last_error());
    return status != GM_OK;
}
