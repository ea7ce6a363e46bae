// SPDX-License-Identifier: Apache-2.0
// A model that is not compiled, as bytes: MAGIC, the sections of a .gm file that need no program,
// the model's own input map if the user's scaling has replaced it, and a CRC-32. Pickles in use
// depend on this layout: to store more, take a new MAGIC and keep reading this one.
#include "gatemill/binding.h"

#include "api/model.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/status.h"
#include "quantise/gm_file_codec.h"

#include <string.h>
#include <zlib.h>

#define MAGIC "\x89GMS0001"
#define DAMAGED "the model's snapshot is damaged; load the original model again"

enum {
    MAGIC_BYTES = sizeof MAGIC - 1,
    CHECKSUM_BYTES = 4,
};

static void code_model(gm_codec *codec, gm_model *model) {
    static const char tags[][5] = {"GRPH", "DATA", "CLAS"};
    char magic[] = MAGIC;
    gm_codec_bytes(codec, magic, MAGIC_BYTES);
    gm_file_content content = {
        .graph = &model->graph, .scaling = &model->scaling, .columns = &model->columns};
    for (size_t tag = 0; tag < GM_COUNT_OF(tags); tag++)
        for (size_t index = 0; index < GM_SECTION_COUNT && gm_codec_ok(codec); index++)
            if (memcmp(GM_SECTIONS[index].tag, tags[tag], sizeof GM_SECTIONS->tag) == 0)
                GM_SECTIONS[index].code(codec, &content);
    if (gm_codec_present(codec, model->unscaled_input.offset)) {
        gm_codec_reals(codec, &model->unscaled_input.offset, model->graph.inputs);
        gm_codec_reals(codec, &model->unscaled_input.scale, model->graph.inputs);
    }
}

static gm_status encode(FILE *stream, const void *model) {
    gm_codec codec = {.stream = stream};
    gm_model view = *(const gm_model *)model;
    code_model(&codec, &view);
    uint32_t checksum = codec.checksum;
    GM_CODEC_FIELD(&codec, checksum);
    return codec.status;
}

gm_status gm_model_snapshot(const gm_model *model, void **bytes, size_t *size) {
    if (!model || !bytes || !size)
        return GM_FAIL(GM_ERROR_USAGE, "gm_model_snapshot needs a model and places for the result");
    if (model->program)
        return gm_model_save_memory(model, bytes, size);
    gm_bytes content;
    gm_status status = gm_memory_write(encode, model, &content);
    *bytes = content.data;
    *size = content.size;
    return status;
}

static gm_status decode(const uint8_t *bytes, size_t size, gm_model *model) {
    uint32_t checksum = 0;
    size -= CHECKSUM_BYTES;
    memcpy(&checksum, bytes + size, CHECKSUM_BYTES);
    if (checksum != crc32_z(0, bytes, size))
        return GM_FAIL(GM_ERROR_INPUT, DAMAGED);
    gm_codec codec = {.reading = true, .next = bytes, .left = size};
    code_model(&codec, model);
    gm_codec_require(&codec, !codec.left, DAMAGED);
    return gm_codec_ok(&codec) ? gm_graph_check(&model->graph) : codec.status;
}

gm_status gm_model_restore(const void *bytes, size_t size, gm_model **model) {
    if (!bytes || !model)
        return GM_FAIL(GM_ERROR_USAGE, "gm_model_restore needs bytes and a place for the model");
    *model = NULL;
    if (gm_file_is_compiled(NULL, &(gm_bytes){(uint8_t *)bytes, size}))
        return gm_model_load_memory(bytes, size, NULL, model);
    if (size < MAGIC_BYTES + CHECKSUM_BYTES || memcmp(bytes, MAGIC, MAGIC_BYTES) != 0)
        return GM_FAIL(GM_ERROR_INPUT, DAMAGED);
    gm_model *made = gm_alloc(1, sizeof *made);
    gm_status status = made ? decode(bytes, size, made) : GM_OUT_OF_MEMORY();
    if (status == GM_OK)
        *model = made;
    else
        gm_model_free(made);
    return status;
}
