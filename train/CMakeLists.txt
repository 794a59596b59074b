lockstep_library(train
  SOURCES checkpoint.cpp choices.cpp config.cpp config_file.cpp datasets.cpp device.cpp feed.cpp
          footprint.cpp profile.cpp switches.cpp
          inference.cpp metrics_log.cpp model_file.cpp period.cpp predict_inputs.cpp
          predictions.cpp preprocessing.cpp probes.cpp progress.cpp recorder.cpp replica.cpp
          run_folder.cpp schedule.cpp solver.cpp starting_weights.cpp trainer.cpp updates.cpp
  PUBLIC lockstep::cluster lockstep::comm lockstep::data lockstep::formats lockstep::layers
  PRIVATE lockstep::cpu nlohmann_json::nlohmann_json)
