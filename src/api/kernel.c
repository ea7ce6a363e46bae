// SPDX-License-Identifier: Apache-2.0
// Calls to a buffer kernel. XRT takes arguments on trust, so all are checked here first.
#include "api/array.h"

#include "base/memory.h"
#include "base/status.h"
#include "base/text.h"

#include <float.h>
#include <limits.h>
#include <math.h>

static gm_status refused(const gm_compute_unit *kernel, const char *action) {
    const gm_card *card = kernel->card;
    const char *why = card->xrt.why(card->device);
    if (card->is_simulated)
        return GM_FAIL(GM_ERROR_DEVICE, "%s: %s", kernel->info.unit, why);
    return GM_FAIL(GM_ERROR_DEVICE, "%s: XRT could not %s (%s)", kernel->info.unit, action, why);
}

// ---- Opening ------------------------------------------------------------------------------------

size_t gm_kernel_list(const gm_device *device, gm_kernel_info *kernels, size_t capacity) {
    size_t count = device && device->card ? device->card->unit_count : 0;
    for (size_t index = 0; index < GM_MIN(count, capacity); index++)
        kernels[index] = device->card->units[index].info;
    return count;
}

void gm_kernel_describe(const gm_compute_unit *kernel, gm_kernel_info *info) {
    *info = kernel->info;
}

static void end_call(gm_compute_unit *kernel) {
    for (size_t place = 0; kernel->is_running && place < kernel->info.argument_count; place++)
        if (kernel->arrays[place])
            gm_array_drop(kernel->arrays[place]);
    kernel->is_running = false;
}

static void let_go(gm_compute_unit *kernel) {
    const gm_xrt_calls *xrt = &kernel->card->xrt;
    if (kernel->run)
        xrt->close_run(kernel->run);
    if (kernel->handle)
        xrt->close_kernel(kernel->handle);
    kernel->run = kernel->handle = NULL;
    end_call(kernel);
}

// A real card cannot be called back, so its unit and arrays are held until the call has ended.
static void let_go_if_idle(gm_compute_unit *kernel) {
    const gm_card *card = kernel->card;
    if (!kernel->is_running || card->is_simulated ||
        card->xrt.wait(kernel->run, 1) != GM_XRT_TIMEOUT)
        let_go(kernel);
}

static gm_status find_unit(gm_card *card, const char *name, gm_compute_unit **found) {
    char names[512] = "";
    bool is_known = false, has_several = false;
    gm_compute_unit *end = card->units + card->unit_count;
    for (const gm_compute_unit *unit = card->units; unit < end; unit++) {
        gm_append(names, sizeof names, "%s%s (%s)", *names ? ", " : "", unit->info.name,
                  unit->info.unit);
        has_several |= strcmp(unit->info.name, card->units->info.name) != 0;
    }
    if (!name && has_several)
        return GM_FAIL(GM_ERROR_USAGE, "%s has several kernels; name one of %s", card->name, names);
    name = name ? name : card->units->info.name;
    for (*found = card->units; *found < end; ++*found) {
        if (strcmp(name, (*found)->info.name) != 0 && strcmp(name, (*found)->info.unit) != 0)
            continue;
        is_known = true;
        if (!(*found)->is_open)
            let_go_if_idle(*found);
        if (!(*found)->handle)
            return GM_OK;
    }
    if (is_known)
        return GM_FAIL(GM_ERROR_USAGE, "%.100s is open already, or still runs an earlier call",
                       name);
    return GM_FAIL(GM_ERROR_USAGE, "%s has no kernel '%.100s', but %s", card->name, name, names);
}

static gm_status open_unit(gm_card *card, const char *name, gm_compute_unit **opened) {
    gm_compute_unit *kernel = NULL;
    GM_TRY(find_unit(card, name, &kernel));
    if (strcmp(kernel->protocol, "ap_ctrl_none") == 0 ||
        strcmp(kernel->protocol, "user_managed") == 0)
        return GM_FAIL(GM_ERROR_USAGE,
                       "%s is %s, so it has no start and no end; build it with ap_ctrl_hs or "
                       "ap_ctrl_chain",
                       kernel->info.name, kernel->protocol);
    char full_name[2 * GM_XCLBIN_NAME_BYTES + 4];
    snprintf(full_name, sizeof full_name, "%s:{%s}", kernel->info.name, kernel->info.unit);
    kernel->handle = card->xrt.open_kernel(card->device, card->uuid, full_name);
    kernel->run = kernel->handle ? card->xrt.open_run(kernel->handle) : NULL;
    if (!kernel->run) {
        gm_status status = refused(kernel, "open it; close any other program that uses it");
        let_go(kernel);
        return status;
    }
    kernel->is_open = true;
    kernel->report = (gm_call_report){card->source, .clock_mhz = card->clock_mhz};
    *opened = kernel;
    return GM_OK;
}

