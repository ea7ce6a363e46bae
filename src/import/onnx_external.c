// SPDX-License-Identifier: Apache-2.0
// Weights that lie in files beside the model.
#include "import/onnx.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *find_entry(const Gm__Pb__Tensor *tensor, const char *key) {
    for (size_t index = 0; index < tensor->n_external; index++)
        if (tensor->external[index]->key && strcmp(tensor->external[index]->key, key) == 0)
            return tensor->external[index]->value;
    return NULL;
}

// Leaves `number` as it is where there is no such entry.
static gm_status read_number(const Gm__Pb__Tensor *tensor, const char *key, uint64_t *number) {
    const char *text = find_entry(tensor, key);
    if (!text)
        return GM_OK;
    if (!*text || text[strspn(text, "0123456789")])
        return GM_REFUSE("its external %s is not a number; export the model again", key);
    *number = strtoull(text, NULL, 10);
    return GM_OK;
}

static bool is_inside(const char *path, const char *folder) {
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/';
}

// Links are followed first, so that neither they nor ".." lead a model to the user's other files.
static gm_status locate(const char *model, const char *location, char path[PATH_MAX]) {
    char copy[PATH_MAX], folder[PATH_MAX], joined[2 * PATH_MAX];
    snprintf(copy, sizeof copy, "%s", model);
    if (!realpath(dirname(copy), folder))
        return GM_FAIL(GM_ERROR_IO, "cannot find the model's folder: %s", strerror(errno));
    snprintf(joined, sizeof joined, "%s/%s", folder, location);
    if (*location != '/' && !realpath(joined, path))
        return GM_FAIL(GM_ERROR_IO, "its data is in '%s': %s; put that file beside the model",
                       location, strerror(errno));
    if (*location == '/' || !is_inside(path, folder))
        return GM_REFUSE("its data is in '%s', which leads out of the model's folder; keep the "
                         "file itself beside the model",
                         location);
    return GM_OK;
}

static gm_status read_range(gm_onnx *onnx, int file, uint64_t offset, size_t size,
                            const void **data) {
    struct stat facts;
    if (fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode))
        return GM_REFUSE("it is not a regular file; put the model's data there");
    if (offset > (uint64_t)facts.st_size || size > (uint64_t)facts.st_size - offset)
        return GM_REFUSE("it is cut short; copy or download it again, with `git lfs pull` if it "
                         "came from Git");
    char *bytes = NULL;
    gm_sketch_allow(&onnx->sketch, size);
    GM_TRY(GM_ARENA_NEW(&onnx->sketch.scratch, size, bytes));
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(file, bytes + done, size - done, (off_t)(offset + done));
        if (got <= 0)
            return GM_FAIL(GM_ERROR_IO, "%s", got ? strerror(errno) : "it shrank while being read");
        done += (size_t)got;
    }
    *data = bytes;
    return GM_OK;
}

gm_status gm_onnx_read_external(gm_onnx *onnx, const Gm__Pb__Tensor *tensor, uint64_t size,
                                const void **data) {
    const char *location = find_entry(tensor, "location");
    uint64_t offset = 0, length = size;
    GM_TRY(read_number(tensor, "offset", &offset));
    GM_TRY(read_number(tensor, "length", &length));
    if (!location || length != size)
        return GM_REFUSE("its external data does not match its shape; export the model again");
    if (!onnx->path)
        return GM_REFUSE("its data is in '%s', which a model in memory has no folder for; load the "
                         "model by its path",
                         location);
    if (size > GM_MAX_MODEL_BYTES - onnx->external_bytes)
        return GM_REFUSE("the model's external data is past the limit of 2 GiB");
    onnx->external_bytes += size;

    char path[PATH_MAX];
    GM_TRY(locate(onnx->path, location, path));
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // a FIFO must not hang the open
    if (file < 0)
        return GM_FAIL(GM_ERROR_IO, "cannot open its data, '%s': %s", location, strerror(errno));
    gm_status status = read_range(onnx, file, offset, (size_t)size, data);
    close(file);
    if (status != GM_OK)
        gm_prefix_error("its data file '%s'", location);
    return status;
}
