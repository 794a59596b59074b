lockstep_messages(lockstep_format_messages libprotobuf)

lockstep_library(formats
  PUBLIC lockstep::layers
  PRIVATE lockstep_format_messages nlohmann_json::nlohmann_json)