gm_status gm_kernel_open(gm_device *device, const char *name, gm_compute_unit **kernel) {
    *kernel = NULL;
    gm_card *card = NULL;
    GM_TRY(gm_device_card(device, &card));
    pthread_mutex_lock(&card->lock);
    gm_status status = open_unit(card, name, kernel);
    pthread_mutex_unlock(&card->lock);
    return status;
}

void gm_kernel_close(gm_compute_unit *kernel) {
    if (!kernel)
        return;
    pthread_mutex_lock(&kernel->card->lock);
    kernel->is_open = false;
    let_go_if_idle(kernel);
    pthread_mutex_unlock(&kernel->card->lock);
}

void gm_card_close(gm_card *card) {
    for (size_t index = 0; card && index < card->unit_count; index++)
        let_go(&card->units[index]);
    gm_card_free(card);
}

// ---- Arguments ----------------------------------------------------------------------------------

static bool is_signed(gm_type type) {
    return type == GM_INT8 || type == GM_INT16 || type == GM_INT32 || type == GM_INT64;
}

// A type that is not known may be signed or not.
static gm_status pack_integer(const gm_argument_info *wanted, const gm_argument *given,
                              uint8_t *bytes, size_t size) {
    bool is_negative = given->kind == GM_ARGUMENT_SIGNED && given->signed_value < 0;
    uint64_t bits =
        given->kind == GM_ARGUMENT_SIGNED ? (uint64_t)given->signed_value : given->unsigned_value;
    bool has_sign = wanted->has_type ? is_signed(wanted->type) : is_negative;
    size_t width = wanted->bytes * CHAR_BIT - has_sign;
    if ((is_negative && !has_sign) || (width < 64 && (is_negative ? ~bits : bits) >> width))
        return GM_FAIL(GM_ERROR_USAGE, "%s%llu does not fit", is_negative ? "-" : "",
                       (unsigned long long)(is_negative ? -bits : bits));
    memset(bytes, is_negative ? 0xff : 0, size);
    memcpy(bytes, &bits, GM_MIN(size, sizeof bits));
    return GM_OK;
}

static gm_status pack_real(gm_type type, const gm_argument *given, uint8_t *bytes) {
    double value = given->kind == GM_ARGUMENT_REAL     ? given->real_value
                   : given->kind == GM_ARGUMENT_SIGNED ? (double)given->signed_value
                                                       : (double)given->unsigned_value;
    if (type == GM_FLOAT64)
        memcpy(bytes, &value, sizeof value);
    else if (isfinite(value) && fabs(value) > FLT_MAX)
        return GM_FAIL(GM_ERROR_USAGE, "%g does not fit", value);
    else
        memcpy(bytes, &(float){(float)value}, sizeof(float));
    return GM_OK;
}

static gm_status pack_scalar(const gm_argument_info *wanted, const gm_argument *given,
                             uint8_t *bytes, size_t size) {
    memset(bytes, 0, size);
    if (given->kind == GM_ARGUMENT_ARRAY || given->kind > GM_ARGUMENT_BYTES)
        return GM_FAIL(GM_ERROR_USAGE, "give a number, not an array");
    if (given->kind == GM_ARGUMENT_BYTES) {
        if (!given->bytes || given->unsigned_value != wanted->bytes)
            return GM_FAIL(GM_ERROR_USAGE, "give %zu bytes, not %llu", wanted->bytes,
                           given->bytes ? (unsigned long long)given->unsigned_value : 0);
        memcpy(bytes, given->bytes, wanted->bytes);
        return GM_OK;
    }
    if (wanted->has_type && (wanted->type == GM_FLOAT32 || wanted->type == GM_FLOAT64))
        return pack_real(wanted->type, given, bytes);
    if (given->kind == GM_ARGUMENT_REAL)
        return GM_FAIL(GM_ERROR_USAGE, "give a whole number or bytes, not %g", given->real_value);
    return pack_integer(wanted, given, bytes, size);
}

static bool reaches(const gm_argument_info *argument, const gm_card_bank *bank) {
    for (size_t choice = 0; bank && choice < argument->bank_count; choice++)
        if (argument->banks[choice] == bank->name)
            return true;
    return false;
}

