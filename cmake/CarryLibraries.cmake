# At install time: copies the shared libraries that the engine links, other than the system's own
# runtime, next to it. `built` is the engine in the build folder.
set(native "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/opcliff/_native")
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${built}"
  RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so" "^/usr/lib/" "^/System/")
foreach(library ${libraries})
  cmake_path(GET library FILENAME name)
  # A wheel cannot hold a link, so the file itself goes under the name that is asked for.
  file(REAL_PATH "${library}" real)
  file(COPY_FILE "${real}" "${native}/${name}")
  if(CMAKE_HOST_APPLE)
    execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND
      install_name_tool -change "${library}" "@loader_path/${name}" "${native}/opcliff-engine")
  endif()
endforeach()
if(CMAKE_HOST_APPLE)
  execute_process(COMMAND codesign --force --sign - "${native}/opcliff-engine")
endif()
