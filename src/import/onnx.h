// SPDX-License-Identifier: Apache-2.0
// Inside the ONNX importer, which walks the nodes once. What depends only on constants and shapes
// is computed on the spot; what depends on the input becomes steps of a sketch.
//
// To add an operator, write a gm_onnx_handler in its family's file and list it in onnx_operators.c.
#pragma once

#include "base/file.h"
#include "base/status.h"
#include "import/sketch.h"

#include "onnx.pb-c.h"

#define GM_ONNX_MAX_RANK 8
#define GM_ONNX_MAX_NODES 65536U
#define GM_ONNX_MAX_ELEMENTS ((int64_t)1 << 52) // exact as a double

// Stands for a dynamic batch size in shapes. It is a prime above any width, so it is never confused
// with a product of other sizes, and it is exact in float32, through which some exporters pass it.
#define GM_ONNX_ANY_BATCH 1048583

#define GM_REFUSE(...) GM_FAIL(GM_ERROR_INPUT, __VA_ARGS__)

// ONNX's numbers for the types of elements.
enum {
    GM_ONNX_FLOAT = 1,
    GM_ONNX_UINT8,
    GM_ONNX_INT8,
    GM_ONNX_UINT16,
    GM_ONNX_INT16,
    GM_ONNX_INT32,
    GM_ONNX_INT64,
    GM_ONNX_STRING,
    GM_ONNX_BOOL,
    GM_ONNX_FLOAT16,
    GM_ONNX_DOUBLE,
    GM_ONNX_UINT32,
    GM_ONNX_UINT64,
    GM_ONNX_BFLOAT16 = 16,
};

static inline bool gm_onnx_is_real(int64_t element) {
    return element == GM_ONNX_FLOAT || element == GM_ONNX_DOUBLE || element == GM_ONNX_FLOAT16 ||
           element == GM_ONNX_BFLOAT16;
}

typedef struct gm_onnx_shape {
    int rank;
    int64_t dims[GM_ONNX_MAX_RANK];
} gm_onnx_shape;

// Bits, so that an operator can list the kinds that it takes.
typedef enum gm_onnx_kind {
    GM_ONNX_CONSTANT = 1,
    GM_ONNX_STRINGS = 2, // a constant too
    GM_ONNX_ROWS = 4,    // a tensor of the sketch; its features are in the order of the shape
    GM_ONNX_LABEL = 8,   // the index of that tensor's largest feature, or of the nearest centroid
    GM_ONNX_NORM = 16,   // the squared norm of `points`
    GM_ONNX_SQUARED_DISTANCES = 32, // that norm plus `tensor`
    GM_ONNX_DISTANCES = 64,         // the root of those
    GM_ONNX_ABOVE = 128,            // whether each of the tensor's features is above `bound`
} gm_onnx_kind;

// It owns nothing.
typedef struct gm_onnx_value {
    gm_onnx_kind kind; // 0 until it is made
    int element;
    gm_onnx_shape shape;

    // Constants.
    const void *data;
    gm_type type;
    bool counts_rows; // it may depend on the batch size, so it is good only for shapes

    // All that depends on the input.
    uint32_t tensor;
    int batch_axis; // -1 where the model takes one row at a time
    bool of_distances;
    double bound;
    uint32_t points;                     // the tensor whose distances are measured
    const struct gm_onnx_value *classes; // NULL, or the constant in which a label was looked up
} gm_onnx_value;

typedef struct gm_onnx {
    const char *path; // NULL for a model in memory
    Gm__Pb__Model *model;
    int64_t opset;
    uint64_t external_bytes;
    gm_sketch sketch;
} gm_onnx;

typedef struct gm_onnx_node {
    gm_onnx *onnx;
    const Gm__Pb__Node *proto;
    const char *name;
    const struct gm_onnx_operator *op;
    size_t input_count;
    const gm_onnx_value **inputs; // an optional one may be NULL
    gm_onnx_value *output;        // starts as a copy of the first input
} gm_onnx_node;

// The caller puts the operator and the node's name before a message.
typedef gm_status gm_onnx_handler(const gm_onnx_node *node);

