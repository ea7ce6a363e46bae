// SPDX-License-Identifier: Apache-2.0
// A Verilated design behind a void pointer. Its registers and memories start with random bits.
#pragma once

#include <memory>
#include <new>
#include <verilated.h>

template <typename Design> class Instance {
  public:
    static void *create() {
        try {
            return new Instance;
        } catch (const std::bad_alloc &) {
            return nullptr;
        }
    }

    static Design &of(void *instance) {
        return *static_cast<Instance *>(instance)->design;
    }

    static void destroy(void *instance) {
        delete static_cast<Instance *>(instance);
    }

  private:
    Instance() {
        context.threads(1);
        context.randReset(2);
        context.randSeed(1);
        design = std::make_unique<Design>(&context);
    }

    VerilatedContext context;
    std::unique_ptr<Design> design;
};
