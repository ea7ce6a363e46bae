// SPDX-License-Identifier: Apache-2.0
// The Verilated engine behind the table of stream_kernel.h.
#include "Vengine.h"
#include "stream_kernel.h"

#include <cstring>
#include <memory>
#include <new>

namespace {

constexpr unsigned STREAM_BYTES = sizeof(Vengine::s_axis_tdata);

struct Instance {
    VerilatedContext context;
    std::unique_ptr<Vengine> engine;
};

void *create() {
    try {
        auto instance = std::make_unique<Instance>();
        instance->context.threads(1);
        instance->context.randReset(2);
        instance->context.randSeed(1);
        instance->engine = std::make_unique<Vengine>(&instance->context);
        return instance.release();
    } catch (const std::bad_alloc &) {
        return nullptr;
    }
}

void tick(void *instance, gm_stream_pins *pins) {
    Vengine &engine = *static_cast<Instance *>(instance)->engine;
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

void destroy(void *instance) {
    delete static_cast<Instance *>(instance);
}

} // namespace

extern "C" __attribute__((visibility("default")))
const gm_stream_kernel gm_stream_kernel_1 = {STREAM_BYTES, create, tick, destroy};
