add_library(opcliff_options INTERFACE)
target_include_directories(opcliff_options INTERFACE ${PROJECT_SOURCE_DIR}/src)
# No contraction into fused multiply-adds: generated values must be the same on every processor.
target_compile_options(opcliff_options INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off
  $<$<BOOL:${OPCLIFF_WERROR}>:-Werror>
  # GCC 12 reports these inside the standard library's string and variant.
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-maybe-uninitialized>)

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

# One static library for each folder of src/. USES names all that the folder may include.
function(opcliff_module name)
  cmake_parse_arguments(ARG "" "" "USES" ${ARGN})
  opcliff_sources(sources src/${name})
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  if(NOT sources)
    add_library(${name} INTERFACE)
    return()
  endif()
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC opcliff_options ${ARG_USES})
  set_property(GLOBAL APPEND PROPERTY OPCLIFF_MODULES ${name})
endfunction()
