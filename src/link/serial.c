// SPDX-License-Identifier: Apache-2.0
// Each direction is a stream of words, of which a window is on the line at once. A spoilt frame is
// dropped. When a later one shows the gap, or nothing moves for a while, the host starts a new
// attempt, in which both sides send again all that the other has not confirmed.
// The line is far slower than anything else that the host does, so only `finish` moves data.
#include "link/serial.h"

#include "base/memory.h"
#include "base/status.h"
#include "link/host_buffer.h"
#include "link/serial_frame.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    WORD_BYTES = 4,
    LEAST_FRAME_WORDS = 8,
    READ_BYTES = 4096,
};
static const double CONNECT_SECONDS = 1;
// A USB adapter holds a short reply back for up to 16 ms.
static const double ADAPTER_SECONDS = 0.03;

// A transfer, and where it lies in the two streams.
typedef struct placed {
    const gm_transfer *transfer;
    uint64_t first, end, reply_first, reply_end;
} placed;

typedef struct conversation {
    uint32_t session;
    bool is_open; // the board has answered in this session
    uint64_t started, finished;
    placed transfers[GM_LINK_DEPTH];

    // In words. Each stream has an end, up to which transfers have been started.
    uint64_t confirmed, sent, limit, end;
    uint64_t received, reply_end;

    uint8_t attempt;
    size_t frame_words; // fewer while frames get spoilt
    bool is_due;        // the board has not been told the latest
    bool has_heard;
    double moved_at, tried_at;

    gm_serial_frame_decoder decoder;
    size_t line_bytes, line_sent;
    uint8_t line[GM_SERIAL_FRAME_LINE_BYTES];
} conversation;

typedef struct serial_link {
    gm_link link;
    gm_system *system;
    int port;
    unsigned baud;
    conversation talk;
} serial_link;

static double now(gm_link *link) {
    gm_system *system = ((serial_link *)link)->system;
    return system->now(system);
}

// ---- Sending ------------------------------------------------------------------------------------

// Copies the next words to send, up to the end of their transfer, and returns how many that is.
static size_t gather(const conversation *talk, size_t most, uint32_t *payload) {
    uint64_t index = talk->finished;
    while (talk->transfers[index % GM_LINK_DEPTH].end <= talk->sent)
        index++;
    const placed *from = &talk->transfers[index % GM_LINK_DEPTH];
    size_t words = (size_t)GM_MIN(most, from->end - talk->sent);
    uint64_t skipped = (talk->sent - from->first) * WORD_BYTES;
    size_t copied = 0;
    for (const gm_piece *piece = from->transfer->pieces; copied < words * WORD_BYTES; piece++) {
        size_t offset = (size_t)GM_MIN(skipped, piece->bytes);
        size_t bytes = GM_MIN(piece->bytes - offset, words * WORD_BYTES - copied);
        memcpy((uint8_t *)payload + copied, piece->buffer->data + piece->offset + offset, bytes);
        skipped -= offset;
        copied += bytes;
    }
    return words;
}

// Whether there is anything to say.
static bool prepare_frame(conversation *talk) {
    size_t words = (size_t)GM_MIN(talk->frame_words, GM_MIN(talk->limit, talk->end) - talk->sent);
    if (!words && !talk->is_due)
        return false;
    // Under heavy noise this shortens the board's frames too. It shrinks only with a new attempt.
    size_t reply_window = talk->frame_words * talk->frame_words / LEAST_FRAME_WORDS;
    gm_serial_frame frame;
    frame.header = (gm_serial_frame_header){
        .position = (uint16_t)talk->sent,
        .received = (uint16_t)talk->received,
        .attempt = talk->attempt,
        .flags = talk->is_open ? 0 : GM_UART_FLAG_OPENS,
        .limit = (uint16_t)GM_MIN(talk->reply_end, talk->received + reply_window),
        .session = talk->session,
    };
    words = words ? gather(talk, words, frame.payload) : 0;
    talk->sent += words;
    talk->line_bytes = gm_serial_frame_encode(&frame, words, talk->line);
    talk->line_sent = 0;
    talk->is_due = false;
    return true;
}

static gm_status port_fault(int error) {
    return GM_FAIL(GM_ERROR_DEVICE, "the port has failed (%s); check the board's cable",
                   strerror(error));
}

