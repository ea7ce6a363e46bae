// SPDX-License-Identifier: Apache-2.0
// Runs a C kernel in a process of its own, so that a stray pointer or an endless loop costs only
// the call. The process lasts until a reset, as the kernel's static variables must. Of the banks,
// it can touch only the pages of the call's arrays.
#include "base/clock.h"
#include "base/memory.h"
#include "link/sim_card.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    UNTOUCHED = 0xa5, // fills an array's last page, past its end
    WORKER_SOCKET = 3,
};

typedef struct worker {
    pid_t process; // 0 where there is none
    int socket;
} worker;

typedef struct request {
    _Alignas(max_align_t) uint8_t registers[GM_CARD_REGISTER_BYTES];
    gm_sim_region regions[GM_CARD_ARGUMENTS];
} request;

// ---- In the worker ------------------------------------------------------------------------------

static pid_t parent;

static void end_if_orphaned(int number) {
    (void)number;
    if (getppid() != parent)
        _exit(1);
}

// Before any handler of the host program can run a second time.
static void end_at_once(void) {
    _exit(1);
}

static void leave_the_host_behind(int socket) {
    dup2(socket, WORKER_SOCKET);
    closefrom(WORKER_SOCKET + 1);
    atexit(end_at_once);
    for (int number = 1; number < NSIG; number++)
        signal(number, number == SIGINT ? SIG_IGN : SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = end_if_orphaned, .sa_flags = SA_RESTART},
              NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){{1, 0}, {1, 0}}, NULL);
}

static _Noreturn void serve(const gm_sim_unit *unit) {
    const gm_sim_card *card = unit->card;
    const gm_compute_unit *kernel = unit->described;
    static request call;
    while (recv(WORKER_SOCKET, &call, sizeof call, 0) == sizeof call) {
        for (size_t bank = 0; bank < card->described->bank_count; bank++)
            mprotect(card->contents[bank], card->memories[bank].size, PROT_NONE);
        void *values[GM_CARD_ARGUMENTS];
        for (size_t place = 0; place < kernel->info.argument_count; place++) {
            const gm_sim_region *region = &call.regions[place];
            if (region->data)
                mprotect(region->data, region->size, PROT_READ | PROT_WRITE);
            values[place] =
                region->data ? region->data : call.registers + kernel->registers[place].offset;
        }
        ((const gm_native_kernel *)card->table)->call(values);
        fflush(stdout);
        send(WORKER_SOCKET, "", 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

// ---- In the host --------------------------------------------------------------------------------

static bool spawn(gm_sim_unit *unit) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    fflush(stdout); // or the worker would print it again
    pid_t host = getpid(), process = fork();
    if (process == 0) {
        parent = host;
        close(ends[0]);
        leave_the_host_behind(ends[1]);
        serve(unit);
    }
    close(ends[1]);
    if (process < 0)
        close(ends[0]);
    else
        *(worker *)unit->state = (worker){process, ends[0]};
    return process > 0;
}

// Returns how it ended, as waitpid tells.
static int end_worker(worker *child) {
    int ending = 0;
    if (!child->process)
        return 0;
    kill(child->process, SIGKILL);
    while (waitpid(child->process, &ending, 0) < 0 && errno == EINTR) {
    }
    close(child->socket);
    child->process = 0;
    return ending;
}

static size_t slack(const gm_sim_region *region) {
    return gm_round_up(region->size, GM_CARD_PAGE_BYTES) - region->size;
}

// Takes as long as moving each of its arrays once through its bank.
static void start(gm_sim_unit *unit) {
    const gm_sim_card *card = unit->card;
    worker *child = unit->state;
    request call = {0};
    double bytes[GM_CARD_BANKS] = {0}, most = 0;
    memcpy(call.registers, unit->registers, sizeof call.registers);
    for (size_t place = 0; place < unit->described->info.argument_count; place++) {
        const gm_sim_object *object = unit->objects[place];
        if (!object)
            continue;
        call.regions[place] = object->region;
        memset(object->region.data + object->region.size, UNTOUCHED, slack(&object->region));
        most = fmax(most, bytes[object->memory - card->memories] += (double)object->region.size);
    }
    unit->ends_at = unit->begins_at + most / card->board.memory_bytes_a_second;
    if ((!child->process && !spawn(unit)) ||
        send(child->socket, &call, sizeof call, MSG_NOSIGNAL) < 0) {
        snprintf(unit->failure, sizeof unit->failure, "cannot start its process: %s",
                 strerror(errno));
        unit->is_running = false;
    }
}

static void check_ends(gm_sim_unit *unit) {
    for (size_t place = 0; place < unit->described->info.argument_count; place++) {
        const gm_sim_region *region = unit->objects[place] ? &unit->objects[place]->region : NULL;
        for (size_t index = 0; region && index < slack(region); index++)
            if (region->data[region->size + index] != UNTOUCHED) {
                snprintf(unit->failure, sizeof unit->failure,
                         "a write went past the end of the array for %s",
                         unit->described->arguments[place].name);
                return;
            }
    }
}

static void explain(gm_sim_unit *unit, int ending) {
    if (WIFSIGNALED(ending) && WTERMSIG(ending) == SIGSEGV)
        snprintf(unit->failure, sizeof unit->failure,
                 "an access went outside every array, or its variables outgrew the stack");
    else
        snprintf(unit->failure, sizeof unit->failure, "it ended its process: %s",
                 WIFSIGNALED(ending) ? strsignal(WTERMSIG(ending)) : "exit");
}

// It has no clock of its own, so the seconds are the wall's.
static void run(gm_sim_unit *unit, double seconds) {
    worker *child = unit->state;
    struct pollfd answer = {child->socket, POLLIN, 0};
    for (double end = gm_now() + seconds; poll(&answer, 1, (int)ceil(1e3 * fmin(seconds, 1))) <= 0;)
        if ((seconds = end - gm_now()) <= 0)
            return;
    char done = 0;
    if (recv(child->socket, &done, 1, 0) == 1)
        check_ends(unit);
    else
        explain(unit, end_worker(child));
    unit->is_running = false;
}

static void reset(gm_sim_unit *unit) {
    end_worker(unit->state);
}

static gm_status open_unit(gm_sim_unit *unit, const gm_kernel_source *source) {
    (void)source;
    unit->state = calloc(1, sizeof(worker));
    return unit->state ? GM_OK : GM_OUT_OF_MEMORY();
}

static void close_unit(gm_sim_unit *unit) {
    reset(unit);
    free(unit->state);
}

const gm_sim_runner gm_sim_native_runner = {open_unit, close_unit, reset, start, run};
