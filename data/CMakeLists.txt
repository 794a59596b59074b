# Apart, because generated code is not held to the project's warnings.
add_library(lockstep_datum STATIC datum.pb.cc)
add_custom_command(OUTPUT datum.pb.cc datum.pb.h DEPENDS datum.proto
  COMMAND protobuf::protoc --cpp_out=lite:${PROJECT_BINARY_DIR} -I${PROJECT_SOURCE_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/datum.proto
  VERBATIM)
target_include_directories(lockstep_datum SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
target_link_libraries(lockstep_datum PUBLIC protobuf::libprotobuf-lite)

lockstep_library(data
  SOURCES augmentation.cpp dataset.cpp dataset_writer.cpp draws.cpp fault_guard.cpp lmdb_reader.cpp
          lmdb_writer.cpp loader.cpp mean_file.cpp picture_files.cpp record.cpp sample_maker.cpp
          sampler.cpp shelf.cpp
          create/catalog.cpp create/cifar.cpp create/download.cpp create/gzip_reader.cpp
          create/idx.cpp create/listing.cpp create/picture_list.cpp create/pictures.cpp
          pictures/color.cpp pictures/cutter.cpp pictures/decoder.cpp pictures/jpeg.cpp
          pictures/pixels.cpp pictures/png.cpp pictures/resampler.cpp
  PUBLIC lockstep::core Threads::Threads
  PRIVATE lockstep_datum lockstep_vectors lmdb::lmdb JPEG::JPEG OpenSSL::Crypto PNG::PNG ZLIB::ZLIB)
