# SPDX-License-Identifier: Apache-2.0
# Installed files find each other by relative paths, so any prefix works and may be moved.
set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Where libraries go, under the prefix")
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(TARGETS gatemill EXPORT gatemill INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(TARGET gatemill_command PROPERTY INSTALL_RPATH $ORIGIN/${lib_from_bin})
install(TARGETS gatemill_command)

# The library loads the simulator's modules from its own folder.
get_directory_property(targets BUILDSYSTEM_TARGETS)
foreach(target IN LISTS targets)
  if(target MATCHES "^gatemill-sim-" AND NOT target MATCHES "^gatemill-sim-test-")
    install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
  endif()
endforeach()

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gatemill)
install(EXPORT gatemill FILE gatemill-config.cmake NAMESPACE gatemill:: DESTINATION ${cmake_folder})
write_basic_package_version_file(package/gatemill-config-version.cmake
  COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/gatemill-config-version.cmake
  DESTINATION ${cmake_folder})

file(RELATIVE_PATH prefix_from_pkgconfig
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" prefix_from_pkgconfig ${prefix_from_pkgconfig})
configure_file(cmake/package/gatemill.pc.in package/gatemill.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/gatemill.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
