cmake_minimum_required(VERSION 3.25)
project(opcliff VERSION 0.1.0 LANGUAGES C CXX)

option(OPCLIFF_TESTS "Build the C++ tests and benchmarks" OFF)
option(OPCLIFF_IN_PLACE "Put the engine in python/opcliff/_native, for an editable install" OFF)
option(OPCLIFF_FUZZ "Build the fuzzers, with Clang" OFF)
option(OPCLIFF_SYSTEM_LIBRARIES "Prefer installed libraries to the pinned downloads" ON)
option(OPCLIFF_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/Dependencies.cmake)
include(cmake/Modules.cmake)

# Most of a build's time goes to the same templates again in each translation unit, and then to
# optimising. So the engine is a few large units, and only the loops over every element or byte are
# fully optimised. The rest mostly waits for workers, and -Og builds it no slower than -O0.
opcliff_unit(numeric -O2 support tensor oracle)
opcliff_unit(commands -Og gate report model cluster compat selftest session lint cli)
opcliff_unit(running -Og graph space ops backend result process suite run worker store)
opcliff_unit(searching -Og catalog finding rule reduce explain kernel hunt)

include(cmake/Engine.cmake)
if(OPCLIFF_TESTS)
  include(cmake/Tests.cmake)
endif()
