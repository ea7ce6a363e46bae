// SPDX-License-Identifier: Apache-2.0
// Walks an ONNX graph from its outputs, so that only the nodes they need are read.
#include "import/onnx.h"

#include "base/memory.h"
#include "import/import.h"

#include <string.h>

// Whatever bears a name: an initializer, a node's output, or else an input of the graph.
typedef struct symbol {
    const char *name;
    const Gm__Pb__Tensor *initializer;
    const Gm__Pb__Node *node;
    const Gm__Pb__Port *port;
    bool is_first_output;

    bool waiting; // on the walk's stack
    struct symbol *wanted_by;
    size_t inputs_seen;
    gm_onnx_value value;
} symbol;

typedef struct walk {
    gm_onnx onnx;
    symbol *symbols; // sorted by name
    size_t symbol_count;
    const char *input_name;
    const gm_onnx_value *label, *values;
} walk;

enum {
    MAX_SYMBOLS = 4 * GM_ONNX_MAX_NODES
};

static int compare_names(const void *left, const void *right) {
    return strcmp(((const symbol *)left)->name, ((const symbol *)right)->name);
}

static symbol *find_symbol(const walk *w, const char *name) {
    symbol key = {.name = name ? name : ""};
    return bsearch(&key, w->symbols, w->symbol_count, sizeof key, compare_names);
}

static void define(walk *w, symbol entry) {
    if (entry.name && *entry.name)
        w->symbols[w->symbol_count++] = entry;
}

// Older files list their weights among the inputs too; the initializer is what counts.
static gm_status merge_repeated_names(walk *w) {
    size_t kept = 0;
    for (size_t index = 0; index < w->symbol_count; index++) {
        symbol *entry = &w->symbols[index], *last = kept ? &w->symbols[kept - 1] : NULL;
        if (!last || compare_names(last, entry) != 0)
            w->symbols[kept++] = *entry;
        else if (last->port && entry->initializer)
            *last = *entry;
        else if (!(last->initializer && entry->port))
            return GM_REFUSE("two tensors are named '%s'; export the model again", entry->name);
    }
    w->symbol_count = kept;
    return GM_OK;
}

static gm_status list_symbols(walk *w) {
    const Gm__Pb__Graph *graph = w->onnx.model->graph;
    size_t count = graph->n_initializers + graph->n_inputs;
    for (size_t index = 0; index < graph->n_nodes; index++)
        count += graph->nodes[index]->n_outputs;
    if (count > MAX_SYMBOLS)
        return GM_REFUSE("its %zu tensors are past the limit of %d; simplify the model", count,
                         MAX_SYMBOLS);
    w->symbols = gm_alloc(count, sizeof(symbol));
    if (!w->symbols)
        return GM_OUT_OF_MEMORY();
    for (size_t index = 0; index < graph->n_initializers; index++)
        define(w, (symbol){.name = graph->initializers[index]->name,
                           .initializer = graph->initializers[index]});
    for (size_t index = 0; index < graph->n_inputs; index++)
        define(w, (symbol){.name = graph->inputs[index]->name, .port = graph->inputs[index]});
    for (size_t index = 0; index < graph->n_nodes; index++) {
        const Gm__Pb__Node *node = graph->nodes[index];
        for (size_t output = 0; output < node->n_outputs; output++)
            define(w, (symbol){
                          .name = node->outputs[output], .node = node, .is_first_output = !output});
    }
    qsort(w->symbols, w->symbol_count, sizeof(symbol), compare_names);
    return merge_repeated_names(w);
}

// The batch is the one dynamic axis, or else the first of several axes.
static gm_status read_input_shape(const Gm__Pb__Shape *shape, gm_onnx_value *value) {
    for (size_t axis = 0; axis < shape->n_dims; axis++) {
        int64_t size = shape->dims[axis]->size;
        if (size <= 0 && value->batch_axis >= 0)
            return GM_REFUSE("more than one of its axes is dynamic; export the model with a fixed "
                             "size for all but the batch");
        if (size <= 0)
            value->batch_axis = (int)axis;
        GM_TRY(gm_onnx_append_axis(&value->shape, size > 0 ? size : GM_ONNX_ANY_BATCH));
    }
    if (value->batch_axis < 0 && value->shape.rank > 1 && value->shape.dims[0] > 1)
        value->batch_axis = 0;
    return GM_OK;
}

