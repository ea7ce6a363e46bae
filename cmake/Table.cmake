# SPDX-License-Identifier: Apache-2.0
# fast_float reads numbers and Dragonbox writes them. Both are only headers, the same for every
# processor, so a cross build takes them from the host.
find_path(FAST_FLOAT_INCLUDE_DIR fast_float/fast_float.h REQUIRED NO_CMAKE_FIND_ROOT_PATH)
file(GLOB dragonbox_folders /usr/include/dragonbox-* /usr/local/include/dragonbox-*)
find_path(DRAGONBOX_INCLUDE_DIR dragonbox/dragonbox.h PATHS ${dragonbox_folders}
  REQUIRED NO_CMAKE_FIND_ROOT_PATH)
set_source_files_properties(src/table/decimal.cpp PROPERTIES COMPILE_OPTIONS
  "-fno-exceptions;-fno-rtti;-idirafter${FAST_FLOAT_INCLUDE_DIR};-idirafter${DRAGONBOX_INCLUDE_DIR}")

if(GATEMILL_TESTS)
  add_executable(copy_table tests/table/copy_table.c)
  target_link_libraries(copy_table PRIVATE gatemill_core)
endif()
