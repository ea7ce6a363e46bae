# SPDX-License-Identifier: Apache-2.0
# The examples see only the public header and the shared library.
function(add_example name source)
  add_executable(${name} examples/${source})
  target_link_libraries(${name} PRIVATE gatemill gatemill_options m)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
endfunction()

add_example(classify classify.c)
add_example(perceptron perceptron/host.c)
