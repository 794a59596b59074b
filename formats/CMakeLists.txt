lockstep_library(formats
  SOURCES safetensors.cpp
  PUBLIC lockstep::core
  PRIVATE nlohmann_json::nlohmann_json)
