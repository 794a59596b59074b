find_package(OpenMP REQUIRED)
find_package(Threads REQUIRED)

find_package(dnnl 3 CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(fmt 10 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(yaml-cpp 0.8 CONFIG REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(JPEG REQUIRED)
find_package(PNG 1.6.32 REQUIRED)
find_package(ZLIB REQUIRED)

# Only protobuf's own package knows of Abseil; distributions that predate both lack it.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()

# Defines `target` for a library that ships no CMake package.
function(lockstep_import target library include_dir)
  add_library(${target} SHARED IMPORTED)
  set_target_properties(${target} PROPERTIES
    IMPORTED_LOCATION "${library}" INTERFACE_INCLUDE_DIRECTORIES "${include_dir}")
endfunction()

foreach(name hwloc lmdb xxhash)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  find_path(${name}_INCLUDE_DIR ${name}.h REQUIRED)
  lockstep_import(${name}::${name} "${${name}_LIBRARY}" "${${name}_INCLUDE_DIR}")
endforeach()
# Some builds of LMDB have no soname, and linking one by its path would fix that path for good.
set_target_properties(lmdb::lmdb PROPERTIES IMPORTED_NO_SONAME ON)