// One array may be several arguments.
static bool all_reach(const gm_compute_unit *kernel, const gm_argument *given,
                      const gm_array *array, const gm_card_bank *bank) {
    for (size_t place = 0; place < kernel->info.argument_count; place++)
        if (given[place].kind == GM_ARGUMENT_ARRAY && given[place].array == array &&
            kernel->arguments[place].is_buffer && !reaches(&kernel->arguments[place], bank))
            return false;
    return true;
}

// Its own bank, or else the one with the most room; NULL where none will do.
static gm_card_bank *choose_bank(gm_compute_unit *kernel, const gm_argument *given,
                                 gm_array *array) {
    if (all_reach(kernel, given, array, array->bank))
        return array->bank;
    gm_card_bank *best = NULL, *end = kernel->card->banks + kernel->card->bank_count;
    for (gm_card_bank *bank = kernel->card->banks; bank < end; bank++)
        if (all_reach(kernel, given, array, bank) &&
            (!best || bank->bytes - bank->allocated_bytes > best->bytes - best->allocated_bytes))
            best = bank;
    return best;
}

static gm_status check_array(gm_compute_unit *kernel, const gm_argument *given, size_t place) {
    const gm_argument_info *wanted = &kernel->arguments[place];
    gm_array *array = given[place].kind == GM_ARGUMENT_ARRAY ? given[place].array : NULL;
    if (!array || array->card != kernel->card)
        return GM_FAIL(GM_ERROR_USAGE, "give an array of this device");
    if (wanted->has_type && wanted->type != array->type)
        return GM_FAIL(GM_ERROR_USAGE, "give an array of %s, not of %s",
                       gm_array_type_name(wanted->type), gm_array_type_name(array->type));
    if (array->bank && !reaches(wanted, array->bank) && (array->is_pinned || array->holders > 1))
        return GM_FAIL(GM_ERROR_USAGE, "the array is in %s, which it cannot reach; %s %s",
                       array->bank->name,
                       array->is_pinned ? "allocate it in"
                                        : "wait for the call that uses it, so that it can move to",
                       *wanted->banks);
    if (!choose_bank(kernel, given, array))
        return GM_FAIL(GM_ERROR_USAGE, "the array is another argument too, and they share no bank; "
                                       "use two arrays, or link them to one bank");
    return GM_OK;
}

static gm_status check_argument(gm_compute_unit *kernel, const gm_argument *given, size_t place) {
    uint8_t bytes[GM_CARD_REGISTER_BYTES];
    return kernel->arguments[place].is_buffer
               ? check_array(kernel, given, place)
               : pack_scalar(&kernel->arguments[place], &given[place], bytes, sizeof bytes);
}

static gm_status set_argument(gm_compute_unit *kernel, const gm_argument *given, size_t place) {
    const gm_xrt_calls *xrt = &kernel->card->xrt;
    const gm_card_register *word = &kernel->registers[place];
    int failed = 0;
    if (kernel->arguments[place].is_buffer) {
        gm_array *array = kernel->arrays[place] = given[place].array;
        gm_card_bank *bank = choose_bank(kernel, given, array);
        if (bank != array->bank)
            GM_TRY(gm_array_move(array, bank));
        failed = xrt->set_argument(kernel->run, word->index, array->object);
    } else {
        uint8_t bytes[GM_CARD_REGISTER_BYTES];
        GM_TRY(pack_scalar(&kernel->arguments[place], &given[place], bytes, sizeof bytes));
        failed = xrt->set_scalar(kernel->run, word->index, bytes, word->bytes);
    }
    return failed ? refused(kernel, "set it") : GM_OK;
}

static gm_status for_each_argument(gm_compute_unit *kernel, const gm_argument *given,
                                   gm_status (*step)(gm_compute_unit *, const gm_argument *,
                                                     size_t)) {
    for (size_t place = 0; place < kernel->info.argument_count; place++) {
        gm_status status = step(kernel, given, place);
        if (status != GM_OK) {
            gm_prefix_error("%s: argument %zu (%s %s)", kernel->info.name, place + 1,
                            kernel->arguments[place].declared, kernel->arguments[place].name);
            return status;
        }
    }
    return GM_OK;
}

// ---- Calls --------------------------------------------------------------------------------------

static gm_status refuse_count(const gm_kernel_info *info, size_t count) {
    char names[512] = "";
    for (size_t place = 0; place < info->argument_count; place++)
        gm_append(names, sizeof names, "%s%s", place ? ", " : "", info->arguments[place].name);
    return GM_FAIL(GM_ERROR_USAGE, "%s(%s) takes %zu argument%s, not %zu", info->name, names,
                   info->argument_count, info->argument_count == 1 ? "" : "s", count);
}

