# Apart, because generated code is not held to the project's warnings.
add_library(lockstep_datum STATIC datum.pb.cc)
add_custom_command(OUTPUT datum.pb.cc datum.pb.h DEPENDS datum.proto
  COMMAND protobuf::protoc --cpp_out=lite:${PROJECT_BINARY_DIR} -I${PROJECT_SOURCE_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/datum.proto
  VERBATIM)
target_include_directories(lockstep_datum SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
target_link_libraries(lockstep_datum PUBLIC protobuf::libprotobuf-lite)

lockstep_library(data
  SOURCES catalog.cpp dataset.cpp dataset_writer.cpp download.cpp fault_guard.cpp gzip_reader.cpp
          idx.cpp lmdb_reader.cpp lmdb_writer.cpp loader.cpp sampler.cpp
  PUBLIC lockstep::core Threads::Threads
  PRIVATE lockstep_datum lmdb::lmdb OpenSSL::Crypto ZLIB::ZLIB)
