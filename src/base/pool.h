// SPDX-License-Identifier: Apache-2.0
// The process's one pool of threads. It starts on first use, and again in a forked child.
#pragma once

#include <stddef.h>

// $GATEMILL_THREADS, or else the processors that this process may use. It never changes.
unsigned gm_pool_size(void);

// `worker` is below gm_pool_size(), and no two tasks of one call share it at the same time.
typedef void gm_task(void *context, size_t task, unsigned worker);

// Runs tasks 0 to count - 1, and returns when all are done. The caller works too, and alone where
// the pool is busy with another call. A task's gm_last_error stays in its own thread.
void gm_pool_run(size_t count, gm_task *task, void *context);
