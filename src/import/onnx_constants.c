// SPDX-License-Identifier: Apache-2.0
// Constants. A stored one is read where it lies, so that weights are copied only into their layer.
#include "import/onnx.h"

#include "base/memory.h"
#include "base/rows.h"

#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "raw_data is read in place");

gm_status gm_onnx_append_axis(gm_onnx_shape *shape, int64_t size) {
    if (shape->rank == GM_ONNX_MAX_RANK)
        return GM_REFUSE("a tensor has more than %d axes; flatten it", GM_ONNX_MAX_RANK);
    int64_t room = GM_ONNX_MAX_ELEMENTS;
    for (int axis = 0; axis < shape->rank; axis++)
        room /= GM_MAX(shape->dims[axis], 1);
    if (size < 0 || size > room)
        return GM_REFUSE("an axis cannot have the size %lld; export the model again",
                         (long long)size);
    shape->dims[shape->rank++] = size;
    return GM_OK;
}

int64_t gm_onnx_product(const gm_onnx_shape *shape, int first, int end) {
    int64_t product = 1;
    for (int axis = first; axis < end; axis++)
        product *= shape->dims[axis];
    return product;
}

double gm_onnx_number(const gm_onnx_value *constant, int64_t index) {
    switch (constant->type) {
#define READ(tag, type)                                                                            \
    case tag:                                                                                      \
        return (double)((const type *)constant->data)[index];
        GM_TYPES(READ)
#undef READ
    }
    return NAN;
}

gm_status gm_onnx_compute(gm_onnx *onnx, gm_onnx_value *value, double **numbers) {
    GM_TRY(GM_ARENA_NEW(&onnx->sketch.scratch, (uint64_t)gm_onnx_count(value), *numbers));
    value->kind = GM_ONNX_CONSTANT;
    value->type = GM_FLOAT64;
    value->data = *numbers;
    return GM_OK;
}

static double decode_half(uint16_t bits, int fraction_bits) {
    int top = (1 << (15 - fraction_bits)) - 1;
    int exponent = (bits >> fraction_bits) & top, fraction = bits & ((1 << fraction_bits) - 1);
    int whole = exponent ? fraction + (1 << fraction_bits) : fraction;
    double magnitude = ldexp(whole, GM_MAX(exponent, 1) - top / 2 - fraction_bits);
    if (exponent == top)
        magnitude = fraction ? NAN : INFINITY;
    return bits >> 15 ? -magnitude : magnitude;
}

static gm_status widen_halves(gm_onnx *onnx, gm_onnx_value *value) {
    gm_onnx_value codes = *value;
    double *numbers = NULL;
    GM_TRY(gm_onnx_compute(onnx, value, &numbers));
    int fraction_bits = value->element == GM_ONNX_FLOAT16 ? 10 : 7;
    for (int64_t index = 0, count = gm_onnx_count(value); index < count; index++)
        numbers[index] =
            decode_half((uint16_t)(int32_t)gm_onnx_number(&codes, index), fraction_bits);
    return GM_OK;
}

static gm_status find_raw_type(int element, gm_type *type) {
    static const struct {
        int element;
        gm_type type;
    } TYPES[] = {
        {GM_ONNX_FLOAT, GM_FLOAT32},   {GM_ONNX_DOUBLE, GM_FLOAT64}, {GM_ONNX_FLOAT16, GM_UINT16},
        {GM_ONNX_BFLOAT16, GM_UINT16}, {GM_ONNX_BOOL, GM_UINT8},     {GM_ONNX_UINT8, GM_UINT8},
        {GM_ONNX_INT8, GM_INT8},       {GM_ONNX_UINT16, GM_UINT16},  {GM_ONNX_INT16, GM_INT16},
        {GM_ONNX_UINT32, GM_UINT32},   {GM_ONNX_INT32, GM_INT32},    {GM_ONNX_UINT64, GM_UINT64},
        {GM_ONNX_INT64, GM_INT64},
    };
    for (size_t index = 0; index < GM_COUNT_OF(TYPES); index++)
        if (TYPES[index].element == element) {
            *type = TYPES[index].type;
            return GM_OK;
        }
    return GM_REFUSE("its element type, number %d, is not supported; export the model in float32",
                     element);
}

// Points the value at the list that holds its element type, and returns that list's length.
static size_t use_list(const Gm__Pb__Tensor *tensor, gm_onnx_value *value) {
    switch (value->element) {
    case GM_ONNX_STRING:
        value->data = tensor->strings;
        return tensor->n_strings;
    case GM_ONNX_FLOAT:
        value->data = tensor->floats;
        return tensor->n_floats;
    case GM_ONNX_DOUBLE:
        value->data = tensor->doubles;
        return tensor->n_doubles;
    case GM_ONNX_INT64:
        value->data = tensor->int64s;
        return tensor->n_int64s;
    case GM_ONNX_UINT32:
    case GM_ONNX_UINT64:
        value->type = GM_UINT64;
        value->data = tensor->uint64s;
        return tensor->n_uint64s;
    default:
        value->type = GM_INT32;
        value->data = tensor->int32s;
        return tensor->n_int32s;
    }
}

gm_status gm_onnx_read_tensor(gm_onnx *onnx, const Gm__Pb__Tensor *tensor, gm_onnx_value *value) {
    bool numeric = tensor->type != GM_ONNX_STRING;
    *value = (gm_onnx_value){.kind = numeric ? GM_ONNX_CONSTANT : GM_ONNX_STRINGS,
                             .element = tensor->type,
                             .batch_axis = -1};
    for (size_t axis = 0; axis < tensor->n_dims; axis++)
        GM_TRY(gm_onnx_append_axis(&value->shape, tensor->dims[axis]));
    if (numeric)
        GM_TRY(find_raw_type(tensor->type, &value->type));

    uint64_t count = (uint64_t)gm_onnx_count(value), bytes = count * gm_type_size(value->type);
    bool whole = true;
    if (numeric && tensor->location) {
        GM_TRY(gm_onnx_read_external(onnx, tensor, bytes, &value->data));
    } else if (numeric && tensor->raw.len) {
        value->data = tensor->raw.data;
        whole = tensor->raw.len == bytes;
    } else {
        whole = use_list(tensor, value) == count;
    }
    if (!whole)
        return GM_REFUSE("its data does not match its shape; export the model again");
    bool halves = tensor->type == GM_ONNX_FLOAT16 || tensor->type == GM_ONNX_BFLOAT16;
    return halves ? widen_halves(onnx, value) : GM_OK;
}
