// SPDX-License-Identifier: Apache-2.0
// The header of NumPy's .npy: a Python dictionary of 'descr', 'fortran_order' and 'shape'.
#include "table/array.h"

#include "base/memory.h"
#include "base/status.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

enum {
    MAX_HEADER_BYTES = 10000, // NumPy's own limit
    HEADER_ALIGNMENT = 64,
    PREFIX_BYTES = 10, // magic, version and length in version 1
};

// The first entry of a type is the one that is written.
static const struct {
    const char *code;
    gm_type type;
    gm_encoding encoding;
} TYPES[] = {
    {"f4", GM_FLOAT32, GM_ENCODING_PLAIN},        {"f8", GM_FLOAT64, GM_ENCODING_PLAIN},
    {"u1", GM_UINT8, GM_ENCODING_PLAIN},          {"i1", GM_INT8, GM_ENCODING_PLAIN},
    {"u2", GM_UINT16, GM_ENCODING_PLAIN},         {"i2", GM_INT16, GM_ENCODING_PLAIN},
    {"u4", GM_UINT32, GM_ENCODING_PLAIN},         {"i4", GM_INT32, GM_ENCODING_PLAIN},
    {"u8", GM_UINT64, GM_ENCODING_PLAIN},         {"i8", GM_INT64, GM_ENCODING_PLAIN},
    {"b1", GM_UINT8, GM_ENCODING_PLAIN},          {"f2", GM_FLOAT32, GM_ENCODING_HALF},
#if __SIZEOF_LONG_DOUBLE__ == 16
    {"f16", GM_FLOAT64, GM_ENCODING_LONG_DOUBLE},
#endif
};

static gm_status damaged(void) {
    return GM_FAIL(GM_ERROR_INPUT, "its .npy header is damaged; save the array again");
}

static const char *skip_spaces(const char *text) {
    return text + strspn(text, " ");
}

// Where the key's value begins, or an empty string.
static const char *value_of(const char *header, const char *key) {
    const char *found = strstr(header, key);
    const char *colon = found ? strchr(found, ':') : NULL;
    return colon ? skip_spaces(colon + 1) : "";
}

static gm_status read_type(const char *value, gm_array *array) {
    if (*value == '[')
        return GM_FAIL(GM_ERROR_INPUT, "it holds records with named fields; save "
                                       "numpy.lib.recfunctions.structured_to_unstructured(array)");
    if ((*value != '\'' && *value != '"') || !value[1] || !strchr("<>|=", value[1]))
        return damaged();
    array->is_big_endian = value[1] == '>';
    const char *code = value + 2;
    size_t length = strcspn(code, "'\"");
    for (size_t index = 0; index < GM_COUNT_OF(TYPES); index++)
        if (strlen(TYPES[index].code) == length && !memcmp(TYPES[index].code, code, length)) {
            array->type = TYPES[index].type;
            array->encoding = TYPES[index].encoding;
            return GM_OK;
        }
    return GM_FAIL(GM_ERROR_INPUT,
                   "its type '%.*s' is not one of real numbers; save array.astype(float), or "
                   "text as CSV",
                   (int)GM_MIN(length + 1, 20), value + 1);
}

static gm_status read_shape(const char *value, gm_array *array) {
    if (*value != '(')
        return damaged();
    for (value = skip_spaces(value + 1); *value != ')'; array->axes++) {
        if (*value < '0' || *value > '9')
            return damaged();
        if (array->axes == GM_MAX_AXES)
            return GM_FAIL(GM_ERROR_INPUT, "it has more than the limit of %d axes", GM_MAX_AXES);
        char *end = NULL;
        array->shape[array->axes] = strtoull(value, &end, 10);
        value = end + strspn(end, "L, "); // Python 2 wrote 3L
    }
    return GM_OK;
}

gm_status gm_npy_read_header(gm_source *source, gm_array *array) {
    uint8_t start[GM_MAGIC_BYTES];
    GM_TRY(gm_source_require(source, start, sizeof start));
    unsigned version = start[strlen(GM_NPY_MAGIC)];
    if (version < 1 || version > 3)
        return GM_FAIL(GM_ERROR_INPUT, "it is .npy version %u, and only 1 to 3 are known", version);
    uint32_t length = 0;
    GM_TRY(gm_source_require(source, &length, version == 1 ? 2 : 4));
    length = le32toh(length);
    if (length > MAX_HEADER_BYTES)
        return damaged();
    char header[MAX_HEADER_BYTES + 1];
    GM_TRY(gm_source_require(source, header, length));
    header[length] = '\0';

    const char *order = value_of(header, "fortran_order");
    *array = (gm_array){.is_column_major = !strncmp(order, "True", 4)};
    if (!array->is_column_major && strncmp(order, "False", 5) != 0)
        return damaged();
    GM_TRY(read_type(value_of(header, "descr"), array));
    return read_shape(value_of(header, "shape"), array);
}

void gm_npy_write_header(FILE *stream, const gm_array *array) {
    size_t entry = 0;
    while (TYPES[entry].type != array->type)
        entry++;
    char columns[24] = "", dictionary[2 * HEADER_ALIGNMENT];
    if (array->axes == 2)
        snprintf(columns, sizeof columns, " %" PRIu64, array->shape[1]);
    snprintf(dictionary, sizeof dictionary,
             "{'descr': '<%s', 'fortran_order': False, 'shape': (%" PRIu64 ",%s), }",
             TYPES[entry].code, array->shape[0], columns);
    int length = 2 * HEADER_ALIGNMENT - PREFIX_BYTES;
    fprintf(stream, "%s%c%c%c%c%-*s\n", GM_NPY_MAGIC, 1, 0, length, 0, length - 1, dictionary);
}
