lockstep_library(comm
  SOURCES cuda_loader.cpp dispatcher.cpp stall.cpp waiting.cpp watchdog.cpp world.cpp
  PUBLIC lockstep::runtime
  PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(cuda_loader.cpp PROPERTIES
  COMPILE_DEFINITIONS LOCKSTEP_WITH_CUDA=$<BOOL:${LOCKSTEP_WITH_CUDA}>)

# Defines liblockstep_NAME.so, which a program loads by its run path when it first needs it.
function(lockstep_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PRIVATE")
  add_library(lockstep_${name} MODULE ${arg_SOURCES})
  target_link_libraries(lockstep_${name} PRIVATE ${arg_PRIVATE} lockstep_warnings)
  target_link_options(lockstep_${name} PRIVATE LINKER:--no-undefined)
  set_target_properties(lockstep_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  install(TARGETS lockstep_${name} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endfunction()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
lockstep_module(mpi
  SOURCES mpi/collective.cpp mpi/module.cpp mpi/shared_collective.cpp
  PRIVATE lockstep::core hwy::hwy MPI::MPI_CXX Threads::Threads)
if(LOCKSTEP_WITH_CUDA)
  lockstep_module(gpu
    SOURCES cuda_module.cpp nccl_collective.cpp
    PRIVATE lockstep::cuda NVIDIA::nccl)
endif()
