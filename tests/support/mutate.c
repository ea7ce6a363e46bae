// SPDX-License-Identifier: Apache-2.0
#include "support/mutate.h"

#include "base/memory.h"
#include "support/check.h"
#include "support/files.h"

#include <string.h>

long fuzz_rounds(long usual) {
    const char *text = getenv("GATEMILL_FUZZ_ROUNDS");
    return text ? strtol(text, NULL, 10) : usual;
}

gm_bytes mutate(const gm_bytes *original) {
    static const uint8_t EDGES[] = {0, 1, 2, 3, 0x7f, 0x80, 0xff};
    int64_t last = (int64_t)original->size - 1;
    gm_bytes copy = {must_alloc(original->size, 1), original->size};
    memcpy(copy.data, original->data, copy.size);
    for (int64_t changes = random_between(1, 3); changes; changes--) {
        int64_t to = random_between(0, last), from = random_between(0, last);
        int64_t length = random_between(1, GM_MIN(8, last + 1 - GM_MAX(to, from)));
        switch (random_between(0, 3)) {
        case 0:
            copy.data[to] ^= (uint8_t)(1U << random_between(0, 7));
            break;
        case 1:
            copy.data[to] += (uint8_t)random_between(-2, 2);
            break;
        case 2:
            copy.data[to] = EDGES[random_between(0, GM_COUNT_OF(EDGES) - 1)];
            break;
        default:
            memcpy(copy.data + to, original->data + from, (size_t)length);
        }
    }
    return copy;
}

static void run_a_row(const gm_model *model, const gm_model_info *info, const char *uri) {
    gm_device *device = NULL;
    gm_session *session = NULL;
    assert_ok(gm_device_open(uri, &device));
    gm_rows row = {must_alloc(info->inputs, sizeof(float)), GM_FLOAT32, 1, info->inputs, 0};
    int32_t label = 0;
    gm_outputs outputs = {.labels = &label};
    if (!info->is_kmeans)
        outputs = (gm_outputs){.values = must_alloc(info->outputs, sizeof(double))};
    gm_status status = gm_session_create(device, model, NULL, &session);
    if (status == GM_OK)
        status = gm_run(session, &row, &outputs);
    assert_true(status == GM_OK || status == GM_ERROR_INPUT);
    free(outputs.values);
    free((void *)row.data);
    gm_session_free(session);
    gm_device_close(device);
}

bool load_and_use(const gm_bytes *bytes) {
    gm_model *model = NULL;
    gm_status status = gm_model_load(write_scratch(bytes->data, bytes->size), &model);
    if (status != GM_OK) {
        assert_true(status == GM_ERROR_INPUT || status == GM_ERROR_IO);
        assert_contains(gm_last_error(), scratch_path());
        assert_null(model);
        return false;
    }
    gm_model_info info;
    gm_layer_info layer;
    gm_model_describe(model, &info);
    for (size_t index = 0; index < info.layers; index++)
        assert_ok(gm_model_describe_layer(model, index, &layer));
    run_a_row(model, &info, "cpu");
    if (info.is_compiled)
        run_a_row(model, &info, "emu");
    gm_model_free(model);
    return true;
}
