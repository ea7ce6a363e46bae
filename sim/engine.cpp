// SPDX-License-Identifier: Apache-2.0
// The Verilated engine behind the table of stream_kernel.h.
#include "Vengine.h"
#include "instance.hpp"
#include "stream_kernel.h"

#include <cstring>

namespace {

constexpr unsigned STREAM_BYTES = sizeof(Vengine::s_axis_tdata);

using Engine = Instance<Vengine>;

void tick(void *instance, gm_stream_pins *pins) {
    Vengine &engine = Engine::of(instance);
    engine.rst = pins->reset;
    engine.s_axis_tvalid = pins->in_valid;
    engine.m_axis_tready = pins->out_ready;
    std::memcpy(static_cast<void *>(&engine.s_axis_tdata), pins->in_data, STREAM_BYTES);
    engine.clk = 0;
    engine.eval();
    engine.clk = 1;
    engine.eval();
    pins->in_ready = engine.s_axis_tready;
    pins->out_valid = engine.m_axis_tvalid;
    pins->out_last = engine.m_axis_tlast;
    std::memcpy(pins->out_data, &engine.m_axis_tdata, STREAM_BYTES);
}

} // namespace

extern "C" __attribute__((visibility("default"))) const gm_stream_kernel gm_stream_kernel_1 = {
    STREAM_BYTES, Engine::create, tick, Engine::destroy, nullptr};
