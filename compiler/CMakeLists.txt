find_package(Protobuf REQUIRED CONFIG)
find_package(ONNX REQUIRED CONFIG)
find_package(nlohmann_json 3.11 REQUIRED CONFIG)
find_package(SPIRV-Tools-opt REQUIRED CONFIG)

set(LLVM_TARGET_DEFINITIONS Passes.td)
mlir_tablegen(Passes.h.inc -gen-pass-decls -name Modelc -I${MLIR_INCLUDE_DIR})
add_public_tablegen_target(modelc-passes-tablegen)

set(tflite ${CMAKE_CURRENT_SOURCE_DIR}/Import/TFLite/TFLite.fbs)
add_custom_command(
  OUTPUT Import/TFLite/TFLite_generated.h
  COMMAND ${MODELC_FLATC} --cpp --scoped-enums -o Import/TFLite ${tflite}
  DEPENDS ${tflite}
  VERBATIM)
set(caffe ${CMAKE_CURRENT_SOURCE_DIR}/Import/Caffe/Caffemodel.proto)
add_custom_command(
  OUTPUT Import/Caffe/Caffemodel.pb.cc Import/Caffe/Caffemodel.pb.h
  COMMAND protobuf::protoc --cpp_out=${PROJECT_BINARY_DIR} -I${PROJECT_SOURCE_DIR} ${caffe}
  DEPENDS ${caffe}
  VERBATIM)
add_library(modelc-formats STATIC Import/Caffe/Caffemodel.pb.cc Import/TFLite/TFLite_generated.h)
target_include_directories(modelc-formats SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
target_link_libraries(modelc-formats PUBLIC modelc-schema protobuf::libprotobuf)
# FlexBuffers would otherwise need the FlatBuffers library, and not only its headers.
target_compile_definitions(modelc-formats PUBLIC FLATBUFFERS_LOCALE_INDEPENDENT=0)

# Importers include no MLIR header, so they are built apart from the precompiled one.
file(GLOB_RECURSE importers CONFIGURE_DEPENDS Import/*.cpp)
add_library(modelc-importers OBJECT ${importers})
target_link_libraries(modelc-importers PRIVATE modelc-dialects modelc-formats ONNX::onnx)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  Analysis/*.cpp Arithmetic/*.cpp Builder/*.cpp Codegen/*.cpp Driver/*.cpp Planning/*.cpp Serialize/*.cpp Support/*.cpp
  Target/*.cpp Transforms/*.cpp Weights/*.cpp)
add_library(modelc-compiler STATIC ${sources})
add_dependencies(modelc-compiler modelc-passes-tablegen)
target_link_libraries(modelc-compiler
  PUBLIC modelc-dialects PRIVATE modelc-importers modelc-schema nlohmann_json::nlohmann_json SPIRV-Tools-opt)
target_precompile_headers(modelc-compiler PRIVATE <compiler/Precompiled.h>)
set_source_files_properties(Driver/Compile.cpp PROPERTIES
  COMPILE_DEFINITIONS MODELC_VERSION="${PROJECT_VERSION}")
# Every weight passes through these loops.
set_source_files_properties(Weights/Column.cpp Weights/Evaluator.cpp Weights/Quantizer.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
