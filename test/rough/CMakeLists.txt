find_library(MODELC_LAVAPIPE vulkan_lvp)
find_path(MODELC_SPIRV_HEADERS spirv/unified1/spirv.hpp11)
if(NOT MODELC_LAVAPIPE OR NOT MODELC_SPIRV_HEADERS)
  message(WARNING "There is no rough device: it needs lavapipe and SPIRV-Headers")
  return()
endif()

add_library(modelc-rough-kernels OBJECT Arithmetic.cpp Module.cpp Threads.cpp)
target_include_directories(modelc-rough-kernels SYSTEM PUBLIC ${MODELC_SPIRV_HEADERS})

add_library(modelc-rough MODULE Driver.cpp Memory.cpp Properties.cpp)
target_include_directories(modelc-rough SYSTEM PRIVATE ${MODELC_VULKAN_HEADERS})
target_compile_definitions(modelc-rough PRIVATE MODELC_LAVAPIPE="${MODELC_LAVAPIPE}")
target_link_libraries(modelc-rough PRIVATE modelc-rough-kernels ${CMAKE_DL_LIBS})
target_link_options(modelc-rough PRIVATE LINKER:-z,nodelete)
set_target_properties(modelc-rough modelc-rough-kernels PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
set(manifest ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/modelc-rough.json)
file(GENERATE OUTPUT ${manifest} CONTENT [[
{"file_format_version": "1.0.1", "ICD": {"library_path": "./libmodelc-rough.so", "api_version": "1.4.0"}}
]])

add_library(modelc-rough-tests OBJECT RoughTest.cpp)
target_compile_definitions(modelc-rough-tests PRIVATE MODELC_ROUGH_MANIFEST="${manifest}")
target_link_libraries(modelc-rough-tests PRIVATE modelc-rough-kernels modelc-test-support)
target_link_libraries(modelc-runtime-tests PRIVATE modelc-rough-tests modelc-rough-kernels)
add_dependencies(modelc-runtime-tests modelc-rough)
