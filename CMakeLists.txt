# SPDX-License-Identifier: Apache-2.0
cmake_minimum_required(VERSION 3.20)
project(gatemill VERSION 0.1.0 LANGUAGES C CXX)

option(GATEMILL_SIM "Build the simulator, which needs Verilator" ON)
option(GATEMILL_TESTS "Build the tests, which need cmocka" OFF)
option(GATEMILL_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

# What all our own code is compiled with. Fused multiply-adds are written out where they are wanted:
# the compiler's own would change float64 results from one processor to the next.
add_library(gatemill_options INTERFACE)
target_compile_definitions(gatemill_options INTERFACE _GNU_SOURCE _FILE_OFFSET_BITS=64)
target_compile_options(gatemill_options INTERFACE
  -Wall -Wextra -Wshadow -Wvla -ffp-contract=off -fno-math-errno
  $<$<BOOL:${GATEMILL_WERROR}>:-Werror>)
target_include_directories(gatemill_options INTERFACE include)

# The library's objects with their inner headers; the tests link these too.
file(GLOB core_sources CONFIGURE_DEPENDS src/*/*.c src/*/*.cpp)
add_library(gatemill_core STATIC ${core_sources})
target_include_directories(gatemill_core PUBLIC src)
target_link_libraries(gatemill_core
  PUBLIC gatemill_options Threads::Threads ZLIB::ZLIB m ${CMAKE_DL_LIBS})

file(GLOB parts CONFIGURE_DEPENDS cmake/*.cmake)
list(FILTER parts EXCLUDE REGEX "/Install\\.cmake$")
foreach(part IN LISTS parts)
  include(${part})
endforeach()
include(cmake/Install.cmake) # last, as it names the others' targets
