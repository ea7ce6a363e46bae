// SPDX-License-Identifier: Apache-2.0
// The table of supported operators, and the checks that every node passes before its handler runs.
#include "import/onnx.h"

#include "base/memory.h"

#include <string.h>

enum {
    CONSTANT = GM_ONNX_CONSTANT,
    ROWS = GM_ONNX_ROWS,
    NUMBERS = CONSTANT | ROWS,
    SQUARES = GM_ONNX_NORM | GM_ONNX_SQUARED_DISTANCES,
    LABELS = CONSTANT | GM_ONNX_STRINGS | GM_ONNX_LABEL,
    ANYTHING = NUMBERS | SQUARES | LABELS | GM_ONNX_DISTANCES,
    MANY = GM_ONNX_MAX_NODES,
};

#define BROADCAST " broadcast:i axis:i"
#define RANKING " axis:i keepdims:i select_last_index:i"
#define REDUCING " axes:I keepdims:i noop_with_empty_axes:i"

#define OP(op, call, least, most, inputs, names)                                                   \
    .name = (op), .handler = gm_onnx_##call, .least_inputs = (least), .most_inputs = (most),       \
    .kinds = (inputs), .attributes = (names)
#define FUNCTION(op, names, ...) OP(op, activation, 1, 1, ROWS, names), .function = {__VA_ARGS__}

static const gm_onnx_operator OPERATORS[] = {
    {OP("Gemm", gemm, 2, 3, NUMBERS, " alpha:f beta:f transA:i transB:i broadcast:i")},
    {OP("MatMul", matmul, 2, 2, NUMBERS, "")},
    {OP("Conv", conv, 2, 3, NUMBERS,
        " auto_pad:s dilations:I group:i kernel_shape:I pads:I strides:I")},

    {OP("Add", add, 2, 2, NUMBERS | SQUARES, BROADCAST)},
    {OP("Sub", sub, 2, 2, NUMBERS, BROADCAST)},
    {OP("Mul", mul, 2, 2, NUMBERS | SQUARES, BROADCAST)},
    {OP("Div", div, 2, 2, NUMBERS, BROADCAST)},
    {OP("Neg", neg, 1, 1, ROWS, "")},
    {OP("Sum", sum, 1, 16, NUMBERS, "")},
    {OP("BatchNormalization", batch_normalization, 5, 5, NUMBERS,
        " epsilon:f momentum:f is_test:i spatial:i training_mode:i")},
    {OP("Scaler", scaler, 1, 1, ROWS, " offset:F scale:F"), .is_ml = true},

    {FUNCTION("Relu", "", .kind = GM_RELU)},
    {FUNCTION("LeakyRelu", " alpha:f", .kind = GM_LEAKY_RELU, .alpha = 0.01F)},
    {FUNCTION("Sigmoid", "", .kind = GM_SIGMOID)},
    {FUNCTION("Tanh", "", .kind = GM_TANH)},
    {FUNCTION("Elu", " alpha:f", .kind = GM_ELU, .alpha = 1)},
    {FUNCTION("Softplus", "", .kind = GM_SOFTPLUS)},
    {FUNCTION("Softsign", "", .kind = GM_SOFTSIGN)},
    {FUNCTION("HardSwish", "", .kind = GM_HARD_SWISH)},
    {FUNCTION("Erf", "", .kind = GM_ERF)},
    {FUNCTION("Mish", "", .kind = GM_MISH)},
    {FUNCTION("Abs", "", .kind = GM_LEAKY_RELU, .alpha = -1)},
    {OP("Erfc", erfc, 1, 1, ROWS, "")},
    {OP("Celu", celu, 1, 1, ROWS, " alpha:f")},
    {OP("Max", extreme, 2, 2, NUMBERS, "")},
    {OP("Min", extreme, 2, 2, NUMBERS, "")},
    {OP("Pow", pow, 2, 2, NUMBERS, "")},
    {OP("Greater", greater, 2, 2, NUMBERS, "")},
    {OP("Where", where, 3, 3, ROWS | GM_ONNX_ABOVE, "")},
    {OP("Selu", selu, 1, 1, ROWS, " alpha:f gamma:f")},
    {OP("Gelu", gelu, 1, 1, ROWS, " approximate:s")},
    {OP("Clip", clip, 1, 3, NUMBERS, " min:f max:f")},
    {OP("HardSigmoid", hard_sigmoid, 1, 1, ROWS, " alpha:f beta:f")},
    {OP("PRelu", prelu, 2, 2, NUMBERS, "")},
    {OP("Softmax", softmax, 1, 1, ROWS, " axis:i")},
    {OP("LogSoftmax", log_softmax, 1, 1, ROWS, " axis:i")},
    {OP("Log", log, 1, 1, ROWS, "")},

    {OP("Identity", identity, 1, 1, ANYTHING, "")},
    {OP("Dropout", dropout, 1, 3, NUMBERS, " ratio:f is_test:i seed:i")},
    {OP("Cast", cast, 1, 1, NUMBERS | GM_ONNX_LABEL | GM_ONNX_ABOVE, " to:i saturate:i")},
    {OP("CastLike", cast, 2, 2, NUMBERS, " saturate:i")},
    {OP("Imputer", imputer, 1, 1, ROWS, " imputed_value_floats:F replaced_value_float:f"),
     .is_ml = true},
    {OP("Reshape", reshape, 2, 2, NUMBERS | LABELS, " allowzero:i")},
    {OP("Flatten", flatten, 1, 1, NUMBERS | LABELS, " axis:i")},
    {OP("Squeeze", squeeze, 1, 2, NUMBERS | LABELS, " axes:I")},
    {OP("Unsqueeze", unsqueeze, 1, 2, NUMBERS | LABELS, " axes:I")},
    {OP("Transpose", transpose, 1, 1, NUMBERS, " perm:I")},

    {OP("Constant", constant, 0, 0, 0,
        " value:t value_float:f value_floats:F value_int:i value_ints:I")},
    {OP("Shape", shape_of, 1, 1, NUMBERS, " start:i end:i")},
    {OP("Gather", gather, 2, 2, ROWS | LABELS, " axis:i")},
    {OP("GatherND", gather_nd, 2, 2, NUMBERS, " batch_dims:i")},
    {OP("Slice", slice, 1, 5, NUMBERS, " starts:I ends:I axes:I")},
    {OP("Concat", concat, 1, MANY, NUMBERS, " axis:i")},
    {OP("ReduceProd", reduce_prod, 1, 2, CONSTANT, REDUCING)},

    {OP("ArgMax", argmax, 1, 1, ROWS, RANKING)},
    {OP("ArrayFeatureExtractor", look_up_label, 2, 2, ROWS | LABELS, ""), .is_ml = true},
    {OP("ZipMap", identity, 1, 1, ROWS, " classlabels_int64s:I classlabels_strings:S"),
     .is_ml = true},

    {OP("ReduceSumSquare", reduce_sum_square, 1, 2, NUMBERS, REDUCING)},
    {OP("ArgMin", argmax, 1, 1, GM_ONNX_SQUARED_DISTANCES | GM_ONNX_DISTANCES, RANKING)},
    {OP("Sqrt", sqrt, 1, 1, CONSTANT | GM_ONNX_SQUARED_DISTANCES, "")},
};

