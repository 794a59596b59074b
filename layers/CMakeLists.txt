lockstep_library(layers
  SOURCES activation.cpp add.cpp arena.cpp batch_norm.cpp blocks.cpp concat.cpp conv.cpp dropout.cpp
          fusion.cpp graph.cpp linear.cpp lrn.cpp network.cpp parameter.cpp pool.cpp registry.cpp rewrites.cpp scale.cpp
          sliding.cpp
  PUBLIC lockstep::runtime)
