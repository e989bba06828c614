# The code under test is compiled a second time, with sanitizers and coverage. What it calls (MLIR's
# ops, the dialects) comes from the ordinary libraries. None of this is part of `all`.

# modelc_instrument(NAME SOURCE...): an instrumented copy of the sources.
function(modelc_instrument name)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${ARGN})
  # MLIR may be built without RTTI, which the vptr and function checks need.
  target_compile_options(${name} PRIVATE -gline-tables-only
    -fsanitize=address,undefined,float-cast-overflow,fuzzer-no-link -fno-sanitize=vptr,function
    -fsanitize-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/libraries.ignore
    -fsanitize-coverage-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/libraries.ignore)
  target_compile_definitions(${name} PRIVATE _GLIBCXX_ASSERTIONS)
  # Tools should find one command for each file.
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

# modelc_add_fuzzer(NAME SOURCES file... LIBRARIES library...): the program modelc-fuzz-NAME.
function(modelc_add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(modelc-fuzz-${name} EXCLUDE_FROM_ALL SanitizerOptions.cpp ${arg_SOURCES})
  target_include_directories(modelc-fuzz-${name} PRIVATE ${PROJECT_SOURCE_DIR})
  # The mutators are not instrumented: their coverage would only mislead the search.
  target_link_libraries(modelc-fuzz-${name} PRIVATE ${arg_LIBRARIES})
  target_link_options(modelc-fuzz-${name} PRIVATE -fsanitize=address,undefined,fuzzer)
endfunction()

get_target_property(runtime_sources modelc-runtime-objects SOURCES)
list(TRANSFORM runtime_sources PREPEND ${PROJECT_SOURCE_DIR}/runtime/)
modelc_instrument(modelc-fuzz-runtime ${runtime_sources})
target_link_libraries(modelc-fuzz-runtime PUBLIC modelc-runtime-internals)
target_compile_definitions(modelc-fuzz-runtime PRIVATE
  $<TARGET_PROPERTY:modelc-runtime-objects,COMPILE_DEFINITIONS>)
target_compile_options(modelc-fuzz-runtime PRIVATE -O1 -fno-exceptions -fno-rtti)
modelc_add_fuzzer(bundle SOURCES BundleFuzzer.cpp BundleMutator.cpp
  LIBRARIES modelc-fuzz-runtime modelc-runtime-internals ${CMAKE_DL_LIBS})

if(NOT MODELC_BUILD_COMPILER)
  return()
endif()
find_package(Protobuf REQUIRED CONFIG)
find_package(ONNX REQUIRED CONFIG)

# What every importer's fuzzer shares. Optimising more than the sizes would take longer than it
# saves in a run.
add_library(modelc-fuzz-unoptimized INTERFACE)
target_compile_options(modelc-fuzz-unoptimized INTERFACE -O0)
file(GLOB size_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/dialects/Base/S*.cpp)
modelc_instrument(modelc-fuzz-sizes ${size_sources})
target_link_libraries(modelc-fuzz-sizes PRIVATE modelc-dialects)
file(GLOB_RECURSE builder_sources CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/compiler/Builder/*.cpp ${PROJECT_SOURCE_DIR}/compiler/Support/*.cpp)
modelc_instrument(modelc-fuzz-builder ${builder_sources})
target_link_libraries(modelc-fuzz-builder PRIVATE modelc-dialects modelc-fuzz-unoptimized)
target_precompile_headers(modelc-fuzz-builder PRIVATE <dialects/Graph/Generics.h>
  <mlir/Dialect/Arith/IR/Arith.h> <mlir/Dialect/Func/IR/FuncOps.h>)
set(builder modelc-fuzz-sizes modelc-fuzz-builder modelc-compiler)

file(GLOB_RECURSE onnx_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/compiler/Import/Onnx/*.cpp)
modelc_instrument(modelc-fuzz-onnx-importer ${onnx_sources})
target_link_libraries(modelc-fuzz-onnx-importer
  PUBLIC modelc-dialects ONNX::onnx protobuf::libprotobuf PRIVATE modelc-fuzz-unoptimized)
target_precompile_headers(modelc-fuzz-onnx-importer PRIVATE <compiler/Import/Onnx/Operators.h>)
modelc_add_fuzzer(onnx SOURCES ImportHarness.cpp OnnxFuzzer.cpp OnnxMutator.cpp ProtoMutator.cpp
  LIBRARIES ${builder} modelc-fuzz-onnx-importer)

foreach(format TFLite Caffe)
  string(TOLOWER ${format} name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/compiler/Import/${format}/*.cpp)
  modelc_instrument(modelc-fuzz-${name}-importer ${sources})
  target_link_libraries(modelc-fuzz-${name}-importer
    PUBLIC modelc-dialects modelc-formats PRIVATE modelc-fuzz-unoptimized)
  modelc_add_fuzzer(${name} SOURCES ImportHarness.cpp ${format}Fuzzer.cpp
    LIBRARIES ${builder} modelc-fuzz-${name}-importer)
endforeach()
