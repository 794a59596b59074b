add_library(lockstep_warnings INTERFACE)
target_compile_options(lockstep_warnings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wnon-virtual-dtor>")
if(LOCKSTEP_WERROR)
  target_compile_options(lockstep_warnings INTERFACE
    $<$<COMPILE_LANGUAGE:CXX>:-Werror>
    "$<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings;-Xptxas=--warn-on-spills>")
endif()

# For the targets that have vector loops.
add_library(lockstep_vectors INTERFACE)
target_link_libraries(lockstep_vectors INTERFACE hwy::hwy)
# Without fused multiply-adds an update gives the same bits on every instruction set, so replicas
# stay identical on a cluster of mixed nodes.
target_compile_options(lockstep_vectors INTERFACE -ffp-contract=off -fno-trapping-math)
# The formulas need operators on vectors, which SVE lacks. The other sets would add only build time.
target_compile_definitions(lockstep_vectors INTERFACE
  "HWY_DISABLED_TARGETS=(HWY_ALL_SVE|HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2)")

# Compiles the .proto files under this folder into `target`. They are apart, because generated code
# is not held to the project's warnings. `runtime` is libprotobuf or libprotobuf-lite.
function(lockstep_messages target runtime)
  file(GLOB_RECURSE protos CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.proto)
  add_library(${target} STATIC)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  foreach(proto ${protos})
    string(REGEX REPLACE proto$ pb stem ${proto})
    add_custom_command(OUTPUT ${stem}.cc ${stem}.h DEPENDS ${proto}
      COMMAND protobuf::protoc --cpp_out=${PROJECT_BINARY_DIR} -I${PROJECT_SOURCE_DIR}
              ${CMAKE_CURRENT_SOURCE_DIR}/${proto}
      VERBATIM)
    target_sources(${target} PRIVATE ${stem}.cc)
  endforeach()
  target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}>)
  target_link_libraries(${target} PUBLIC protobuf::${runtime})
endfunction()

# Defines lockstep::NAME, a static library whose includes start at the top of the tree. Without
# SOURCES, it has every .cpp under this folder.
function(lockstep_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  if(NOT arg_SOURCES)
    file(GLOB_RECURSE arg_SOURCES CONFIGURE_DEPENDS *.cpp)
  endif()
  add_library(lockstep_${name} STATIC ${arg_SOURCES})
  foreach(source ${arg_SOURCES})
    # Highway has such a file include itself, once for each instruction set.
    file(STRINGS ${source} dispatches REGEX "hwy/foreach_target.h")
    if(dispatches)
      set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    endif()
  endforeach()
  add_library(lockstep::${name} ALIAS lockstep_${name})
  target_include_directories(lockstep_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_link_libraries(lockstep_${name}
    PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE} lockstep_warnings)
endfunction()
