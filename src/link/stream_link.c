// SPDX-License-Identifier: Apache-2.0
// A stream as a link of one unit, whose buffers are ordinary memory.
#include "link/stream.h"

#include "base/memory.h"
#include "base/status.h"
#include "link/host_buffer.h"

#include <stdio.h>

typedef struct stream_link {
    gm_link link;
    gm_duplex *stream;
    unsigned started;
    struct iovec parts[GM_LINK_DEPTH][GM_MAX_PIECES];
} stream_link;

static gm_duplex *stream_of(gm_link *link) {
    return ((stream_link *)link)->stream;
}

static struct iovec span_of(const gm_piece *piece) {
    return (struct iovec){piece->buffer->data + piece->offset, piece->bytes};
}

static gm_status start(gm_link *link, const gm_transfer *transfer, double timeout) {
    (void)timeout;
    stream_link *own = (stream_link *)link;
    struct iovec *parts = own->parts[own->started++ % GM_LINK_DEPTH];
    for (size_t piece = 0; piece < transfer->piece_count; piece++)
        parts[piece] = span_of(&transfer->pieces[piece]);
    gm_exchange exchange = {parts, transfer->piece_count, true, span_of(&transfer->reply), NULL};
    return gm_duplex_start(own->stream, &exchange);
}

static gm_status finish(gm_link *link, const gm_transfer *transfer, double timeout) {
    (void)transfer;
    return gm_duplex_finish(stream_of(link), timeout);
}

static gm_status reset(gm_link *link, double timeout) {
    return gm_duplex_reset(stream_of(link), timeout);
}

static double now(gm_link *link) {
    return gm_duplex_now(stream_of(link));
}

static void close_link(gm_link *link) {
    gm_duplex_close(stream_of(link));
    free(link);
}

gm_status gm_duplex_link(gm_duplex *stream, const char *name, bool is_simulated, gm_link **link) {
    static const gm_link_ops ops = {
        gm_host_allocate, gm_host_release, gm_host_publish, start, finish, reset, now, close_link};
    stream_link *made = calloc(1, sizeof *made);
    if (!made) {
        gm_duplex_close(stream);
        return GM_OUT_OF_MEMORY();
    }
    made->link = (gm_link){.ops = &ops, .is_simulated = is_simulated, .units = 1};
    snprintf(made->link.name, sizeof made->link.name, "%s", name);
    made->stream = stream;
    *link = &made->link;
    return GM_OK;
}

gm_duplex *gm_duplex_of(gm_link *link) {
    return link->ops->start == start ? stream_of(link) : NULL;
}

gm_status gm_duplex_link_open(gm_duplex_opener *opener, const char *scheme, const gm_uri *uri,
                              gm_link **link) {
    GM_TRY(gm_uri_allow(uri, (const char *const[]){NULL}));
    gm_duplex *stream = NULL;
    GM_TRY(opener(gm_linux(), uri->target, &stream));
    char name[sizeof(*link)->name];
    snprintf(name, sizeof name, "%s%s%s", scheme, *uri->target ? ":" : "", uri->target);
    return gm_duplex_link(stream, name, false, link);
}
