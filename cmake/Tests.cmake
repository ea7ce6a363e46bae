# SPDX-License-Identifier: Apache-2.0
# Each tests/FOLDER/test_NAME.c is one cmocka program, linked with tests/support.
if(NOT GATEMILL_TESTS)
  return()
endif()
enable_testing()

file(GLOB support_sources CONFIGURE_DEPENDS tests/support/*.c)
add_library(gatemill_test_support STATIC ${support_sources})
target_include_directories(gatemill_test_support PUBLIC tests)
target_link_libraries(gatemill_test_support PUBLIC gatemill_core cmocka)
target_compile_definitions(gatemill_test_support PUBLIC $<$<BOOL:${GATEMILL_SIM}>:GATEMILL_SIM>)

file(GLOB test_sources CONFIGURE_DEPENDS tests/*/test_*.c)
foreach(source IN LISTS test_sources)
  string(REGEX REPLACE ".*/([^/]+)/test_([^/]+)\\.c$" "\\1_\\2" name ${source})
  add_executable(test_${name} ${source})
  target_link_libraries(test_${name} PRIVATE gatemill_test_support)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)
endforeach()
