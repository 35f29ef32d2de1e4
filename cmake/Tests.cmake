# One test program for each folder of tests/cpp, named after the module that it tests.
enable_testing()
add_custom_target(unit_tests)
file(GLOB folders LIST_DIRECTORIES true CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/tests/cpp
  ${PROJECT_SOURCE_DIR}/tests/cpp/*)
list(FILTER folders EXCLUDE REGEX "\\.")
foreach(module ${folders})
  opcliff_sources(sources tests/cpp/${module})
  add_executable(${module}_test ${sources})
  target_link_libraries(${module}_test PRIVATE engine crash GTest::gmock GTest::gtest_main)
  target_include_directories(${module}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests/cpp)
  target_compile_options(${module}_test PRIVATE -O0)
  opcliff_unite(${module}_test)
  add_test(NAME ${module} COMMAND ${module}_test)
  add_dependencies(unit_tests ${module}_test)
endforeach()

add_executable(kernels_bench bench/kernels.cpp)
target_link_libraries(kernels_bench PRIVATE engine benchmark::benchmark_main)

add_executable(catalog_suite bench/catalog_suite.cpp)
target_link_libraries(catalog_suite PRIVATE engine)

add_library(planted_kernels SHARED tests/python/planted/kernels.cpp)
set_target_properties(planted_kernels PROPERTIES SUFFIX .so)

# With OPCLIFF_FUZZ, libFuzzer programs. Without, they are only compiled, and only on request.
foreach(fuzzer suite worker)
  if(OPCLIFF_FUZZ)
    add_executable(${fuzzer}_fuzz tests/fuzz/${fuzzer}_fuzz.cpp)
    target_link_options(${fuzzer}_fuzz PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${fuzzer}_fuzz OBJECT EXCLUDE_FROM_ALL tests/fuzz/${fuzzer}_fuzz.cpp)
  endif()
  target_link_libraries(${fuzzer}_fuzz PRIVATE engine)
endforeach()
