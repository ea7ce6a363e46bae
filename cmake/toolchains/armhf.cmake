# SPDX-License-Identifier: Apache-2.0
# The DE10-Nano's Cortex-A9. NEON is left to src/cpu/simd, which is chosen at run time.
set(CMAKE_SYSTEM_PROCESSOR arm)
set(architecture armhf)
set(triplet arm-linux-gnueabihf)
set(processor_flags "-mtune=cortex-a9 -Wno-psabi")
set(qemu_cpu cortex-a9)
include(${CMAKE_CURRENT_LIST_DIR}/debian-cross.cmake)