gm_status gm_onnx_check_family(const char *name) {
    if (strstr(name, "Quant") || strstr(name, "QLinear") || strstr(name, "Integer"))
        return GM_REFUSE("quantised operators are not supported; export the float model, which "
                         "Gatemill quantises itself");
    if (!strcmp(name, "LSTM") || !strcmp(name, "GRU") || !strcmp(name, "RNN"))
        return GM_REFUSE("recurrent layers are not supported; train a network of dense layers");
    return GM_OK;
}

gm_status gm_onnx_find_operator(const Gm__Pb__Node *proto, const gm_onnx_operator **op) {
    const char *name = proto->op ? proto->op : "";
    const char *domain = proto->domain && *proto->domain ? proto->domain : "ai.onnx";
    for (*op = OPERATORS; *op < OPERATORS + GM_COUNT_OF(OPERATORS); ++*op)
        if (strcmp((*op)->name, name) == 0 &&
            strcmp(domain, (*op)->is_ml ? "ai.onnx.ml" : "ai.onnx") == 0)
            return GM_OK;
    return GM_REFUSE("this operator of the domain %s is not supported; export the model without "
                     "it, or with those that docs/models.md lists",
                     domain);
}

// An attribute that no handler reads could change the meaning unseen, so each must be listed.
static gm_status check_attribute(const gm_onnx_operator *op, const Gm__Pb__Attribute *attribute) {
    static const char LETTER_OF_TYPE[] = "?fistgFIS";
    const char *name = attribute->name ? attribute->name : "";
    char key[40];
    int length = snprintf(key, sizeof key, " %s:", name);
    const char *entry = length < (int)sizeof key ? strstr(op->attributes, key) : NULL;
    // The oldest files do not state the type.
    if (!entry || (attribute->type && ((size_t)attribute->type >= sizeof LETTER_OF_TYPE ||
                                       LETTER_OF_TYPE[attribute->type] != entry[length])))
        return GM_REFUSE("its attribute '%s' is not understood; export the model with an opset "
                         "from 6 to 21",
                         name);
    return GM_OK;
}

static const char *describe_kind(gm_onnx_kind kind) {
    switch (kind) {
    case GM_ONNX_CONSTANT:
        return "a constant";
    case GM_ONNX_STRINGS:
        return "text";
    case GM_ONNX_ROWS:
        return "values computed from the model's input";
    case GM_ONNX_LABEL:
        return "a label";
    case GM_ONNX_ABOVE:
        return "a comparison";
    default:
        return "distances";
    }
}

gm_status gm_onnx_run_node(const gm_onnx_node *node) {
    const gm_onnx_operator *op = node->op;
    if (node->input_count < op->least_inputs || node->input_count > op->most_inputs)
        return GM_REFUSE("it cannot take %zu inputs; export the model again", node->input_count);
    for (size_t index = 0; index < node->input_count; index++) {
        const gm_onnx_value *input = node->inputs[index];
        if (!input && index < op->least_inputs)
            return GM_REFUSE("its input %zu is missing; export the model again", index + 1);
        if (input && !(input->kind & op->kinds))
            return GM_REFUSE("it is not supported on %s; export the model without this step",
                             describe_kind(input->kind));
    }
    for (size_t index = 0; index < node->proto->n_attributes; index++)
        GM_TRY(check_attribute(op, node->proto->attributes[index]));
    if (gm_onnx_input(node, 0))
        *node->output = *node->inputs[0];
    node->onnx->sketch.name = node->name;
    gm_sketch_begin(&node->onnx->sketch, op->name);
    return op->handler(node);
}
