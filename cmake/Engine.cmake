# The executable and the crash library, and how both get into the Python package.
add_executable(opcliff-engine src/cli/main.cpp)
target_link_libraries(opcliff-engine PRIVATE engine)
target_link_libraries(commands PRIVATE CLI11::CLI11)
target_compile_definitions(running PRIVATE OPCLIFF_VERSION="${PROJECT_VERSION}")

opcliff_sources(crash_sources src/crash)
list(FILTER crash_sources EXCLUDE REGEX "/handler\\.cpp$")
add_library(crash STATIC ${crash_sources})
target_link_libraries(crash PUBLIC opcliff_options ${CMAKE_DL_LIBS})
add_library(opcliff_crash SHARED src/crash/handler.cpp)
target_link_libraries(opcliff_crash PRIVATE crash)
set_target_properties(opcliff_crash PROPERTIES SUFFIX .so)
set_target_properties(opcliff_crash crash PROPERTIES
  CXX_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)

if(OPCLIFF_IN_PLACE)
  set(native ${PROJECT_SOURCE_DIR}/python/opcliff/_native)
  set_target_properties(opcliff-engine opcliff_crash PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${native} LIBRARY_OUTPUT_DIRECTORY ${native})
endif()

if(NOT APPLE)
  # RPATH rather than RUNPATH, so that it also holds for what those libraries load.
  set_target_properties(opcliff-engine PROPERTIES INSTALL_RPATH $ORIGIN)
  target_link_options(opcliff-engine PRIVATE LINKER:--disable-new-dtags)
endif()
install(TARGETS opcliff-engine opcliff_crash DESTINATION opcliff/_native COMPONENT engine)
install(CODE "set(built [[$<TARGET_FILE:opcliff-engine>]])" COMPONENT engine)
install(SCRIPT cmake/CarryLibraries.cmake COMPONENT engine)