typedef struct gm_onnx_operator {
    const char *name;
    gm_onnx_handler *handler;
    uint32_t least_inputs, most_inputs;
    unsigned kinds;         // that its inputs may have
    const char *attributes; // each as " name:T"; T is f, i, s, t, or F or I for a list
    gm_function function;   // for gm_onnx_activation, with the attributes' defaults
    bool is_ml;             // its domain is ai.onnx.ml
} gm_onnx_operator;

// ---- onnx_parse.c

// Decodes the file into onnx->model, and finds its opset.
gm_status gm_onnx_parse(gm_onnx *onnx, const gm_bytes *content);
void gm_onnx_release(gm_onnx *onnx);

// ---- onnx_constants.c

gm_status gm_onnx_read_tensor(gm_onnx *onnx, const Gm__Pb__Tensor *tensor, gm_onnx_value *value);
// Gives the value's shape new zeroed numbers, for the caller to fill in.
gm_status gm_onnx_compute(gm_onnx *onnx, gm_onnx_value *value, double **numbers);
double gm_onnx_number(const gm_onnx_value *constant, int64_t index);
// Appends an axis, within the limits on rank and size.
gm_status gm_onnx_append_axis(gm_onnx_shape *shape, int64_t size);
// The product of the sizes from axis `first` up to, but not with, `end`.
int64_t gm_onnx_product(const gm_onnx_shape *shape, int first, int end);

static inline int64_t gm_onnx_count(const gm_onnx_value *value) {
    return gm_onnx_product(&value->shape, 0, value->shape.rank);
}

static inline gm_onnx_value gm_onnx_scalar(const double *number) {
    return (gm_onnx_value){.kind = GM_ONNX_CONSTANT,
                           .element = GM_ONNX_DOUBLE,
                           .data = number,
                           .type = GM_FLOAT64,
                           .batch_axis = -1};
}

// ---- onnx_external.c

// Reads the tensor's `size` bytes from beside the model. They live as long as the import.
gm_status gm_onnx_read_external(gm_onnx *onnx, const Gm__Pb__Tensor *tensor, uint64_t size,
                                const void **data);

// ---- onnx_operators.c

// Refuses quantised and recurrent operators, and otherwise leaves the last error as it is.
gm_status gm_onnx_check_family(const char *name);
// Refuses a node whose operator is not in the table.
gm_status gm_onnx_find_operator(const Gm__Pb__Node *proto, const gm_onnx_operator **op);
// Checks the node against its operator's row, and runs the handler.
gm_status gm_onnx_run_node(const gm_onnx_node *node);

// ---- onnx_node.c: what handlers share

static inline const gm_onnx_value *gm_onnx_input(const gm_onnx_node *node, size_t index) {
    return index < node->input_count ? node->inputs[index] : NULL;
}

const Gm__Pb__Attribute *gm_onnx_attribute(const gm_onnx_node *node, const char *name);
int64_t gm_onnx_integer(const gm_onnx_node *node, const char *name, int64_t absent);
double gm_onnx_real(const gm_onnx_node *node, const char *name, double absent);
// An attribute's list of numbers as a constant.
gm_onnx_value gm_onnx_attribute_list(const Gm__Pb__Attribute *attribute);
// Up to GM_ONNX_MAX_RANK integers, from the attribute of older opsets or else from that input.
// `list->rank` counts them, and is 0 where neither is there.
gm_status gm_onnx_integers(const gm_onnx_node *node, const char *name, size_t input,
                           gm_onnx_shape *list);
// Counts a negative axis from the end.
gm_status gm_onnx_axis(int64_t given, int rank, int *axis);

// Leaves one value along the axis, and with `keep` false takes the axis away.
void gm_onnx_reduce_axis(gm_onnx_value *value, int axis, bool keep);
// Whether they are of one kind and shape, with the batch on the same axis.
bool gm_onnx_same_layout(const gm_onnx_value *left, const gm_onnx_value *right);

// A constant that does not depend on the batch size.
gm_status gm_onnx_require_parameter(const gm_onnx_value *value);
// Rows of floating-point numbers.
gm_status gm_onnx_require_rows(const gm_onnx_value *value);
// That one axis must hold all the features of a row.
gm_status gm_onnx_require_feature_axis(const gm_onnx_node *node, const gm_onnx_value *rows,
                                       int axis);
