# Each library comes from the system where it is installed, and from a pinned release otherwise.
include(FetchContent)
find_package(Threads REQUIRED)

set(BUILD_SHARED_LIBS OFF)
set(CMAKE_POLICY_VERSION_MINIMUM 3.5)
foreach(unwanted
    YAML_CPP_BUILD_TESTS YAML_CPP_BUILD_TOOLS YAML_CPP_INSTALL FMT_INSTALL HWY_ENABLE_TESTS
    HWY_ENABLE_EXAMPLES HWY_ENABLE_CONTRIB HWY_ENABLE_INSTALL INSTALL_GTEST
    BENCHMARK_ENABLE_TESTING BENCHMARK_ENABLE_WERROR BENCHMARK_ENABLE_INSTALL)
  set(${unwanted} OFF CACHE BOOL "")
endforeach()

macro(opcliff_fetch name url sha256)
  FetchContent_Declare(${name} URL ${url} URL_HASH SHA256=${sha256} SYSTEM
    DOWNLOAD_EXTRACT_TIMESTAMP ON)
  FetchContent_MakeAvailable(${name})
endmacro()

macro(opcliff_require package repository tag sha256)
  if(OPCLIFF_SYSTEM_LIBRARIES)
    find_package(${package} CONFIG QUIET)
  endif()
  if(NOT ${package}_FOUND)
    opcliff_fetch(${package} https://github.com/${repository}/archive/refs/tags/${tag}.tar.gz
      ${sha256})
  endif()
endmacro()

opcliff_require(CLI11 CLIUtils/CLI11 v2.6.1
  377691f3fac2b340f12a2f79f523c780564578ba3d6eaf5238e9f35895d5ba95)
opcliff_require(fmt fmtlib/fmt 12.1.0
  ea7de4299689e12b6dddd392f9896f08fb0777ac7168897a244a6d6085043fea)
opcliff_require(nlohmann_json nlohmann/json v3.11.3
  0d8ef5af7f9794e3263480193c491549b2ba6cc74bb018906202ada498a79406)
opcliff_require(yaml-cpp jbeder/yaml-cpp yaml-cpp-0.9.0
  25cb043240f828a8c51beb830569634bc7ac603978e0f69d6b63558dadefd49a)
opcliff_require(hwy google/highway 1.3.0
  07b3c1ba2c1096878a85a31a5b9b3757427af963b1141ca904db2f9f4afe0bc2)
if(NOT TARGET yaml-cpp::yaml-cpp)
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()
if(NOT yaml-cpp_FOUND)
  # It turns on warnings that its own code does not heed.
  target_compile_options(yaml-cpp PRIVATE -w)
endif()
if(NOT TARGET hwy::hwy)
  add_library(hwy::hwy ALIAS hwy)
endif()

if(OPCLIFF_SYSTEM_LIBRARIES)
  find_path(XXHASH_INCLUDE_DIR xxhash.h)
endif()
if(NOT XXHASH_INCLUDE_DIR)
  opcliff_fetch(xxhash https://github.com/Cyan4973/xxHash/archive/refs/tags/v0.8.3.tar.gz
    aae608dfe8213dfd05d909a57718ef82f30722c392344583d3f39050c7f29a80)
  set(XXHASH_INCLUDE_DIR ${xxhash_SOURCE_DIR})
endif()
add_library(opcliff_xxhash INTERFACE)
target_include_directories(opcliff_xxhash SYSTEM INTERFACE ${XXHASH_INCLUDE_DIR})

# macOS always has SQLite.
if(OPCLIFF_SYSTEM_LIBRARIES OR APPLE)
  find_package(SQLite3 QUIET)
endif()
add_library(opcliff_sqlite INTERFACE)
if(SQLite3_FOUND)
  target_include_directories(opcliff_sqlite SYSTEM INTERFACE ${SQLite3_INCLUDE_DIRS})
  target_link_libraries(opcliff_sqlite INTERFACE ${SQLite3_LIBRARIES})
else()
  opcliff_fetch(sqlite https://www.sqlite.org/2025/sqlite-amalgamation-3500400.zip
    1d3049dd0f830a025a53105fc79fd2ab9431aea99e137809d064d8ee8356b032)
  add_library(sqlite_amalgamation STATIC ${sqlite_SOURCE_DIR}/sqlite3.c)
  target_include_directories(sqlite_amalgamation SYSTEM PUBLIC ${sqlite_SOURCE_DIR})
  target_link_libraries(opcliff_sqlite INTERFACE sqlite_amalgamation ${CMAKE_DL_LIBS})
endif()

if(OPCLIFF_TESTS)
  opcliff_require(GTest google/googletest v1.17.0
    65fab701d9829d38cb77c14acdc431d2108bfdbf8979e40eb8ae567edf10b27c)
  opcliff_require(benchmark google/benchmark v1.9.1
    32131c08ee31eeff2c8968d7e874f3cb648034377dfc32a4c377fa8796d84981)
endif()
