add_library(opcliff_options INTERFACE)
target_include_directories(opcliff_options INTERFACE ${PROJECT_SOURCE_DIR}/src)
# No contraction into fused multiply-adds: generated values must be the same on every processor.
target_compile_options(opcliff_options INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off
  $<$<BOOL:${OPCLIFF_WERROR}>:-Werror>
  # A struct's base is set from its first members, with no braces of its own.
  $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-missing-braces>
  # GCC 12 reports these inside the standard library's string and variant.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized>)

if(APPLE AND NOT (CMAKE_SYSTEM_PROCESSOR STREQUAL arm64 OR CMAKE_OSX_ARCHITECTURES STREQUAL arm64))
  message(FATAL_ERROR "opcliff needs Apple silicon and an arm64 Python: PyTorch has no build for Intel Macs")
endif()

# Keeps, of the files named *_linux.cpp and *_macos.cpp, those of this platform.
function(opcliff_sources out folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  if(APPLE)
    list(FILTER sources EXCLUDE REGEX "_linux\\.cpp$")
  else()
    list(FILTER sources EXCLUDE REGEX "_macos\\.cpp$")
  endif()
  set(${out} ${sources} PARENT_SCOPE)
endfunction()

# Compiles a target's files together, since parsing headers takes most of the time. So names in
# anonymous namespaces must be unique within a target.
function(opcliff_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  foreach(source ${ARGN})
    # Highway includes such a file again for each instruction set.
    file(STRINGS ${source} repeats REGEX "foreach_target")
    if(repeats)
      set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    endif()
  endforeach()
endfunction()

add_library(opcliff_libraries INTERFACE)
target_link_libraries(opcliff_libraries INTERFACE opcliff_options fmt::fmt
  nlohmann_json::nlohmann_json opcliff_xxhash Threads::Threads hwy::hwy yaml-cpp::yaml-cpp
  opcliff_sqlite ${CMAKE_DL_LIBS})

# What programs link. Of a template that several units hold, the linker keeps the first copy, so the
# units must be declared from the most optimised to the least.
add_library(engine INTERFACE)
target_link_libraries(engine INTERFACE opcliff_libraries)

# Compiles those folders of src/ together, with this optimisation in a release build.
function(opcliff_unit name optimisation)
  foreach(folder ${ARGN})
    opcliff_sources(own src/${folder})
    list(APPEND sources ${own})
  endforeach()
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(${name} OBJECT ${sources})
  target_link_libraries(${name} PUBLIC opcliff_libraries)
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:${optimisation}>
    # GCC spends a quarter of its time collecting garbage, which saves little memory in a unit.
    $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=600000>)
  opcliff_unite(${name} ${sources})
  target_link_libraries(engine INTERFACE $<TARGET_OBJECTS:${name}>)
endfunction()
