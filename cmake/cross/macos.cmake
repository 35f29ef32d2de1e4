# Builds for Apple silicon on Linux, with the macOS headers, libc++ and linker that Zig ships.
# `make macos-check` puts what this needs in the build folder.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_VERSION 23)
set(CMAKE_SYSTEM_PROCESSOR arm64)

cmake_path(SET zig NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../build/macos/packages/ziglang/zig)
set(CMAKE_C_COMPILER ${zig} cc)
set(CMAKE_CXX_COMPILER ${zig} c++)
foreach(language C CXX)
  set(CMAKE_${language}_ARCHIVE_CREATE "${zig} ar qcs <TARGET> <OBJECTS>")
  set(CMAKE_${language}_ARCHIVE_FINISH "")
  set(CMAKE_${language}_FLAGS_INIT "--target=aarch64-macos.14.0 -g0 -fno-sanitize=undefined")
  set(CMAKE_${language}_LINKER_DEPFILE_SUPPORTED FALSE)
endforeach()
# Apple's libc++ refuses what the oldest macOS lacks. Zig turns that off, as it links its own.
string(APPEND CMAKE_CXX_FLAGS_INIT " -U_LIBCPP_HAS_NO_VENDOR_AVAILABILITY_ANNOTATIONS")
# Nothing is installed from this build.
set(CMAKE_INSTALL_NAME_TOOL false)

set(CMAKE_FIND_ROOT_PATH ${CMAKE_BINARY_DIR}/packages)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

# The libraries are built from the distribution's sources, as they are from downloads on a Mac.
foreach(library CLI11=cli11 FMT=fmtlib NLOHMANN_JSON=nlohmann-json3 YAML-CPP=yaml-cpp HWY=highway
    XXHASH=xxhash GTEST=googletest BENCHMARK=benchmark)
  string(REPLACE = ";" names ${library})
  list(POP_FRONT names ours theirs)
  set(FETCHCONTENT_SOURCE_DIR_${ours} ${CMAKE_FIND_ROOT_PATH}/${theirs} CACHE PATH "")
endforeach()

# Debian 12's Google Benchmark and Highway do not configure without these.
set(GIT_VERSION 0.0.0)
set(HWY_ENABLE_INSTALL ON CACHE BOOL "" FORCE)

# SQLite is a part of macOS. To link it takes only its name and those of its functions.
set(SQLite3_INCLUDE_DIR ${CMAKE_BINARY_DIR}/sqlite CACHE PATH "")
set(SQLite3_LIBRARY ${SQLite3_INCLUDE_DIR}/libsqlite3.tbd CACHE FILEPATH "")
file(COPY /usr/include/sqlite3.h DESTINATION ${SQLite3_INCLUDE_DIR})
file(READ /usr/include/sqlite3.h header)
string(REGEX MATCHALL "sqlite3_[a-z0-9_]+" functions "${header}")
list(REMOVE_DUPLICATES functions)
list(JOIN functions ", _" functions)
file(CONFIGURE OUTPUT ${SQLite3_LIBRARY} CONTENT [[--- !tapi-tbd
tbd-version: 4
targets: [ arm64-macos ]
install-name: '/usr/lib/libsqlite3.dylib'
exports:
  - targets: [ arm64-macos ]
    symbols: [ _@functions@ ]
...
]])
