// SPDX-License-Identifier: Apache-2.0
// The host's copy is the library's own memory, which XRT adopts. So it can exist before the array
// has a bank, and stay where it is when the array moves.
#include "api/array.h"

#include "base/memory.h"
#include "base/rows.h"
#include "base/status.h"
#include "base/text.h"

#include <sys/mman.h>

gm_status gm_device_card(const gm_device *device, gm_card **card) {
    if (!device)
        return GM_FAIL(GM_ERROR_USAGE, "the device is NULL");
    *card = device->card;
    if (!*card)
        return GM_FAIL(GM_ERROR_USAGE,
                       "%s %s, and has no buffer kernel; open xrt:FILE.xclbin or "
                       "sim:BOARD?kernel=PATH with one",
                       device->name, device->raw_link ? "holds a stream kernel" : "runs models");
    return GM_OK;
}

size_t gm_bank_list(const gm_device *device, gm_bank_info *banks, size_t capacity) {
    size_t count = device && device->card ? device->card->bank_count : 0;
    for (size_t index = 0; index < GM_MIN(count, capacity); index++)
        banks[index] =
            (gm_bank_info){device->card->banks[index].name, device->card->banks[index].bytes};
    return count;
}

const char *gm_array_type_name(gm_type type) {
    static const char *const names[] = {
        [GM_FLOAT32] = "float32", [GM_FLOAT64] = "float64", [GM_UINT8] = "uint8",
        [GM_INT8] = "int8",       [GM_UINT16] = "uint16",   [GM_INT16] = "int16",
        [GM_UINT32] = "uint32",   [GM_INT32] = "int32",     [GM_UINT64] = "uint64",
        [GM_INT64] = "int64"};
    return (size_t)type < GM_COUNT_OF(names) ? names[type] : NULL;
}

// An empty array still has an address.
static size_t footprint(const gm_array *array) {
    return gm_round_up(GM_MAX(array->bytes, 1), GM_CARD_PAGE_BYTES);
}

static gm_status copy(const gm_array *array, int direction, size_t offset, size_t bytes) {
    const gm_card *card = array->card;
    bool is_out = direction == GM_XRT_TO_DEVICE;
    if (!array->object)
        memcpy((is_out ? array->waiting : array->data) + offset,
               (is_out ? array->data : array->waiting) + offset, bytes);
    else if (bytes && card->xrt.sync(array->object, direction, bytes, offset) != 0)
        return GM_FAIL(GM_ERROR_DEVICE, "%s: XRT could not copy %s the card (%s)", card->name,
                       is_out ? "to" : "from", card->xrt.why(card->device));
    return GM_OK;
}

// XRT copies only to and from the adopted memory, so the waiting copy takes its place meanwhile.
static void swap_copies(gm_array *array) {
    uint8_t page[GM_CARD_PAGE_BYTES];
    for (size_t offset = 0; offset < array->bytes; offset += sizeof page) {
        size_t bytes = GM_MIN(sizeof page, array->bytes - offset);
        memcpy(page, array->data + offset, bytes);
        memcpy(array->data + offset, array->waiting + offset, bytes);
        memcpy(array->waiting + offset, page, bytes);
    }
}

static gm_status copy_waiting(gm_array *array, int direction) {
    swap_copies(array);
    gm_status status = copy(array, direction, 0, array->bytes);
    swap_copies(array);
    return status;
}

// XRT prints its refusals, so it is not asked for what cannot fit.
static gm_status claim(gm_array *array, gm_card_bank *bank) {
    gm_card *card = array->card;
    uint64_t left = bank->bytes - bank->allocated_bytes;
    if (footprint(array) <= left)
        array->object =
            card->xrt.adopt(card->device, array->data, GM_MAX(array->bytes, 1), 0, bank->index);
    if (!array->object)
        return GM_FAIL(GM_ERROR_MEMORY,
                       "%s has no room for %zu bytes, with %llu of its %llu in use; free an array, "
                       "or work in parts",
                       bank->name, array->bytes, (unsigned long long)bank->allocated_bytes,
                       (unsigned long long)bank->bytes);
    bank->allocated_bytes += footprint(array);
    array->bank = bank;
    return GM_OK;
}

static void vacate(gm_array *array) {
    if (!array->object)
        return;
    array->card->xrt.release(array->object);
    array->bank->allocated_bytes -= footprint(array);
    array->object = NULL;
    array->bank = NULL;
}

static gm_status make_waiting_copy(gm_array *array) {
    if (!array->waiting)
        array->waiting = calloc(1, footprint(array));
    return array->waiting ? GM_OK : GM_OUT_OF_MEMORY();
}

