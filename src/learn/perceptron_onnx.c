// SPDX-License-Identifier: Apache-2.0
// A perceptron as ONNX:
//
//   input - offset -> Gemm -> scores -> Sigmoid -> values
//   label = classes[the arg-max of the scores, or with one output whether its value is above 0.5]
//
// The scale is folded into the weights. The offset is not: float32 would lose a feature whose
// values lie close together and far from 0.
#include "learn/perceptron.h"

#include "base/memory.h"
#include "base/status.h"
#include "import/onnx.h"

#include <math.h>
#include <string.h>

enum {
    IR_VERSION = 7,
    OPSET = 13,
    ATTRIBUTE_INTEGER = 2,
    MOST_PARTS = 8,
};

typedef struct onnx_numbers {
    float *offset, *weights, *bias;
    int64_t *classes; // NULL where some name is no plain integer
} onnx_numbers;

typedef struct onnx_graph {
    Gm__Pb__Graph graph;
    Gm__Pb__Node nodes[MOST_PARTS], *node_list[MOST_PARTS];
    Gm__Pb__Attribute attributes[MOST_PARTS], *attribute_list[MOST_PARTS];
    char *names[MOST_PARTS][4];
    Gm__Pb__Tensor tensors[MOST_PARTS], *tensor_list[MOST_PARTS];
    int64_t dims[MOST_PARTS][2];
} onnx_graph;

// Its output has the node's name. Inputs that are not there are NULL.
static Gm__Pb__Node *add_node(onnx_graph *made, char *op, char *output, char *first, char *second,
                              char *third) {
    size_t index = made->graph.n_nodes++;
    char **names = made->names[index];
    memcpy(names, (char *[]){output, first, second, third}, sizeof made->names[index]);
    Gm__Pb__Node *node = made->node_list[index] = &made->nodes[index];
    gm__pb__node__init(node);
    node->op = op;
    node->name = output;
    node->outputs = names;
    node->n_outputs = 1;
    node->inputs = names + 1;
    node->n_inputs = third ? 3 : second ? 2 : 1;
    return node;
}

static void set_attribute(onnx_graph *made, Gm__Pb__Node *node, char *name, int64_t value) {
    size_t index = (size_t)(node - made->nodes);
    Gm__Pb__Attribute *attribute = made->attribute_list[index] = &made->attributes[index];
    gm__pb__attribute__init(attribute);
    attribute->name = name;
    attribute->has_integer = attribute->has_type = true;
    attribute->integer = value;
    attribute->type = ATTRIBUTE_INTEGER;
    node->attributes = &made->attribute_list[index];
    node->n_attributes = 1;
}

// A vector where `columns` is 0.
static void add_tensor(onnx_graph *made, char *name, int type, size_t rows, size_t columns,
                       void *data) {
    size_t index = made->graph.n_initializers++, count = rows * GM_MAX(columns, 1);
    Gm__Pb__Tensor *tensor = made->tensor_list[index] = &made->tensors[index];
    gm__pb__tensor__init(tensor);
    tensor->name = name;
    tensor->has_type = true;
    tensor->type = type;
    tensor->dims = made->dims[index];
    tensor->dims[0] = (int64_t)rows;
    tensor->dims[1] = (int64_t)columns;
    tensor->n_dims = columns ? 2 : 1;
    tensor->has_raw = type != GM_ONNX_STRING;
    tensor->raw = (ProtobufCBinaryData){count * (type == GM_ONNX_INT64 ? 8 : 4), data};
    tensor->strings = data;
    tensor->n_strings = tensor->has_raw ? 0 : count;
}

static void add_steps(onnx_graph *made, const gm_perceptron *perceptron,
                      const onnx_numbers *numbers) {
    static float half = 0.5F;
    static int64_t all_rows = -1;
    bool has_offset = false;
    for (size_t column = 0; column < perceptron->inputs; column++)
        has_offset |= numbers->offset[column] != 0;
    add_tensor(made, "weights", GM_ONNX_FLOAT, perceptron->outputs, perceptron->inputs,
               numbers->weights);
    add_tensor(made, "bias", GM_ONNX_FLOAT, perceptron->outputs, 0, numbers->bias);
    if (has_offset) {
        add_tensor(made, "offset", GM_ONNX_FLOAT, perceptron->inputs, 0, numbers->offset);
        add_node(made, "Sub", "centred", "input", "offset", NULL);
    }
    set_attribute(
        made, add_node(made, "Gemm", "scores", has_offset ? "centred" : "input", "weights", "bias"),
        "transB", 1);
    add_node(made, "Sigmoid", "values", "scores", NULL, NULL);
    if (perceptron->outputs == 1) {
        add_tensor(made, "half", GM_ONNX_FLOAT, 1, 0, &half);
        add_node(made, "Greater", "is_second", "values", "half", NULL);
        set_attribute(made, add_node(made, "Cast", "index", "is_second", NULL, NULL), "to",
                      GM_ONNX_INT64);
    } else {
        set_attribute(made, add_node(made, "ArgMax", "index", "scores", NULL, NULL), "axis", 1);
    }
    add_tensor(made, "all_rows", GM_ONNX_INT64, 1, 0, &all_rows);
    add_tensor(made, "classes", numbers->classes ? GM_ONNX_INT64 : GM_ONNX_STRING,
               perceptron->classes, 0,
               numbers->classes ? (void *)numbers->classes : perceptron->class_names);
    add_node(made, "Reshape", "indices", "index", "all_rows", NULL);
    add_node(made, "Gather", "label", "classes", "indices", NULL);
}

