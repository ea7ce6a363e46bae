// SPDX-License-Identifier: Apache-2.0
// serial:PORT: finds the port, takes it, and sets up its line.
#include "base/memory.h"
#include "base/status.h"
#include "link/serial.h"
#include "rtl/gm_uart_pkg.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/serial.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#define BOARD_PORTS "/dev/serial/by-id/*ULX3S*"
#define RATE(baud)                                                                                 \
    { baud, B##baud }

static const struct rate {
    unsigned baud;
    speed_t code;
} RATES[] = {RATE(1200),    RATE(2400),    RATE(4800),    RATE(9600),    RATE(19200),  RATE(38400),
             RATE(57600),   RATE(115200),  RATE(230400),  RATE(460800),  RATE(500000), RATE(921600),
             RATE(1000000), RATE(1500000), RATE(2000000), RATE(3000000), RATE(4000000)};

static gm_status find_rate(const gm_uri *uri, const struct rate **rate) {
    unsigned baud = GM_UART_BAUD;
    GM_TRY(gm_uri_number(uri, "baud", 1, UINT_MAX, &baud));
    for (*rate = RATES; *rate < RATES + GM_COUNT_OF(RATES); ++*rate)
        if ((*rate)->baud == baud)
            return GM_OK;
    return GM_FAIL(GM_ERROR_USAGE,
                   "baud=%u is no standard rate from 1200 to 4000000; use the shell's BAUD", baud);
}

// A name is a path or a file in /dev. With none, there must be just one board.
static gm_status find_port(const char *name, char path[PATH_MAX]) {
    if (*name) {
        snprintf(path, PATH_MAX, "%s%s", strchr(name, '/') ? "" : "/dev/", name);
        return GM_OK;
    }
    glob_t found = {0};
    glob(BOARD_PORTS, 0, NULL, &found);
    size_t count = found.gl_pathc;
    snprintf(path, PATH_MAX, "%s", count ? found.gl_pathv[0] : "");
    globfree(&found);
    return count == 1
               ? GM_OK
               : GM_FAIL(GM_ERROR_DEVICE,
                         "%zu ports match " BOARD_PORTS "; name one, as in serial:/dev/ttyUSB0",
                         count);
}

static gm_status refuse_port(const char *path, int error) {
    if (error == EBUSY || error == EWOULDBLOCK)
        return GM_FAIL(GM_ERROR_DEVICE, "%s is in use; close the program that has it open", path);
    if (error == ENOTTY)
        return GM_FAIL(GM_ERROR_DEVICE, "%s is no serial port", path);
    return GM_FAIL(GM_ERROR_DEVICE, "%s: %s%s", path, strerror(error),
                   error == EACCES   ? "; join the group that owns it, usually dialout"
                   : error == ENOENT ? "; check the board's cable, and see `gatemill devices`"
                                     : "");
}

static gm_status set_up(int port, const char *path, const struct rate *rate) {
    struct termios line;
    if (tcgetattr(port, &line) != 0 || flock(port, LOCK_EX | LOCK_NB) != 0)
        return refuse_port(path, errno);
    cfmakeraw(&line);
    line.c_iflag &= ~(tcflag_t)(IXOFF | IXANY);
    line.c_cflag = (line.c_cflag & ~(tcflag_t)(CSTOPB | CRTSCTS)) | CLOCAL | CREAD;
    cfsetspeed(&line, rate->code);
    if (tcsetattr(port, TCSANOW, &line) != 0 || tcgetattr(port, &line) != 0 ||
        tcflush(port, TCIOFLUSH) != 0)
        return refuse_port(path, errno);
    if (cfgetospeed(&line) != rate->code)
        return GM_FAIL(GM_ERROR_DEVICE,
                       "%s cannot run at %u baud; lower the shell's BAUD, and add ?baud=", path,
                       rate->baud);
    // An FTDI adapter then passes replies on within 1 ms instead of 16. Others have no such
    // setting.
    struct serial_struct adapter;
    if (ioctl(port, TIOCGSERIAL, &adapter) == 0) {
        adapter.flags |= (int)ASYNC_LOW_LATENCY;
        ioctl(port, TIOCSSERIAL, &adapter);
    }
    return GM_OK;
}

static gm_status open_link(const gm_uri *uri, gm_link **link) {
    const struct rate *rate = NULL;
    char path[PATH_MAX], name[sizeof(*link)->name];
    GM_TRY(gm_uri_allow(uri, (const char *const[]){"baud", NULL}));
    GM_TRY(find_rate(uri, &rate));
    GM_TRY(find_port(uri->target, path));
    gm_system *system = gm_linux();
    int port = system->open(system, path, O_RDWR | O_NONBLOCK);
    if (port < 0)
        return refuse_port(path, errno);
    gm_status status = set_up(port, path, rate);
    if (status != GM_OK) {
        system->close(system, port);
        return status;
    }
    snprintf(name, sizeof name, "serial:%.120s", path);
    return gm_serial_connect(system, port, rate->baud, name, link);
}

// It opens no port: a board may hold another design, which should get no stray bytes.
static size_t list(gm_device_info *devices, size_t capacity) {
    glob_t found = {0};
    glob(BOARD_PORTS, 0, NULL, &found);
    size_t count = found.gl_pathc;
    for (size_t index = 0; index < GM_MIN(count, capacity); index++) {
        gm_device_info *info = &devices[index];
        char path[PATH_MAX];
        info->usable = realpath(found.gl_pathv[index], path) && access(path, R_OK | W_OK) == 0;
        if (!info->usable)
            refuse_port(path, errno);
        snprintf(info->uri, sizeof info->uri, "serial:%.56s", path);
        snprintf(info->detail, sizeof info->detail, "%s",
                 info->usable ? "a ULX3S, which must hold its bitstream" : gm_last_error());
    }
    globfree(&found);
    if (!count && capacity)
        *devices = (gm_device_info){.uri = "serial", .detail = "no port matches " BOARD_PORTS};
    return GM_MAX(count, 1);
}

const gm_link_kind gm_serial_link = {"serial", open_link, list};
