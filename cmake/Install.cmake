# The shipped configs, and the library with its CMake package.
install(DIRECTORY configs DESTINATION ${CMAKE_INSTALL_DATADIR}/lockstep)
# The program finds them from the build folder too.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/shipped)
foreach(folder configs cluster)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${PROJECT_BINARY_DIR}/shipped/${folder} SYMBOLIC)
endforeach()

set(headers ${CMAKE_INSTALL_INCLUDEDIR}/lockstep)
install(DIRECTORY ${folders} DESTINATION ${headers} FILES_MATCHING PATTERN *.h PATTERN *.inc)

# MPI and the CUDA backend are not among them: they are modules.
foreach(name ${folders} cpu datum format_messages vectors warnings)
  set_target_properties(lockstep_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS lockstep_${name} EXPORT Lockstep INCLUDES DESTINATION ${headers})
endforeach()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Lockstep)
install(EXPORT Lockstep NAMESPACE lockstep:: FILE Targets.cmake DESTINATION ${package})
include(CMakePackageConfigHelpers)
configure_package_config_file(cmake/LockstepConfig.cmake.in LockstepConfig.cmake
  INSTALL_DESTINATION ${package} PATH_VARS CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(LockstepConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/Dependencies.cmake ${PROJECT_BINARY_DIR}/LockstepConfig.cmake
              ${PROJECT_BINARY_DIR}/LockstepConfigVersion.cmake
  DESTINATION ${package})
