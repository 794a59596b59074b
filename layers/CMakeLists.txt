lockstep_library(layers
  SOURCES activation.cpp add.cpp arena.cpp conv.cpp dropout.cpp graph.cpp linear.cpp network.cpp
          pool.cpp registry.cpp sliding.cpp
  PUBLIC lockstep::runtime)
