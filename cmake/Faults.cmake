# SPDX-License-Identifier: Apache-2.0
# What tests/faults/test_faults.py preloads into the command. A sanitizer has its own allocator.
if(GATEMILL_TESTS AND NOT CMAKE_C_FLAGS MATCHES "-fsanitize")
  add_library(inject_faults MODULE tests/faults/inject_faults.c)
  target_link_libraries(inject_faults PRIVATE gatemill_options)
  target_include_directories(inject_faults PRIVATE tests)
  set_target_properties(inject_faults PROPERTIES PREFIX "")
endif()
