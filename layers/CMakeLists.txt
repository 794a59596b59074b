lockstep_library(layers
  PUBLIC lockstep::runtime)
