lockstep_library(formats
  SOURCES npy.cpp safetensors.cpp
  PUBLIC lockstep::core
  PRIVATE nlohmann_json::nlohmann_json)
