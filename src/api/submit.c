// SPDX-License-Identifier: Apache-2.0
// gm_submit and gm_wait: a ring of calls, and the thread that works through it.
#include "api/session.h"

#include "base/memory.h"
#include "base/status.h"
#include "base/thread.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct submitted_call {
    gm_rows rows;
    gm_outputs outputs;
    gm_status status;
    gm_outcome outcome;
    char error[GM_MESSAGE_BYTES];
} submitted_call;

struct gm_backlog {
    gm_session *session;
    pid_t process; // a forked child has this memory, but not the thread
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool is_closing;
    unsigned submitted, finished, collected; // calls so far
    submitted_call calls[GM_MAX_SUBMITTED];
};

static void *work_through(void *argument) {
    gm_backlog *backlog = argument;
    pthread_mutex_lock(&backlog->lock);
    while (!backlog->is_closing) {
        if (backlog->finished == backlog->submitted) {
            pthread_cond_wait(&backlog->changed, &backlog->lock);
            continue;
        }
        submitted_call *call = &backlog->calls[backlog->finished % GM_MAX_SUBMITTED];
        pthread_mutex_unlock(&backlog->lock);
        call->status =
            gm_session_execute(backlog->session, &call->rows, &call->outputs, &call->outcome);
        if (call->status != GM_OK)
            snprintf(call->error, sizeof call->error, "%s", gm_last_error());
        pthread_mutex_lock(&backlog->lock);
        backlog->finished++;
        pthread_cond_broadcast(&backlog->changed);
    }
    pthread_mutex_unlock(&backlog->lock);
    return NULL;
}

static gm_backlog *own_backlog(gm_session *session) {
    gm_backlog *backlog = session->backlog;
    return backlog && backlog->process == getpid() ? backlog : NULL;
}

static gm_status start_backlog(gm_session *session) {
    gm_backlog *backlog = gm_alloc(1, sizeof *backlog);
    if (!backlog)
        return GM_OUT_OF_MEMORY();
    backlog->session = session;
    backlog->process = getpid();
    pthread_mutex_init(&backlog->lock, NULL);
    pthread_cond_init(&backlog->changed, NULL);
    int error = gm_thread_start(&backlog->thread, work_through, backlog);
    if (error) {
        free(backlog);
        return GM_FAIL(GM_ERROR_MEMORY, "cannot start a thread: %s", strerror(error));
    }
    gm_backlog_free(atomic_exchange(&session->backlog, backlog));
    return GM_OK;
}

void gm_backlog_free(gm_backlog *backlog) {
    if (backlog && backlog->process == getpid()) {
        pthread_mutex_lock(&backlog->lock);
        backlog->is_closing = true;
        pthread_cond_broadcast(&backlog->changed);
        pthread_mutex_unlock(&backlog->lock);
        pthread_join(backlog->thread, NULL);
        pthread_cond_destroy(&backlog->changed);
        pthread_mutex_destroy(&backlog->lock);
    }
    free(backlog);
}

gm_status gm_submit(gm_session *session, const gm_rows *rows, const gm_outputs *outputs) {
    gm_rows accepted;
    GM_TRY(gm_session_accept(session, rows, outputs, &accepted));
    if (!own_backlog(session)) {
        pthread_mutex_lock(&session->lock);
        gm_status status = own_backlog(session) ? GM_OK : start_backlog(session);
        pthread_mutex_unlock(&session->lock);
        GM_TRY(status);
    }
    gm_backlog *backlog = session->backlog;
    pthread_mutex_lock(&backlog->lock);
    bool has_room = backlog->submitted - backlog->collected < GM_MAX_SUBMITTED;
    if (has_room) {
        submitted_call *call = &backlog->calls[backlog->submitted++ % GM_MAX_SUBMITTED];
        call->rows = accepted;
        call->outputs = *outputs;
        pthread_cond_broadcast(&backlog->changed);
    }
    pthread_mutex_unlock(&backlog->lock);
    return has_room ? GM_OK
                    : GM_FAIL(GM_ERROR_USAGE, "%d calls are submitted already; call gm_wait first",
                              GM_MAX_SUBMITTED);
}

static gm_status nothing_to_wait_for(void) {
    return GM_FAIL(GM_ERROR_USAGE, "there is no call to wait for; call gm_submit first");
}

gm_status gm_wait(gm_session *session) {
    gm_backlog *backlog = own_backlog(session);
    if (!backlog)
        return nothing_to_wait_for();
    pthread_mutex_lock(&backlog->lock);
    while (backlog->collected == backlog->finished && backlog->finished != backlog->submitted)
        pthread_cond_wait(&backlog->changed, &backlog->lock);
    gm_status status = GM_OK;
    if (backlog->collected == backlog->finished) {
        status = nothing_to_wait_for();
    } else {
        const submitted_call *call = &backlog->calls[backlog->collected++ % GM_MAX_SUBMITTED];
        status = call->status;
        if (status == GM_OK)
            session->last = call->outcome;
        else
            gm_set_error("%s", call->error);
    }
    pthread_mutex_unlock(&backlog->lock);
    return status;
}