typedef struct onnx_port {
    Gm__Pb__Port port;
    Gm__Pb__Type type;
    Gm__Pb__TensorType tensor;
    Gm__Pb__Shape shape;
    Gm__Pb__Dimension dims[2], *dim_list[2];
} onnx_port;

// Any number of rows, of one value where `columns` is 0.
static Gm__Pb__Port *make_port(onnx_port *made, char *name, int element, size_t columns) {
    *made = (onnx_port){GM__PB__PORT__INIT,
                        GM__PB__TYPE__INIT,
                        GM__PB__TENSOR_TYPE__INIT,
                        GM__PB__SHAPE__INIT,
                        {GM__PB__DIMENSION__INIT, GM__PB__DIMENSION__INIT},
                        {made->dims, made->dims + 1}};
    made->port.name = name;
    made->port.type = &made->type;
    made->type.tensor = &made->tensor;
    made->tensor.has_element = true;
    made->tensor.element = element;
    made->tensor.shape = &made->shape;
    made->shape.dims = made->dim_list;
    made->shape.n_dims = columns ? 2 : 1;
    made->dims[1].has_size = true;
    made->dims[1].size = (int64_t)columns;
    return &made->port;
}

static gm_status pack(const gm_perceptron *perceptron, const onnx_numbers *numbers,
                      gm_bytes *bytes) {
    onnx_graph made = {.graph = GM__PB__GRAPH__INIT};
    add_steps(&made, perceptron, numbers);
    onnx_port ports[3];
    made.graph.name = "perceptron";
    made.graph.nodes = made.node_list;
    made.graph.initializers = made.tensor_list;
    made.graph.inputs =
        (Gm__Pb__Port *[]){make_port(ports, "input", GM_ONNX_FLOAT, perceptron->inputs)};
    made.graph.n_inputs = 1;
    made.graph.outputs = (Gm__Pb__Port *[]){
        make_port(ports + 1, "label", numbers->classes ? GM_ONNX_INT64 : GM_ONNX_STRING, 0),
        make_port(ports + 2, "values", GM_ONNX_FLOAT, perceptron->outputs)};
    made.graph.n_outputs = 2;

    Gm__Pb__Opset opset = GM__PB__OPSET__INIT;
    opset.has_version = true;
    opset.version = OPSET;
    Gm__Pb__Model model = GM__PB__MODEL__INIT;
    model.has_ir_version = true;
    model.ir_version = IR_VERSION;
    model.producer = "gatemill";
    model.graph = &made.graph;
    model.opsets = (Gm__Pb__Opset *[]){&opset};
    model.n_opsets = 1;
    bytes->data = malloc(gm__pb__model__get_packed_size(&model));
    if (!bytes->data)
        return GM_OUT_OF_MEMORY();
    bytes->size = gm__pb__model__pack(&model, bytes->data);
    return GM_OK;
}

// Whether the name reads back the same from an integer.
static bool read_integer(const char *name, int64_t *number) {
    char text[24];
    *number = strtoll(name, NULL, 10);
    snprintf(text, sizeof text, "%lld", (long long)*number);
    return strcmp(text, name) == 0;
}

static gm_status round_numbers(const gm_perceptron *perceptron, onnx_numbers *numbers) {
    size_t inputs = perceptron->inputs;
    for (size_t column = 0; column < inputs; column++)
        numbers->offset[column] = (float)perceptron->offset[column];
    for (size_t output = 0; output < perceptron->outputs; output++) {
        const double *weights = perceptron->weights + output * (inputs + 1);
        double bias = weights[inputs];
        for (size_t column = 0; column < inputs; column++) {
            float weight = (float)(weights[column] * perceptron->scale[column]);
            numbers->weights[output * inputs + column] = weight;
            bias += weight * (numbers->offset[column] - perceptron->offset[column]);
        }
        numbers->bias[output] = (float)bias;
        if (!isfinite(numbers->bias[output]))
            return GM_FAIL(
                GM_ERROR_INPUT,
                "the model's numbers leave the range of float32; scale the data nearer to 1");
    }
    for (size_t index = 0; numbers->classes && index < perceptron->classes; index++) {
        numbers->classes[index] = (int64_t)index;
        if (perceptron->class_names &&
            !read_integer(perceptron->class_names[index], &numbers->classes[index]))
            numbers->classes = NULL;
    }
    return GM_OK;
}

gm_status gm_perceptron_to_onnx(const gm_perceptron *perceptron, gm_bytes *bytes) {
    if (!perceptron)
        return GM_FAIL(GM_ERROR_USAGE, "there is no perceptron to write");
    size_t inputs = perceptron->inputs, outputs = perceptron->outputs;
    int64_t *classes = gm_alloc(perceptron->classes, sizeof *classes);
    float *reals = gm_alloc(inputs + outputs * (inputs + 1), sizeof *reals);
    gm_status status = classes && reals ? GM_OK : GM_OUT_OF_MEMORY();
    if (status == GM_OK) {
        onnx_numbers numbers = {reals, reals + inputs, reals + inputs + outputs * inputs, classes};
        status = round_numbers(perceptron, &numbers);
        if (status == GM_OK)
            status = pack(perceptron, &numbers, bytes);
    }
    free(classes);
    free(reals);
    return status;
}