gm_status gm_array_move(gm_array *array, gm_card_bank *bank) {
    if (array->object) {
        GM_TRY(make_waiting_copy(array));
        GM_TRY(copy_waiting(array, GM_XRT_FROM_DEVICE));
        vacate(array);
    }
    GM_TRY(claim(array, bank));
    gm_status status = copy_waiting(array, GM_XRT_TO_DEVICE);
    if (status != GM_OK) {
        vacate(array);
        return status;
    }
    free(array->waiting);
    array->waiting = NULL;
    return GM_OK;
}

void gm_array_drop(gm_array *array) {
    if (--array->holders)
        return;
    vacate(array);
    munmap(array->data, footprint(array));
    free(array->waiting);
    free(array);
}

static gm_status find_bank(gm_card *card, const char *name, gm_card_bank **bank) {
    char names[512] = "";
    for (*bank = card->banks; *bank < card->banks + card->bank_count; ++*bank) {
        if (!strcasecmp(name, (*bank)->name))
            return GM_OK;
        gm_append(names, sizeof names, "%s%s", *names ? ", " : "", (*bank)->name);
    }
    return GM_FAIL(GM_ERROR_USAGE, "no kernel of %s reaches a bank '%.100s'; they reach %s",
                   card->name, name, *names ? names : "none");
}

static gm_status settle(gm_array *array, const char *bank_name) {
    gm_card *card = array->card;
    gm_card_bank *bank = card->banks;
    if (!bank_name && card->bank_count != 1)
        return make_waiting_copy(array);
    if (bank_name)
        GM_TRY(find_bank(card, bank_name, &bank));
    array->is_pinned = true;
    GM_TRY(claim(array, bank));
    // Otherwise it would hold what an earlier program left.
    return copy(array, GM_XRT_TO_DEVICE, 0, array->bytes);
}

gm_status gm_array_allocate(gm_device *device, gm_type type, size_t count, const char *bank,
                            gm_array **array) {
    *array = NULL;
    gm_card *card = NULL;
    GM_TRY(gm_device_card(device, &card));
    if (!gm_array_type_name(type))
        return GM_FAIL(GM_ERROR_USAGE, "%d is no gm_type", (int)type);
    uint64_t largest = 0;
    for (size_t index = 0; index < card->bank_count; index++)
        largest = GM_MAX(largest, card->banks[index].bytes);
    if (count > GM_MIN(largest, SIZE_MAX / 2) / gm_type_size(type))
        return GM_FAIL(GM_ERROR_MEMORY,
                       "%zu values of %s outgrow every bank, the largest of %llu bytes; work in "
                       "parts",
                       count, gm_array_type_name(type), (unsigned long long)largest);
    gm_array *made = malloc(sizeof *made);
    if (!made)
        return GM_OUT_OF_MEMORY();
    *made = (gm_array){card, type, count, count * gm_type_size(type), .holders = 1};
    made->data =
        mmap(NULL, footprint(made), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (made->data == MAP_FAILED) {
        free(made);
        return GM_OUT_OF_MEMORY();
    }
    pthread_mutex_lock(&card->lock);
    gm_status status = settle(made, bank);
    if (status == GM_OK)
        *array = made;
    else
        gm_array_drop(made);
    pthread_mutex_unlock(&card->lock);
    return status;
}

void gm_array_free(gm_array *array) {
    if (!array)
        return;
    gm_card *card = array->card;
    pthread_mutex_lock(&card->lock);
    gm_array_drop(array);
    pthread_mutex_unlock(&card->lock);
}

void *gm_array_data(const gm_array *array) {
    return array->data;
}

const char *gm_array_bank(const gm_array *array) {
    pthread_mutex_lock(&array->card->lock);
    const gm_card_bank *bank = array->bank;
    pthread_mutex_unlock(&array->card->lock);
    return bank ? bank->name : NULL;
}

static gm_status sync_part(gm_array *array, int direction, size_t first, size_t count) {
    if (!array)
        return GM_FAIL(GM_ERROR_USAGE, "the array is NULL");
    if (first > array->count || (count != GM_TO_THE_END && count > array->count - first))
        return GM_FAIL(GM_ERROR_USAGE, "the part from element %zu on is outside the array of %zu",
                       first, array->count);
    size_t size = gm_type_size(array->type);
    pthread_mutex_lock(&array->card->lock);
    gm_status status =
        copy(array, direction, first * size, GM_MIN(count, array->count - first) * size);
    pthread_mutex_unlock(&array->card->lock);
    return status;
}

gm_status gm_array_sync_to_device(gm_array *array, size_t first, size_t count) {
    return sync_part(array, GM_XRT_TO_DEVICE, first, count);
}

gm_status gm_array_sync_from_device(gm_array *array, size_t first, size_t count) {
    return sync_part(array, GM_XRT_FROM_DEVICE, first, count);
}