static gm_status make_input(walk *w, symbol *input) {
    if (w->input_name)
        return GM_REFUSE("the model also reads the input '%s', and only one is supported; export "
                         "it with its inputs joined into one row",
                         w->input_name);
    w->input_name = input->name;
    const Gm__Pb__TensorType *type = input->port->type ? input->port->type->tensor : NULL;
    if (!type || !type->shape || type->element == GM_ONNX_STRING)
        return GM_REFUSE("it is not a tensor of numbers with a stated shape; export it as one");
    gm_onnx_value *value = &input->value;
    *value = (gm_onnx_value){.kind = GM_ONNX_ROWS, .element = type->element, .batch_axis = -1};
    GM_TRY(read_input_shape(type->shape, value));
    int64_t batch = value->batch_axis >= 0 ? value->shape.dims[value->batch_axis] : 1;
    if (batch > GM_ONNX_MAX_ELEMENTS / GM_MAX_WIDTH) // so that no layer's count can overflow
        return GM_REFUSE("a batch of %lld rows is past the limit; export it as dynamic",
                         (long long)batch);
    return gm_sketch_start(&w->onnx.sketch, (uint64_t)(gm_onnx_count(value) / batch));
}

static const char *node_name(const Gm__Pb__Node *node) {
    return node->name && *node->name ? node->name : node->outputs[0];
}

static gm_status make_node_output(walk *w, symbol *output) {
    const Gm__Pb__Node *proto = output->node;
    gm_onnx_node node = {.onnx = &w->onnx,
                         .proto = proto,
                         .name = node_name(proto),
                         .input_count = proto->n_inputs,
                         .output = &output->value};
    GM_TRY(gm_onnx_find_operator(proto, &node.op));
    if (!output->is_first_output)
        return GM_REFUSE("only its first output is supported, but '%s' is used; export the model "
                         "in evaluation mode",
                         output->name);
    node.inputs = gm_alloc(proto->n_inputs, sizeof(const gm_onnx_value *));
    if (!node.inputs)
        return GM_OUT_OF_MEMORY();
    for (size_t index = 0; index < proto->n_inputs; index++) {
        const symbol *input = find_symbol(w, proto->inputs[index]);
        node.inputs[index] = input ? &input->value : NULL;
    }
    gm_status status = gm_onnx_run_node(&node);
    free(node.inputs);
    return status;
}

// Finds the next input that the symbol's node still lacks, or NULL.
static gm_status next_needed(const walk *w, symbol *current, symbol **needed) {
    *needed = NULL;
    while (current->node && current->inputs_seen < current->node->n_inputs) {
        const char *name = current->node->inputs[current->inputs_seen++];
        symbol *input = find_symbol(w, name);
        if (*name && !input)
            return GM_REFUSE("nothing makes its input '%s'; export the model again", name);
        if (input && input->waiting)
            return GM_REFUSE("its input '%s' depends on the node itself; export the model again",
                             name);
        if (input && !input->value.kind) {
            *needed = input;
            break;
        }
    }
    return GM_OK;
}

// Steps down to what `*current` lacks, or makes it and steps back up.
static gm_status advance(walk *w, symbol **current) {
    symbol *entry = *current, *needed = NULL;
    entry->waiting = true;
    GM_TRY(next_needed(w, entry, &needed));
    if (needed) {
        needed->wanted_by = entry;
        *current = needed;
        return GM_OK;
    }
    if (entry->node)
        GM_TRY(make_node_output(w, entry));
    else if (entry->initializer)
        GM_TRY(gm_onnx_read_tensor(&w->onnx, entry->initializer, &entry->value));
    else
        GM_TRY(make_input(w, entry));
    entry->waiting = false;
    *current = entry->wanted_by;
    return GM_OK;
}

