lockstep_library(train
  PUBLIC lockstep::cluster lockstep::comm lockstep::data lockstep::formats lockstep::layers
  PRIVATE lockstep::cpu nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX)
file(RELATIVE_PATH shipped ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/lockstep)
set_source_files_properties(config_file.cpp PROPERTIES
  COMPILE_DEFINITIONS LOCKSTEP_SHIPPED_FILES="${shipped}")
