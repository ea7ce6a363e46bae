# SPDX-License-Identifier: Apache-2.0
# Simulator modules: RTL compiled by Verilator, which the library loads on demand from its own folder.
target_include_directories(gatemill_core PUBLIC ${PROJECT_SOURCE_DIR})

file(GLOB engine_rtl CONFIGURE_DEPENDS rtl/common/*.sv rtl/engine/*.sv)
list(FILTER engine_rtl EXCLUDE REGEX "_pkg\\.sv$")
list(PREPEND engine_rtl
  ${PROJECT_SOURCE_DIR}/rtl/engine/gm_protocol_pkg.sv
  ${PROJECT_SOURCE_DIR}/rtl/engine/gm_timing_pkg.sv)

if(NOT GATEMILL_SIM)
  return()
endif()
find_package(verilator REQUIRED HINTS $ENV{VERILATOR_ROOT} /usr/share/verilator)
add_custom_target(lint_rtl)

# Builds libgatemill-sim-NAME.so from GLUE and the RTL under TOP, whose C++ class is PREFIX, and adds
# that RTL to lint_rtl.
function(add_simulator name)
  cmake_parse_arguments(arg "" "TOP;PREFIX" "GLUE;RTL;PARAMETERS" ${ARGN})
  list(TRANSFORM arg_PARAMETERS PREPEND -G)
  set(target gatemill-sim-${name})
  set(options -I${PROJECT_SOURCE_DIR}/rtl/engine ${arg_PARAMETERS})
  add_library(${target} MODULE ${arg_GLUE})
  verilate(${target} SOURCES ${arg_RTL} TOP_MODULE ${arg_TOP} PREFIX ${arg_PREFIX}
    OPT_FAST -O2 OPT_SLOW -O0 OPT_GLOBAL -O1
    VERILATOR_ARGS -O3 --x-assign fast --x-initial unique ${options})
  get_target_property(generated ${target} INCLUDE_DIRECTORIES)
  target_include_directories(${target} SYSTEM PRIVATE ${generated})
  target_link_libraries(${target} PRIVATE Threads::Threads)
  add_custom_target(lint_rtl_${name}
    ${VERILATOR_BIN} --lint-only -Wall --top-module ${arg_TOP} ${options} ${arg_RTL})
  add_dependencies(lint_rtl lint_rtl_${name})
endfunction()

function(add_engine_simulator name)
  add_simulator(${name} TOP gm_engine PREFIX Vengine
    GLUE ${PROJECT_SOURCE_DIR}/sim/engine.cpp RTL ${engine_rtl} PARAMETERS ${ARGN})
endfunction()

# One module for each shape of the board table.
set(shapes_file ${PROJECT_SOURCE_DIR}/src/board/shapes.def)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${shapes_file})
file(STRINGS ${shapes_file} shapes REGEX "^SHAPE")
foreach(shape IN LISTS shapes)
  string(REGEX MATCH "[a-z][a-z0-9]+" name ${shape})
  string(REGEX MATCHALL "\\.[a-z_]+ = [0-9]+" parameters ${shape})
  string(REGEX REPLACE "[. ]" "" parameters "${parameters}")
  string(TOUPPER "${parameters}" parameters)
  add_engine_simulator(${name} ${parameters})
endforeach()

if(GATEMILL_TESTS)
  # So small that models of a few dozen weights stream, split and spill.
  add_engine_simulator(test-tiny
    LANES=1 STREAM_BITS=32 WEIGHT_WORDS=8 PARAM_TILES=4 ROW_WORDS=8 TABLE_SLOTS=1
    SUM_WORDS=4 PERCEPTRON_INPUTS=16)
  add_engine_simulator(test-small
    LANES=2 STREAM_BITS=128 WEIGHT_WORDS=64 PARAM_TILES=16 ROW_WORDS=64 TABLE_SLOTS=2
    SUM_WORDS=16 PERCEPTRON_INPUTS=128)
endif()