// A loop and not recursion, because a chain of nodes can be deeper than the stack.
static gm_status make_value(walk *w, symbol *wanted) {
    for (symbol *current = wanted; current && !wanted->value.kind;) {
        gm_status status = advance(w, &current);
        if (status == GM_OK)
            continue;
        const Gm__Pb__Node *node = current->node;
        if (node)
            gm_prefix_error("%s node '%s'", node->op ? node->op : "", node_name(node));
        else
            gm_prefix_error("%s '%s'", current->port ? "input" : "tensor", current->name);
        return status;
    }
    return GM_OK;
}

static gm_status make_output(walk *w, const char *name) {
    symbol *output = find_symbol(w, name);
    if (!output)
        return GM_REFUSE("nothing makes the output '%s'; export the model again", name);
    GM_TRY(make_value(w, output));
    const gm_onnx_value *value = &output->value;
    if (!(value->kind & (GM_ONNX_ROWS | GM_ONNX_DISTANCES | GM_ONNX_LABEL)))
        return GM_REFUSE("the output '%s' is not a network's values, distances to centroids or a "
                         "label; export the model without it",
                         name);
    const gm_onnx_value **slot = value->kind == GM_ONNX_LABEL ? &w->label : &w->values;
    if (*slot)
        return GM_REFUSE("'%s' is a second output, and only one and its label are supported; keep "
                         "one with onnx.utils.extract_model",
                         name);
    *slot = value;
    return GM_OK;
}

// A label may be taken before a softmax or a sigmoid, which keep the order.
static bool label_fits_values(const walk *w) {
    if (w->label->of_distances != w->values->of_distances)
        return false;
    const gm_step *step = &w->onnx.sketch.steps[w->values->tensor];
    bool keeps_order = step->head != GM_HEAD_NONE ||
                       (step->layer.function.kind == GM_SIGMOID && gm_step_is_uniform(step, 1, 0));
    return w->label->tensor == w->values->tensor ||
           (keeps_order && step->layer.terms[0].source == w->label->tensor);
}

// Where a model has a layer of another family, that is the cause, and not the first helper node
// that prepares for it.
static void blame_family(const Gm__Pb__Graph *proto) {
    for (size_t index = 0; index < proto->n_nodes; index++) {
        const Gm__Pb__Node *node = proto->nodes[index];
        if (node->op && node->n_outputs && gm_onnx_check_family(node->op) != GM_OK) {
            gm_prefix_error("%s node '%s'", node->op, node_name(node));
            return;
        }
    }
}

static gm_status build_graph(walk *w, gm_graph *graph) {
    GM_TRY(list_symbols(w));
    const Gm__Pb__Graph *proto = w->onnx.model->graph;
    for (size_t index = 0; index < proto->n_outputs; index++) {
        const char *name = proto->outputs[index]->name;
        gm_status status = make_output(w, name ? name : "");
        if (status == GM_ERROR_INPUT)
            blame_family(proto);
        GM_TRY(status);
    }
    const gm_onnx_value *result = w->values ? w->values : w->label;
    if (!result)
        return GM_REFUSE("the model has no output; export it again");
    if (w->label && w->values && !label_fits_values(w))
        return GM_REFUSE("its label is not taken from its other output; keep one of them with "
                         "onnx.utils.extract_model");

    if (result->of_distances)
        GM_TRY(gm_onnx_fold_kmeans(&w->onnx.sketch, result, graph));
    else
        GM_TRY(gm_sketch_fold(&w->onnx.sketch, result->tensor, graph));
    graph->value_type = result->element == GM_ONNX_DOUBLE ? GM_FLOAT64 : GM_FLOAT32;
    graph->ends_in_label = graph->is_kmeans || w->label;
    return w->label && w->label->classes ? gm_onnx_name_classes(w->label->classes, graph) : GM_OK;
}

gm_status gm_import_onnx(const char *path, gm_bytes *content, gm_graph *graph) {
    walk w = {.onnx.path = path};
    gm_status status = gm_onnx_parse(&w.onnx, content);
    free(content->data);
    *content = (gm_bytes){0};
    if (status == GM_OK)
        status = build_graph(&w, graph);
    free(w.symbols);
    gm_onnx_release(&w.onnx);
    return status;
}
