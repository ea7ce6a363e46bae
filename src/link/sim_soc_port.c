// SPDX-License-Identifier: Apache-2.0
#include "link/sim_soc_port.h"

#include <math.h>
#include <string.h>

enum {
    REQUESTS,
    BEATS
};

gm_sim_port gm_sim_port_make(const gm_board *board, unsigned stall_seed) {
    double hertz = board->engine->clock_khz * 1e3;
    return (gm_sim_port){
        .latency = (unsigned)lround(board->memory_read_seconds * hertz),
        .stall_seed = stall_seed,
        .pace = {.beats_a_cycle = board->memory_bytes_a_second / hertz / GM_AVALON_BEAT_BYTES}};
}

bool gm_sim_port_require(gm_sim_port *port, bool holds, const char *violation) {
    if (!holds && !port->violation)
        port->violation = violation;
    return holds;
}

static bool flows(const gm_sim_port *port, unsigned channel) {
    return !port->is_dead && !gm_sim_stalls(port->stall_seed, channel, port->cycle);
}

static void serve(gm_sim_port *port, gm_avalon_master_pins *pins) {
    gm_sim_port_burst *burst = &port->bursts[port->served % GM_SIM_PORT_BURSTS];
    bool is_due = port->served != port->asked && burst->due <= port->cycle && flows(port, BEATS);
    pins->readdatavalid = false;
    if (!gm_sim_pace_grants(&port->pace, is_due))
        return;
    uint8_t *beat =
        port->reach(port, burst->address + burst->served * GM_AVALON_BEAT_BYTES, burst->writes);
    pins->readdatavalid = !burst->writes;
    if (beat && burst->writes)
        memcpy(beat, burst->data[burst->served], GM_AVALON_BEAT_BYTES);
    else if (beat)
        memcpy(pins->readdata, beat, GM_AVALON_BEAT_BYTES);
    port->last_beat_cycle = port->cycle;
    if (++burst->served == burst->beats) {
        burst->taken = 0;
        port->served++;
    }
}

static void take(gm_sim_port *port, const gm_avalon_master_pins *pins) {
    const struct gm_avalon_request *request = &pins->request;
    gm_sim_port_burst *burst = &port->bursts[port->asked % GM_SIM_PORT_BURSTS];
    if (!gm_sim_port_require(
            port,
            request->read != request->write && request->burstcount - 1U < GM_SIM_PORT_BEATS &&
                request->address % GM_AVALON_BEAT_BYTES == 0 && request->byteenable == UINT16_MAX,
            "an Avalon request was not one read or write of 1 to 16 whole beats"))
        return;
    if (burst->taken) {
        gm_sim_port_require(port,
                            request->write && request->address == burst->address &&
                                request->burstcount == burst->beats,
                            "an Avalon write burst was cut short, or changed under way");
    } else {
        burst->address = request->address;
        burst->beats = request->burstcount;
        burst->writes = request->write;
        burst->served = 0;
    }
    if (burst->writes)
        memcpy(burst->data[burst->taken++], pins->writedata, GM_AVALON_BEAT_BYTES);
    burst->due = port->cycle + port->latency;
    port->asked += !burst->writes || burst->taken == burst->beats;
}

static bool holds_still(const gm_avalon_master_pins *before, const gm_avalon_master_pins *after) {
    const struct gm_avalon_request *old = &before->request, *new = &after->request;
    return old->read == new->read && old->write == new->write && old->address == new->address &&
           old->burstcount == new->burstcount &&
           (old->read || memcmp(before->writedata, after->writedata, GM_AVALON_BEAT_BYTES) == 0);
}

void gm_sim_port_step(gm_sim_port *port, gm_avalon_master_pins *pins) {
    port->cycle++;
    serve(port, pins);
    if (port->waiting.waitrequest)
        gm_sim_port_require(port, holds_still(&port->waiting, pins),
                            "an Avalon request changed while it waited");
    port->waiting.waitrequest = false;
    pins->waitrequest = port->asked - port->served == GM_SIM_PORT_BURSTS || !flows(port, REQUESTS);
    if (!pins->request.read && !pins->request.write)
        return;
    if (pins->waitrequest)
        port->waiting = *pins;
    else
        take(port, pins);
}
