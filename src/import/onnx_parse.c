// SPDX-License-Identifier: Apache-2.0
// From an ONNX file's bytes to its messages, in bounded memory.
#include "import/onnx.h"

#include <stdlib.h>
#include <string.h>

enum {
    SPARE_BYTES = 64 << 20,
    BYTES_PER_FILE_BYTE = 10, // a packed list of small integers grows eightfold
    OLDEST_OPSET = 6,
};

typedef struct decoder_memory {
    uint64_t left;
    bool over_limit, exhausted;
} decoder_memory;

// Two bytes of a file can ask for a whole message, so the total is capped.
static void *decoder_allocate(void *context, size_t size) {
    decoder_memory *memory = context;
    if (size > memory->left) {
        memory->over_limit = true;
        return NULL;
    }
    memory->left -= size;
    void *block = malloc(size ? size : 1);
    memory->exhausted = memory->exhausted || !block;
    return block;
}

static void decoder_free(void *context, void *block) {
    (void)context;
    free(block);
}

static gm_status find_opset(gm_onnx *onnx) {
    for (size_t index = 0; index < onnx->model->n_opsets; index++) {
        const Gm__Pb__Opset *opset = onnx->model->opsets[index];
        if (!opset->domain || !*opset->domain || strcmp(opset->domain, "ai.onnx") == 0)
            onnx->opset = opset->version;
    }
    // The list comes after the graph, so a file that was cut there still decodes.
    if (!onnx->opset)
        return GM_REFUSE("the ONNX model names no opset, and may be cut short; export it again");
    if (onnx->opset < OLDEST_OPSET)
        return GM_REFUSE("opset %lld is too old; export the model with opset %d or later",
                         (long long)onnx->opset, OLDEST_OPSET);
    return GM_OK;
}

gm_status gm_onnx_parse(gm_onnx *onnx, const gm_bytes *content) {
    decoder_memory memory = {.left = SPARE_BYTES + (uint64_t)content->size * BYTES_PER_FILE_BYTE};
    ProtobufCAllocator allocator = {decoder_allocate, decoder_free, &memory};
    onnx->model = gm__pb__model__unpack(&allocator, content->size, content->data);
    if (memory.exhausted)
        return GM_OUT_OF_MEMORY();
    if (memory.over_limit)
        return GM_REFUSE("the ONNX file has far more parts than a model does; export it again");
    if (!onnx->model || !onnx->model->graph)
        return GM_REFUSE("this is not a whole ONNX model: it is cut short or damaged; export or "
                         "download it again");
    if (onnx->model->graph->n_nodes > GM_ONNX_MAX_NODES)
        return GM_REFUSE("its %zu nodes are past the limit of %u; simplify the model",
                         onnx->model->graph->n_nodes, GM_ONNX_MAX_NODES);
    onnx->sketch = gm_sketch_for_file(content->size);
    return find_opset(onnx);
}

void gm_onnx_release(gm_onnx *onnx) {
    gm_sketch_release(&onnx->sketch);
    gm__pb__model__free_unpacked(onnx->model, NULL);
}
