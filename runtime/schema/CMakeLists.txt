# modelc-schema: all that the compiler and the runtime share. It is headers only.
add_custom_command(
  OUTPUT bundle_generated.h
  COMMAND ${MODELC_FLATC} --cpp --scoped-enums --gen-object-api -o ${CMAKE_CURRENT_BINARY_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/bundle.fbs
  DEPENDS bundle.fbs
  VERBATIM)

add_library(modelc-schema INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/bundle_generated.h)
target_include_directories(modelc-schema INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(modelc-schema SYSTEM INTERFACE
  ${CMAKE_CURRENT_BINARY_DIR} ${MODELC_FLATBUFFERS_HEADERS})
target_compile_features(modelc-schema INTERFACE cxx_std_20)
