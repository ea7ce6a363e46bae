# SPDX-License-Identifier: Apache-2.0
# Any 64-bit ARM. Tests run as a Cortex-A53, which has none of the later extensions.
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(architecture arm64)
set(triplet aarch64-linux-gnu)
set(qemu_cpu cortex-a53)
include(${CMAKE_CURRENT_LIST_DIR}/debian-cross.cmake)
