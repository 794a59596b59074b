# Not the lite runtime: formats/ needs the full one, which defines all of its symbols again.
lockstep_messages(lockstep_datum libprotobuf)

lockstep_library(data
  PUBLIC lockstep::core Threads::Threads
  PRIVATE lockstep_datum lockstep_vectors lmdb::lmdb JPEG::JPEG OpenSSL::Crypto PNG::PNG ZLIB::ZLIB)
