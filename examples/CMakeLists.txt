# Builds the C examples against an installed gengine: cmake -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.16)
project(embed C)

find_package(gengine REQUIRED)
add_executable(embed embed.c)
target_link_libraries(embed PRIVATE gengine::gengine)
add_executable(stream stream.c)
target_link_libraries(stream PRIVATE gengine::gengine)
