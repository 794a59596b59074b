lockstep_library(cpu
  PUBLIC lockstep::runtime
  PRIVATE lockstep_vectors DNNL::dnnl OpenMP::OpenMP_CXX)
