cmake_minimum_required(VERSION 4.4)
project(Lockstep VERSION 0.1.0 LANGUAGES CXX)

set(LOCKSTEP_CUDA AUTO CACHE STRING "Build the CUDA backend: ON, OFF, or AUTO if it can be")
option(LOCKSTEP_TESTS "Build the tests" OFF)
option(LOCKSTEP_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "Lockstep needs GCC 16, and ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_VERSION}; ./run build brings its own")
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
add_link_options(LINKER:--as-needed)
# Most of a file's time goes on the same few templates, which files then share.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)

include(GNUInstallDirs)
# The run path also leads to the MPI and CUDA modules. One serves both trees, because CMake would pad
# a separate one with empty entries, which load libraries from the working directory.
set(CMAKE_INSTALL_RPATH "$ORIGIN;$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

include(cmake/Dependencies.cmake)
include(cmake/Cuda.cmake)
include(cmake/Library.cmake)

set(folders core runtime layers comm data cluster formats train launch)
foreach(folder ${folders})
  add_subdirectory(${folder})
endforeach()
include(cmake/Install.cmake)

if(LOCKSTEP_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
