lockstep_messages(lockstep_datum libprotobuf-lite)

lockstep_library(data
  PUBLIC lockstep::core Threads::Threads
  PRIVATE lockstep_datum lockstep_vectors lmdb::lmdb JPEG::JPEG OpenSSL::Crypto PNG::PNG ZLIB::ZLIB)
