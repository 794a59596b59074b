lockstep_library(train
  SOURCES checkpoint.cpp config.cpp datasets.cpp device.cpp evaluator.cpp feed.cpp metrics_log.cpp
          model_file.cpp period.cpp progress.cpp recorder.cpp replica.cpp run_folder.cpp
          schedule.cpp solver.cpp starting_weights.cpp stop_signals.cpp trainer.cpp
  PUBLIC lockstep::comm lockstep::data lockstep::formats lockstep::layers
  PRIVATE lockstep::cluster lockstep::cpu nlohmann_json::nlohmann_json)
