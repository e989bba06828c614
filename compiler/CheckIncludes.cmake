# Usage: cmake -DFOLDER=compiler/Codegen -DSTAGES="Codegen;Support" -P CheckIncludes.cmake
#
# Fails if a file in FOLDER includes a header of a stage that is not among STAGES.
cmake_minimum_required(VERSION 3.24)
file(GLOB_RECURSE files ${FOLDER}/*.cpp ${FOLDER}/*.h)
foreach(file IN LISTS files)
  file(STRINGS ${file} includes REGEX "^# *include *[\"<](compiler/|tools/|\\.\\./)")
  foreach(include IN LISTS includes)
    if(NOT include MATCHES "[\"<]compiler/([A-Za-z]+)/" OR NOT CMAKE_MATCH_1 IN_LIST STAGES)
      list(JOIN STAGES ", " allowed)
      message(SEND_ERROR "${file}: ${include} runs backwards; this stage may use ${allowed}")
    endif()
  endforeach()
endforeach()