static gm_status start_locked(gm_compute_unit *kernel, const gm_argument *given, size_t count) {
    gm_card *card = kernel->card;
    if (kernel->is_running)
        return GM_FAIL(GM_ERROR_USAGE, "%s is still running; wait for it first", kernel->info.unit);
    if (count != kernel->info.argument_count)
        return refuse_count(&kernel->info, count);
    GM_TRY(for_each_argument(kernel, given, check_argument));
    GM_TRY(for_each_argument(kernel, given, set_argument));
    kernel->started_at = card->xrt.now(card->device);
    if (card->xrt.start(kernel->run) != 0)
        return refused(kernel, "start it");
    for (size_t place = 0; place < count; place++)
        if (kernel->arrays[place])
            kernel->arrays[place]->holders++;
    kernel->is_running = true;
    return GM_OK;
}

gm_status gm_kernel_start(gm_compute_unit *kernel, const gm_argument *arguments, size_t count) {
    if (!kernel)
        return GM_FAIL(GM_ERROR_USAGE, "the kernel is NULL");
    pthread_mutex_lock(&kernel->card->lock);
    gm_status status = start_locked(kernel, arguments, arguments ? count : 0);
    pthread_mutex_unlock(&kernel->card->lock);
    return status;
}

// XRT starts its wait afresh at each other call's end, so it is only trusted with a millisecond.
static int await(gm_compute_unit *kernel, double timeout) {
    gm_card *card = kernel->card;
    if (card->is_simulated)
        return card->xrt.wait(kernel->run, (unsigned)fmin(ceil(1e3 * timeout), INT_MAX));
    int state = GM_XRT_TIMEOUT;
    kernel->is_awaited = true;
    pthread_mutex_unlock(&card->lock);
    double deadline = card->xrt.now(card->device) + timeout;
    do
        state = card->xrt.wait(kernel->run, 1);
    while (state == GM_XRT_TIMEOUT && card->xrt.now(card->device) < deadline);
    pthread_mutex_lock(&card->lock);
    kernel->is_awaited = false;
    return state;
}

static gm_status wait_locked(gm_compute_unit *kernel, double timeout) {
    gm_card *card = kernel->card;
    if (!kernel->is_running || kernel->is_awaited)
        return GM_FAIL(GM_ERROR_USAGE, "%s has no call to wait for; start one first",
                       kernel->info.unit);
    int state = await(kernel, timeout);
    if (state == GM_XRT_TIMEOUT)
        return GM_FAIL(GM_ERROR_TIMEOUT, "%s did not end within %g seconds; wait again, or %s",
                       kernel->info.unit, timeout,
                       card->is_simulated ? "close the kernel, which resets it"
                                          : "run " GM_XRT_TOOL("reset") " if it hangs");
    end_call(kernel);
    if (state != GM_XRT_COMPLETED)
        return refused(kernel, "finish the call");
    kernel->report.seconds = card->xrt.now(card->device) - kernel->started_at;
    kernel->report.cycles = card->xrt.cycles ? card->xrt.cycles(kernel->run) : 0;
    return GM_OK;
}

static gm_status check_wait(const gm_compute_unit *kernel, double timeout) {
    if (!kernel || !(timeout >= 0))
        return GM_FAIL(GM_ERROR_USAGE,
                       kernel ? "the timeout must be above 0 seconds" : "the kernel is NULL");
    return GM_OK;
}

gm_status gm_kernel_wait(gm_compute_unit *kernel, double timeout) {
    GM_TRY(check_wait(kernel, timeout));
    pthread_mutex_lock(&kernel->card->lock);
    gm_status status = wait_locked(kernel, timeout > 0 ? timeout : GM_DEFAULT_TIMEOUT);
    pthread_mutex_unlock(&kernel->card->lock);
    return status;
}

gm_status gm_kernel_call(gm_compute_unit *kernel, const gm_argument *arguments, size_t count,
                         double timeout) {
    GM_TRY(check_wait(kernel, timeout));
    GM_TRY(gm_kernel_start(kernel, arguments, count));
    return gm_kernel_wait(kernel, timeout);
}

void gm_kernel_report(gm_compute_unit *kernel, gm_call_report *report) {
    pthread_mutex_lock(&kernel->card->lock);
    *report = kernel->report;
    pthread_mutex_unlock(&kernel->card->lock);
}
