lockstep_library(train
  PUBLIC lockstep::cluster lockstep::comm lockstep::data lockstep::formats lockstep::layers
  PRIVATE lockstep::cpu nlohmann_json::nlohmann_json)
