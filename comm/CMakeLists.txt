lockstep_library(comm
  SOURCES cuda_loader.cpp dispatcher.cpp mpi_collective.cpp shared_collective.cpp stall.cpp
          watchdog.cpp world.cpp
  PUBLIC lockstep::runtime
  PRIVATE hwy::hwy MPI::MPI_CXX Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(cuda_loader.cpp PROPERTIES
  COMPILE_DEFINITIONS LOCKSTEP_WITH_CUDA=$<BOOL:${LOCKSTEP_WITH_CUDA}>)

if(LOCKSTEP_WITH_CUDA)
  add_library(lockstep_gpu MODULE cuda_module.cpp nccl_collective.cpp)
  target_link_libraries(lockstep_gpu PRIVATE lockstep::cuda lockstep_warnings NVIDIA::nccl)
  target_link_options(lockstep_gpu PRIVATE LINKER:--no-undefined)
  set_target_properties(lockstep_gpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  install(TARGETS lockstep_gpu LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
