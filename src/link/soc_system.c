// SPDX-License-Identifier: Apache-2.0
#include "link/soc_system.h"

#include "base/clock.h"
#include "base/status.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const double LONGEST_POLL_SECONDS = 3600; // far inside a 32-bit time_t

static int linux_open(gm_soc_system *system, const char *path, int flags) {
    (void)system;
    return open(path, flags | O_CLOEXEC);
}

static ssize_t linux_read(gm_soc_system *system, int file, void *data, size_t size) {
    (void)system;
    return TEMP_FAILURE_RETRY(read(file, data, size));
}

static ssize_t linux_write(gm_soc_system *system, int file, const void *data, size_t size) {
    (void)system;
    return TEMP_FAILURE_RETRY(write(file, data, size));
}

// Unlike flock, this kind of lock can be asked about without being taken.
static int linux_lock(gm_soc_system *system, int file, bool take) {
    (void)system;
    struct flock lock = {.l_type = F_WRLCK};
    int result = fcntl(file, take ? F_OFD_SETLK : F_OFD_GETLK, &lock);
    if (result || take || lock.l_type == F_UNLCK)
        return result;
    errno = EAGAIN;
    return -1;
}

static void *linux_map(gm_soc_system *system, int file, size_t size) {
    (void)system;
    void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return data == MAP_FAILED ? NULL : data;
}

static void linux_unmap(gm_soc_system *system, void *data, size_t size) {
    (void)system;
    munmap(data, size);
}

static int linux_poll(gm_soc_system *system, int file, double seconds) {
    (void)system;
    double whole = 0, fraction = modf(fmin(seconds, LONGEST_POLL_SECONDS), &whole);
    return ppoll(&(struct pollfd){.fd = file, .events = POLLIN}, 1,
                 &(struct timespec){(time_t)whole, (long)(fraction * 1e9)}, NULL);
}

static void linux_close(gm_soc_system *system, int file) {
    (void)system;
    close(file);
}

// UIO maps registers as strongly ordered, and each cache sync ends in the kernel's own barrier.
static uint32_t linux_load(gm_soc_system *system, const volatile uint32_t *word) {
    (void)system;
    return *word;
}

static void linux_store(gm_soc_system *system, volatile uint32_t *word, uint32_t value) {
    (void)system;
    *word = value;
}

static double linux_now(gm_soc_system *system) {
    (void)system;
    return gm_now();
}

gm_soc_system gm_soc_linux = {linux_open, linux_read,  linux_write,     linux_lock,
                              linux_map,  linux_unmap, linux_poll,      linux_close,
                              linux_load, linux_store, .now = linux_now};

static bool close_after(gm_soc_system *system, int file, bool succeeded) {
    int cause = errno;
    system->close(system, file);
    errno = cause;
    return succeeded;
}

bool gm_soc_read_text(gm_soc_system *system, const char *path, char *text, size_t size) {
    int file = system->open(system, path, O_RDONLY);
    if (file < 0)
        return false;
    ssize_t length = system->read(system, file, text, size - 1);
    text[length < 0 ? 0 : length] = '\0';
    text[strcspn(text, "\n")] = '\0';
    return close_after(system, file, length >= 0);
}

bool gm_soc_write_text(gm_soc_system *system, const char *path, const char *text) {
    int file = system->open(system, path, O_WRONLY);
    return file >= 0 &&
           close_after(system, file, system->write(system, file, text, strlen(text)) >= 0);
}

gm_status gm_soc_read_number(gm_soc_system *system, const char *path, uint64_t *number) {
    char text[32], *end = NULL;
    if (!gm_soc_read_text(system, path, text, sizeof text))
        return gm_soc_refused(path, "read");
    *number = strtoull(text, &end, 0);
    if (end == text || *end)
        return GM_FAIL(GM_ERROR_DEVICE, "%s holds '%s' instead of a number", path, text);
    return GM_OK;
}

gm_status gm_soc_claim(gm_soc_system *system, const char *path, bool take, int *file) {
    *file = system->open(system, path, O_RDWR);
    if (*file < 0)
        return gm_soc_refused(path, "open");
    if (system->lock(system, *file, take) == 0)
        return GM_OK;
    if (errno != EAGAIN)
        return gm_soc_refused(path, "lock");
    return GM_FAIL(GM_ERROR_DEVICE, "%s is busy; close the program that has it open", path);
}

gm_status gm_soc_refused(const char *path, const char *action) {
    return GM_FAIL(GM_ERROR_DEVICE, "%s: cannot %s: %s%s", path, action, strerror(errno),
                   errno == EACCES ? "; run as root, or add the udev rules of docs/soc.md" : "");
}
