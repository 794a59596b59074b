lockstep_library(cluster
  PUBLIC lockstep::core
  PRIVATE hwloc::hwloc OpenMP::OpenMP_CXX nlohmann_json::nlohmann_json)
install(FILES hosts.yaml slurm.yaml workstation.yaml
  DESTINATION ${CMAKE_INSTALL_DATADIR}/lockstep/cluster)