// Appends a step that copies the output's tensor, and has the output stand for that step.
gm_status gm_onnx_append_step(const gm_onnx_node *node, gm_step **step);

// ---- onnx_arithmetic.c

// Makes the output `output OP constant`, feature by feature, where OP is + - * or /. The constant's
// first axis meets `axis`; where that is negative, the last axes meet.
gm_status gm_onnx_apply_constant(const gm_onnx_node *node, char op, const gm_onnx_value *constant,
                                 int axis);
// Adds factor * addend, a constant or rows, to the output.
gm_status gm_onnx_accumulate(const gm_onnx_node *node, const gm_onnx_value *addend, double factor);
gm_onnx_handler gm_onnx_add, gm_onnx_sub, gm_onnx_mul, gm_onnx_div, gm_onnx_neg, gm_onnx_sum,
    gm_onnx_batch_normalization, gm_onnx_scaler;

// ---- onnx_dense.c

gm_onnx_handler gm_onnx_gemm, gm_onnx_matmul, gm_onnx_conv;

// ---- onnx_functions.c

gm_status gm_onnx_apply_function(const gm_onnx_node *node, gm_function function);
gm_status gm_onnx_apply_number(const gm_onnx_node *node, char op, double number);
// From the attribute of older opsets, or else from that input. It stays where neither is there.
gm_status gm_onnx_read_number(const gm_onnx_node *node, const char *name, size_t input,
                              double *number);
gm_onnx_handler gm_onnx_activation, gm_onnx_celu, gm_onnx_erfc, gm_onnx_extreme, gm_onnx_pow,
    gm_onnx_selu, gm_onnx_gelu, gm_onnx_clip, gm_onnx_hard_sigmoid, gm_onnx_prelu, gm_onnx_softmax,
    gm_onnx_log_softmax, gm_onnx_log;

// ---- onnx_spelt.c

// The first two are Mul and Div of two tensors of rows.
gm_onnx_handler gm_onnx_gate, gm_onnx_quotient, gm_onnx_greater, gm_onnx_where;

// ---- onnx_columns.c

gm_status gm_onnx_gather_features(const gm_onnx_node *node, int64_t given_axis, int most_rank);
gm_status gm_onnx_slice_features(const gm_onnx_node *node, int axis, int64_t first, int64_t end);
gm_onnx_handler gm_onnx_gather_nd, gm_onnx_join_features;

// ---- onnx_shapes.c

gm_onnx_handler gm_onnx_imputer, gm_onnx_identity, gm_onnx_dropout, gm_onnx_cast, gm_onnx_reshape,
    gm_onnx_flatten, gm_onnx_squeeze, gm_onnx_unsqueeze, gm_onnx_transpose;

// ---- onnx_lists.c

// Counts a negative index from the end of a list of this length.
gm_status gm_onnx_read_index(const gm_onnx_value *indices, int64_t index, int64_t length,
                             int64_t *place);
gm_onnx_handler gm_onnx_constant, gm_onnx_shape_of, gm_onnx_gather, gm_onnx_slice, gm_onnx_concat,
    gm_onnx_reduce_prod;

// ---- onnx_labels.c

// Concat of rows, which for 1 - p and p of one sigmoid is a softmax.
gm_status gm_onnx_two_classes(const gm_onnx_node *node);
// Makes a label of p > 0.5, where p is one sigmoid.
gm_status gm_onnx_threshold_label(const gm_onnx_node *node);
gm_status gm_onnx_cast_label(const gm_onnx_node *node, int64_t element);
gm_status gm_onnx_name_classes(const gm_onnx_value *classes, gm_graph *graph);
gm_onnx_handler gm_onnx_argmax, gm_onnx_look_up_label;

// ---- onnx_kmeans.c

// Add or Mul, where a side holds a squared norm.
gm_status gm_onnx_distance_arithmetic(const gm_onnx_node *node, char op);
gm_status gm_onnx_fold_kmeans(gm_sketch *sketch, const gm_onnx_value *distances, gm_graph *graph);
gm_onnx_handler gm_onnx_reduce_sum_square, gm_onnx_sqrt;