static gm_status send_frames(serial_link *own) {
    conversation *talk = &own->talk;
    while (talk->line_sent < talk->line_bytes || prepare_frame(talk)) {
        ssize_t bytes = own->system->write(own->system, own->port, talk->line + talk->line_sent,
                                           talk->line_bytes - talk->line_sent);
        if (bytes <= 0)
            return !bytes || errno == EAGAIN || errno == EINTR ? GM_OK : port_fault(errno);
        talk->line_sent += (size_t)bytes;
    }
    return GM_OK;
}

static void try_again(conversation *talk, double time) {
    talk->attempt++;
    talk->sent = talk->confirmed;
    talk->frame_words = GM_MAX(talk->frame_words / 2, LEAST_FRAME_WORDS);
    talk->is_due = true;
    talk->tried_at = time;
}

// ---- Receiving ----------------------------------------------------------------------------------

// The position that is nearest to `near`.
static uint64_t unwrap(uint16_t position, uint64_t near) {
    return near + (uint64_t)(int64_t)(int16_t)(position - near);
}

static void scatter(conversation *talk, const uint32_t *payload, uint64_t first, uint64_t end) {
    for (uint64_t index = talk->finished; talk->received < end; index++) {
        const placed *to = &talk->transfers[index % GM_LINK_DEPTH];
        if (to->reply_end <= talk->received)
            continue;
        const gm_piece *reply = &to->transfer->reply;
        size_t words = (size_t)(GM_MIN(end, to->reply_end) - talk->received);
        memcpy(reply->buffer->data + reply->offset +
                   (talk->received - to->reply_first) * WORD_BYTES,
               payload + (talk->received - first), words * WORD_BYTES);
        talk->received += words;
        talk->is_due = true;
    }
}

static gm_status take_frame(conversation *talk, const gm_serial_frame *frame, size_t words,
                            double time) {
    const gm_serial_frame_header *header = &frame->header;
    if (!(header->flags & GM_UART_FLAG_FROM_BOARD))
        return GM_OK;
    if (header->session != talk->session)
        return talk->is_open ? GM_FAIL(GM_ERROR_DEVICE,
                                       "the board has restarted, or another program has opened it")
                             : GM_OK;
    uint64_t confirmed = unwrap(header->received, talk->confirmed);
    uint64_t limit = unwrap(header->limit, talk->confirmed);
    uint64_t first = unwrap(header->position, talk->received);
    uint64_t end = GM_MIN(first + words, talk->reply_end);
    if (confirmed < talk->confirmed || confirmed > GM_MIN(talk->limit, talk->end) ||
        limit < talk->limit)
        return GM_FAIL(GM_ERROR_DEVICE, "the board's frame contradicts the ones before it");

    bool has_gap = first > talk->received;
    if (confirmed > talk->confirmed || limit > talk->limit || (!has_gap && end > talk->received)) {
        talk->moved_at = talk->tried_at = time;
        talk->frame_words = GM_MIN(talk->frame_words + 2, GM_SERIAL_FRAME_WORDS);
    }
    talk->is_open = true;
    talk->confirmed = confirmed;
    talk->sent = GM_MAX(talk->sent, confirmed);
    talk->limit = limit;
    if (!has_gap)
        scatter(talk, frame->payload, first, end);
    if (header->attempt == talk->attempt && (has_gap || header->flags & GM_UART_FLAG_MISSED))
        try_again(talk, time);
    return GM_OK;
}

static gm_status receive_frames(serial_link *own) {
    conversation *talk = &own->talk;
    uint8_t line[READ_BYTES];
    ssize_t bytes = own->system->read(own->system, own->port, line, sizeof line);
    if (bytes <= 0)
        return bytes && (errno == EAGAIN || errno == EINTR) ? GM_OK
                                                            : port_fault(bytes ? errno : EIO);
    talk->has_heard = true;
    for (size_t index = 0, words = 0; index < (size_t)bytes; index++)
        if (gm_serial_frame_decode(&talk->decoder, line[index], &words))
            GM_TRY(take_frame(talk, &talk->decoder.frame, words, now(&own->link)));
    return GM_OK;
}

// ---- Waiting ------------------------------------------------------------------------------------

static gm_status time_out(const serial_link *own, double timeout) {
    if (own->talk.is_open)
        return GM_FAIL(GM_ERROR_TIMEOUT,
                       "no word has moved for %g%s seconds; check the board and its cable", timeout,
                       own->link.is_simulated ? " simulated" : "");
    return GM_FAIL(
        GM_ERROR_TIMEOUT, "%s at %u baud; check the port, and that the board holds its bitstream",
        own->talk.has_heard ? "what answers is no Gatemill board" : "nothing answers", own->baud);
}

