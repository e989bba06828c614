# modelc-schema: all that the compiler and the runtime share. It is headers only.
find_path(MODELC_FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h REQUIRED)
find_program(MODELC_FLATC flatc HINTS ${MODELC_FLATBUFFERS_INCLUDE_DIR}/../bin REQUIRED)

add_custom_command(
  OUTPUT bundle_generated.h
  COMMAND ${MODELC_FLATC} --cpp --scoped-enums --gen-object-api -o ${CMAKE_CURRENT_BINARY_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/bundle.fbs
  DEPENDS bundle.fbs
  VERBATIM)

add_library(modelc-schema INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/bundle_generated.h)
target_include_directories(modelc-schema INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(modelc-schema SYSTEM INTERFACE
  ${CMAKE_CURRENT_BINARY_DIR} ${MODELC_FLATBUFFERS_INCLUDE_DIR})
target_compile_features(modelc-schema INTERFACE cxx_std_20)
