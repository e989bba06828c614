find_package(Protobuf REQUIRED CONFIG)
find_package(ONNX REQUIRED CONFIG)
find_package(nlohmann_json 3.11 REQUIRED CONFIG)
find_package(SPIRV-Tools-opt REQUIRED CONFIG)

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

# Makes the library modelc-<folder> of a folder. Its files may include only the stages in USES, and
# those that they use. PRECOMPILED names the stage whose Precompiled.h it takes.
function(modelc_stage folder)
  cmake_parse_arguments(PARSE_ARGV 1 stage "" "PRECOMPILED" "USES;LIBRARIES")
  string(TOLOWER modelc-${folder} library)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.h)
  add_library(${library} STATIC ${files})
  target_link_libraries(${library} PUBLIC modelc-dialects PRIVATE modelc-schema ${stage_LIBRARIES})

  set(reached ${folder})
  foreach(used IN LISTS stage_USES)
    string(TOLOWER modelc-${used} other)
    target_link_libraries(${library} PUBLIC ${other})
    get_target_property(through ${other} MODELC_REACHED_STAGES)
    list(APPEND reached ${through})
  endforeach()
  list(REMOVE_DUPLICATES reached)
  set_target_properties(${library} PROPERTIES MODELC_REACHED_STAGES "${reached}")
  # Linking would miss an include of a header that has no source file.
  set(check ${CMAKE_CURRENT_SOURCE_DIR}/CheckIncludes.cmake)
  set(CMAKE_ADD_CUSTOM_COMMAND_DEPENDS_EXPLICIT_ONLY ON)
  add_custom_command(
    OUTPUT ${folder}.checked
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/${folder} "-DSTAGES=${reached}"
            -P ${check}
    COMMAND ${CMAKE_COMMAND} -E touch ${folder}.checked
    DEPENDS ${files} ${check}
    COMMENT "Checking the includes of ${folder}"
    VERBATIM)
  target_sources(${library} PRIVATE ${folder}.checked)

  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/Passes.td)
    set(LLVM_TARGET_DEFINITIONS ${folder}/Passes.td)
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
    mlir_tablegen(${folder}/Passes.h.inc -gen-pass-decls -name ${folder} -I${MLIR_INCLUDE_DIR})
    add_public_tablegen_target(${library}-tablegen)
    add_dependencies(${library} ${library}-tablegen)
  endif()
  if(stage_PRECOMPILED STREQUAL folder)
    target_precompile_headers(${library} PRIVATE <compiler/${folder}/Precompiled.h>)
  elseif(stage_PRECOMPILED)
    string(TOLOWER modelc-${stage_PRECOMPILED} owner)
    target_precompile_headers(${library} REUSE_FROM ${owner})
  endif()
endfunction()

modelc_stage(Support)
modelc_stage(Weights USES Support PRECOMPILED Weights)
modelc_stage(Target USES Support LIBRARIES nlohmann_json::nlohmann_json PRECOMPILED Weights)
modelc_stage(Builder USES Weights PRECOMPILED Weights)
# Importers include no MLIR header.
modelc_stage(Import USES Builder LIBRARIES modelc-formats ONNX::onnx)
modelc_stage(Arithmetic USES Weights PRECOMPILED Weights)
modelc_stage(Analysis USES Arithmetic PRECOMPILED Weights)
modelc_stage(Transforms USES Analysis Target PRECOMPILED Weights)
modelc_stage(Codegen USES Analysis Target PRECOMPILED Codegen)
modelc_stage(Planning USES Weights PRECOMPILED Codegen)
modelc_stage(Serialize USES Codegen LIBRARIES SPIRV-Tools-opt PRECOMPILED Codegen)
modelc_stage(Driver USES Import Transforms Codegen Planning Serialize PRECOMPILED Codegen)
add_library(modelc-compiler ALIAS modelc-driver)

set_source_files_properties(Driver/Compile.cpp PROPERTIES
  COMPILE_DEFINITIONS MODELC_VERSION="${PROJECT_VERSION}")
# Every weight passes through these loops.
set_source_files_properties(Weights/Column.cpp Weights/Evaluator.cpp Weights/Quantizer.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:$<IF:$<BOOL:${MSVC}>,/O2,-O3>>)
