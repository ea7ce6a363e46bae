// SPDX-License-Identifier: Apache-2.0
// Operators that take some of a row's features, or join the features of several tensors.
#include "import/onnx.h"

#include "import/features.h"

// Gives a list of `count` places to fill in, once the axis is known to hold all the features.
static gm_status begin_choice(const gm_onnx_node *node, int64_t given_axis, int64_t count,
                              int *axis, uint32_t **places) {
    GM_TRY(gm_onnx_axis(given_axis, node->output->shape.rank, axis));
    GM_TRY(gm_onnx_require_feature_axis(node, node->output, *axis));
    if (count < 1 || count > GM_MAX_WIDTH)
        return GM_REFUSE("it gives %lld features; export the model again", (long long)count);
    return GM_ARENA_NEW(&node->onnx->sketch.scratch, (uint64_t)count, *places);
}

static gm_status arrange(gm_sketch *sketch, uint32_t tensor, const uint32_t *places, int64_t count,
                         gm_features *result) {
    *result = (gm_features){tensor, gm_sketch_width(sketch, tensor), NULL};
    GM_TRY(gm_features_arrange(sketch, result, places, NULL, (uint32_t)count));
    return gm_features_settle(sketch, result);
}

static gm_status end_choice(const gm_onnx_node *node, int axis, const uint32_t *places,
                            int64_t count) {
    gm_features chosen;
    GM_TRY(arrange(&node->onnx->sketch, node->output->tensor, places, count, &chosen));
    node->output->tensor = chosen.tensor;
    node->output->shape.dims[axis] = count;
    return GM_OK;
}

gm_status gm_onnx_gather_features(const gm_onnx_node *node, int64_t given_axis, int most_rank) {
    const gm_onnx_value *indices = node->inputs[1];
    GM_TRY(gm_onnx_require_parameter(indices));
    int64_t count = gm_onnx_count(indices);
    if (indices->shape.rank > most_rank)
        return GM_REFUSE("its indices must be one list; export the model without this step");
    uint32_t *places = NULL;
    int axis = 0;
    GM_TRY(begin_choice(node, given_axis, count, &axis, &places));
    for (int64_t index = 0; index < count; index++) {
        int64_t place = 0;
        GM_TRY(gm_onnx_read_index(indices, index, node->output->shape.dims[axis], &place));
        places[index] = (uint32_t)place;
    }
    GM_TRY(end_choice(node, axis, places, count));
    if (!indices->shape.rank)
        gm_onnx_reduce_axis(node->output, axis, false);
    return GM_OK;
}

// With one number an index, it is a Gather along the first axis.
gm_status gm_onnx_gather_nd(const gm_onnx_node *node) {
    const gm_onnx_shape *shape = &node->inputs[1]->shape;
    if (node->output->kind != GM_ONNX_ROWS || gm_onnx_integer(node, "batch_dims", 0) ||
        shape->rank != 2 || shape->dims[1] != 1)
        return GM_REFUSE("it is supported only to take features by a list; export the model "
                         "without this step");
    return gm_onnx_gather_features(node, 0, 2);
}

gm_status gm_onnx_slice_features(const gm_onnx_node *node, int axis, int64_t first, int64_t end) {
    uint32_t *places = NULL;
    GM_TRY(begin_choice(node, axis, end - first, &axis, &places));
    for (int64_t place = first; place < end; place++)
        places[place - first] = (uint32_t)place;
    return end_choice(node, axis, places, end - first);
}

// Each part is spread over the whole width, and the parts are added up.
gm_status gm_onnx_join_features(const gm_onnx_node *node) {
    gm_sketch *sketch = &node->onnx->sketch;
    gm_onnx_value *output = node->output;
    int64_t count = 0, given_axis = gm_onnx_integer(node, "axis", 1);
    int axis = 0;
    GM_TRY(gm_onnx_axis(given_axis, output->shape.rank, &axis));
    for (size_t index = 0; index < node->input_count; index++) {
        gm_onnx_value part = node->inputs[index] ? *node->inputs[index] : (gm_onnx_value){0};
        count += part.shape.dims[axis];
        part.shape.dims[axis] = output->shape.dims[axis];
        if (part.kind != GM_ONNX_ROWS || !gm_onnx_same_layout(&part, output))
            return GM_REFUSE("computed tensors can be joined only with each other, along their "
                             "features; export the model without this step");
    }
    uint32_t *places = NULL;
    GM_TRY(begin_choice(node, axis, count, &axis, &places));
    gm_features sum = {0}, spread;
    for (int64_t index = 0, first = 0; first < count; index++) {
        const gm_onnx_value *part = node->inputs[index];
        int64_t end = first + part->shape.dims[axis];
        for (int64_t place = 0; place < count; place++)
            places[place] =
                place >= first && place < end ? (uint32_t)(place - first) : GM_NO_FEATURE;
        GM_TRY(arrange(sketch, part->tensor, places, count, index ? &spread : &sum));
        if (index)
            GM_TRY(gm_features_add(sketch, &sum, spread, 1));
        first = end;
    }
    output->tensor = sum.tensor;
    output->shape.dims[axis] = count;
    return GM_OK;
}
