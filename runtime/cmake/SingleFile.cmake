# Writes the runtime as one source file, for builds that have neither CMake nor flatc:
#   cmake -DOUTPUT=file -DVERSION=1.2.3 -DSOURCES=files -DFOLDERS=folders -P SingleFile.cmake
#
# A header in FOLDERS replaces its first #include "...", so that one must not be conditional.
cmake_minimum_required(VERSION 3.24)

function(append_file path)
  file(READ "${path}" rest)
  string(PREPEND rest "\n")
  while(rest MATCHES "\n#include \"([^\"]+)\"")
    set(name "${CMAKE_MATCH_1}")
    string(LENGTH "${CMAKE_MATCH_0}" length)
    string(FIND "${rest}" "${CMAKE_MATCH_0}" start)
    string(SUBSTRING "${rest}" 0 ${start} before)
    math(EXPR end "${start} + ${length}")
    string(SUBSTRING "${rest}" ${end} -1 rest)
    file(APPEND "${OUTPUT}" "${before}\n")
    append_header("${name}")
  endwhile()
  file(APPEND "${OUTPUT}" "${rest}\n")
endfunction()

function(append_header name)
  get_property(is_written GLOBAL PROPERTY "written ${name}")
  if(is_written)
    return()
  endif()
  foreach(folder IN LISTS FOLDERS)
    # The public headers stay files, even if an earlier install lies beside FlatBuffers.
    if(EXISTS "${folder}/${name}" AND NOT name MATCHES "^modelc/")
      set_property(GLOBAL PROPERTY "written ${name}" TRUE)
      append_file("${folder}/${name}")
      return()
    endif()
  endforeach()
  file(APPEND "${OUTPUT}" "#include \"${name}\"\n")
endfunction()

file(WRITE "${OUTPUT}" "\
// The modelc runtime ${VERSION}, as one generated file. Compile it as C++20, with modelc's and
// Vulkan's headers on the include path. It contains headers of FlatBuffers, with their own notices.

#define MODELC_VERSION \"${VERSION}\"
// The app may link another release of FlatBuffers.
#define flatbuffers modelc_flatbuffers
#if defined(_WIN32) && !defined(NOMINMAX)
#define NOMINMAX
#elif !defined(_WIN32) && !defined(_FILE_OFFSET_BITS)
#define _FILE_OFFSET_BITS 64
#endif

")
list(FILTER SOURCES EXCLUDE REGEX "/Platform")
foreach(source IN LISTS SOURCES)
  append_file("${source}")
endforeach()
# Last, because the systems' headers define many macros.
file(APPEND "${OUTPUT}" "#ifdef _WIN32\n")
append_file(src/support/PlatformWindows.cpp)
file(APPEND "${OUTPUT}" "#else\n")
append_file(src/support/Platform.cpp)
file(APPEND "${OUTPUT}" "#endif\n")
