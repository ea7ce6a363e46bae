# SPDX-License-Identifier: Apache-2.0
# Debian's cross compiler for ${triplet}, with the libraries that `scripts/setup ${architecture}`
# unpacks. Tests run under qemu-user, as ${qemu_cpu}.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_C_COMPILER ${triplet}-gcc)
set(CMAKE_CXX_COMPILER ${triplet}-g++)

get_filename_component(sysroot ${CMAKE_CURRENT_LIST_DIR}/../../build/sysroot/${architecture} ABSOLUTE)
set(CMAKE_FIND_ROOT_PATH ${sysroot})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

set(library_path ${sysroot}/usr/lib/${triplet}:${sysroot}/lib/${triplet})
set(CMAKE_C_FLAGS_INIT "${processor_flags} -isystem ${sysroot}/usr/include")
set(CMAKE_CXX_FLAGS_INIT "${CMAKE_C_FLAGS_INIT}")
set(CMAKE_EXE_LINKER_FLAGS_INIT "-L${sysroot}/usr/lib/${triplet} -Wl,-rpath-link,${library_path}")
set(CMAKE_SHARED_LINKER_FLAGS_INIT "${CMAKE_EXE_LINKER_FLAGS_INIT}")
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-${CMAKE_SYSTEM_PROCESSOR} -cpu ${qemu_cpu}
  -L /usr/${triplet} -E LD_LIBRARY_PATH=/usr/${triplet}/lib:${library_path})
