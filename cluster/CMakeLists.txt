lockstep_library(cluster
  SOURCES cluster.cpp cores.cpp gpus.cpp memory.cpp mpirun.cpp outcome.cpp slurm.cpp supervisor.cpp
          topology.cpp
  PUBLIC lockstep::core
  PRIVATE hwloc::hwloc nlohmann_json::nlohmann_json)
install(FILES hosts.yaml slurm.yaml workstation.yaml
  DESTINATION ${CMAKE_INSTALL_DATADIR}/lockstep/cluster)