// Until the board has answered, confirmed the words before `end` and sent those before `reply_end`.
// A transfer may take minutes, so the timeout counts from the last word that moved.
static gm_status converse(serial_link *own, uint64_t end, uint64_t reply_end, double timeout) {
    conversation *talk = &own->talk;
    double window_seconds =
        (double)GM_UART_WINDOW_WORDS * WORD_BYTES * GM_SERIAL_BYTE_BITS / own->baud;
    double time = talk->moved_at = talk->tried_at = now(&own->link);
    while (!talk->is_open || talk->confirmed < end || talk->received < reply_end) {
        double deadline = talk->moved_at + window_seconds + timeout;
        if (time >= deadline)
            return time_out(own, timeout);
        if (time >= talk->tried_at + window_seconds + ADAPTER_SECONDS)
            try_again(talk, time);
        GM_TRY(send_frames(own));
        struct pollfd port = {own->port,
                              talk->line_sent < talk->line_bytes ? POLLIN | POLLOUT : POLLIN, 0};
        double until = GM_MIN(deadline, talk->tried_at + window_seconds + ADAPTER_SECONDS);
        if (own->system->poll(own->system, &port, 1, until - time) > 0 && port.revents & ~POLLOUT)
            GM_TRY(receive_frames(own));
        time = now(&own->link);
    }
    return GM_OK;
}

// ---- The link -----------------------------------------------------------------------------------

static gm_status start(gm_link *link, const gm_transfer *transfer, double timeout) {
    (void)timeout;
    conversation *talk = &((serial_link *)link)->talk;
    placed *next = &talk->transfers[talk->started++ % GM_LINK_DEPTH];
    *next = (placed){transfer, .first = talk->end, .reply_first = talk->reply_end};
    for (size_t piece = 0; piece < transfer->piece_count; piece++)
        talk->end += transfer->pieces[piece].bytes / WORD_BYTES;
    talk->reply_end += transfer->reply.bytes / WORD_BYTES;
    next->end = talk->end;
    next->reply_end = talk->reply_end;
    talk->is_due = true;
    return GM_OK;
}

static gm_status finish(gm_link *link, const gm_transfer *transfer, double timeout) {
    (void)transfer;
    serial_link *own = (serial_link *)link;
    const placed *oldest = &own->talk.transfers[own->talk.finished % GM_LINK_DEPTH];
    GM_TRY(converse(own, oldest->end, oldest->reply_end, timeout));
    own->talk.finished++;
    return GM_OK;
}

// A new session resets the kernel, and tells its frames from any that are still on their way.
static gm_status reset(gm_link *link, double timeout) {
    serial_link *own = (serial_link *)link;
    uint32_t session = own->talk.session + 1;
    own->talk = (conversation){
        .session = session ? session : 1, .frame_words = GM_SERIAL_FRAME_WORDS, .is_due = true};
    return converse(own, 0, 0, GM_MIN(timeout, CONNECT_SECONDS));
}

static void close_link(gm_link *link) {
    serial_link *own = (serial_link *)link;
    own->system->close(own->system, own->port);
    own->system->destroy(own->system);
    free(own);
}

gm_status gm_serial_connect(gm_system *system, int port, unsigned baud, const char *name,
                            gm_link **link) {
    static const gm_link_ops ops = {
        gm_host_allocate, gm_host_release, gm_host_publish, start, finish, reset, now, close_link};
    serial_link *made = calloc(1, sizeof *made);
    if (!made) {
        system->close(system, port);
        system->destroy(system);
        return GM_OUT_OF_MEMORY();
    }
    made->link = (gm_link){.ops = &ops, .is_simulated = system->is_model, .units = 1};
    snprintf(made->link.name, sizeof made->link.name, "%s", name);
    made->system = system;
    made->port = port;
    made->baud = baud;
    gm_status status = GM_OK;
    // A simulated board is new, and its runs should repeat.
    if (!system->is_model && getentropy(&made->talk.session, sizeof made->talk.session) != 0)
        status = GM_FAIL(GM_ERROR_IO, "the system gives no random number: %s", strerror(errno));
    if (status == GM_OK)
        status = reset(&made->link, CONNECT_SECONDS);
    if (status == GM_OK)
        *link = &made->link;
    else
        close_link(&made->link);
    return status;
}
