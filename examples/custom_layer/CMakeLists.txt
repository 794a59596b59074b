cmake_minimum_required(VERSION 4.4)
project(CustomLayer LANGUAGES CXX)

find_package(Lockstep 0.1 REQUIRED)

add_executable(my-lockstep main.cpp)
target_link_libraries(my-lockstep PRIVATE lockstep::lockstep)
