// SPDX-License-Identifier: Apache-2.0
#include "base/pool.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    MAX_THREADS = 256
};

// Waking a sleeping thread takes longer than a small job, so threads stay awake for this long.
static const double SPIN_SECONDS = 200e-6;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t job_posted, job_left;
    atomic_uint sleepers;
    atomic_bool crowded; // there are more threads than processors

    _Alignas(GM_CACHE_LINE) atomic_bool taken; // by one caller at a time
    unsigned started;                          // threads; guarded by `taken`

    // One cache line carries a job to a thread.
    _Alignas(GM_CACHE_LINE) atomic_uint generation; // odd while a job is open
    atomic_uint inside;                             // threads that may be reading the job
    atomic_int caller_processor;
    gm_task *task;
    void *context;
    size_t count;
    atomic_size_t next;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER,
          .job_posted = PTHREAD_COND_INITIALIZER,
          .job_left = PTHREAD_COND_INITIALIZER};

static pthread_once_t sized = PTHREAD_ONCE_INIT;
static unsigned size;

// A forked child has none of the parent's threads, and its locks may have been held by them.
static void forget_threads(void) {
    pthread_mutex_init(&pool.lock, NULL);
    pthread_cond_init(&pool.job_posted, NULL);
    pthread_cond_init(&pool.job_left, NULL);
    pool.taken = false;
    pool.started = 0;
    pool.generation = 0;
    pool.inside = 0;
    pool.sleepers = 0;
}

static void choose_size(void) {
    const char *asked = getenv("GATEMILL_THREADS");
    long threads = asked ? strtol(asked, NULL, 10) : 0;
    cpu_set_t allowed;
    if (threads < 1)
        threads = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    size = (unsigned)GM_MIN(threads, MAX_THREADS);
    pthread_atfork(NULL, NULL, forget_threads);
}

unsigned gm_pool_size(void) {
    pthread_once(&sized, choose_size);
    return size;
}

static void take_tasks(unsigned worker) {
    for (size_t task = pool.next++; task < pool.count; task = pool.next++)
        pool.task(pool.context, task, worker);
}

static void announce(pthread_cond_t *change) {
    if (!pool.sleepers)
        return;
    pthread_mutex_lock(&pool.lock);
    pthread_cond_broadcast(change);
    pthread_mutex_unlock(&pool.lock);
}

// Yielding hands another process a whole time slice, so it is only for making way for our own.
static void relax(void) {
    if (pool.crowded) {
        sched_yield();
        return;
    }
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__) || defined(__arm__)
    __asm__ volatile("yield");
#endif
}

// Where no processor is idle, Linux wakes a thread beside its waker, and is slow to part them.
static void leave_caller(void) {
    int here = sched_getcpu();
    cpu_set_t allowed;
    if (here < 0 || here != pool.caller_processor ||
        sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    pool.crowded = CPU_COUNT(&allowed) < (int)size;
    if (pool.crowded)
        return;
    cpu_set_t others = allowed;
    CPU_CLR(here, &others);
    if (sched_setaffinity(0, sizeof others, &others) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}

static void wait_until(bool (*holds)(unsigned), unsigned argument, pthread_cond_t *change) {
    double deadline = gm_now() + SPIN_SECONDS;
    while (gm_now() < deadline) {
        if (holds(argument))
            return;
        relax();
    }
    pthread_mutex_lock(&pool.lock);
    pool.sleepers++;
    while (!holds(argument))
        pthread_cond_wait(change, &pool.lock);
    pool.sleepers--;
    pthread_mutex_unlock(&pool.lock);
}

static bool has_new_job(unsigned last_joined) {
    unsigned generation = pool.generation;
    return generation % 2 && generation != last_joined;
}

static bool has_inside(unsigned threads) {
    return pool.inside == threads;
}

static void *serve(void *number) {
    unsigned last_joined = 0;
    for (;;) {
        wait_until(has_new_job, last_joined, &pool.job_posted);
        leave_caller();
        // Entering before looking means that a job seen open stays valid until we leave.
        pool.inside++;
        last_joined = pool.generation;
        if (last_joined % 2)
            take_tasks(*(const unsigned *)number);
        if (--pool.inside == 0)
            announce(&pool.job_left);
    }
    return NULL;
}

// Where the system refuses a thread, the others do its share.
static void start_threads(void) {
    static unsigned numbers[MAX_THREADS];
    for (pool.started = 1; pool.started < size; pool.started++) {
        pthread_t thread;
        numbers[pool.started] = pool.started;
        if (gm_thread_start(&thread, serve, &numbers[pool.started]) != 0)
            break;
        pthread_detach(thread);
    }
}

void gm_pool_run(size_t count, gm_task *task, void *context) {
    if (count < 2 || gm_pool_size() < 2 || atomic_exchange(&pool.taken, true)) {
        for (size_t index = 0; index < count; index++)
            task(context, index, 0);
        return;
    }
    pool.caller_processor = sched_getcpu();
    if (!pool.started)
        start_threads();
    pool.task = task;
    pool.context = context;
    pool.count = count;
    pool.next = 1; // the first is always the caller's, whose cache may still hold its data
    pool.generation++;
    announce(&pool.job_posted);
    task(context, 0, 0);
    take_tasks(0);
    pool.generation++;
    wait_until(has_inside, 0, &pool.job_left);
    pool.taken = false;
}
