# SPDX-License-Identifier: Apache-2.0
# What tests/rigs/test_avx512.py preloads into the kernel tests.
if(GATEMILL_TESTS AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64")
  add_library(watch_instructions MODULE tests/rigs/watch_instructions.c)
  target_link_libraries(watch_instructions PRIVATE gatemill_options)
  set_target_properties(watch_instructions PROPERTIES PREFIX "" C_VISIBILITY_PRESET default)
endif()
