# A shared GoogleTest may use a newer C++ library than this compiler's, and finds it when it loads.
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  add_link_options(LINKER:--allow-shlib-undefined)
endif()

add_subdirectory(runtime)
option(MODELC_BUILD_FUZZERS "Offer the fuzzers as targets; they need clang and libFuzzer" OFF)
if(MODELC_BUILD_FUZZERS)
  add_subdirectory(fuzz)
endif()
if(NOT MODELC_BUILD_COMPILER)
  return()
endif()
add_subdirectory(compiler)
add_subdirectory(rough)
# modelc-run as a phone gets it.
add_executable(modelc-run-standalone ${PROJECT_SOURCE_DIR}/tools/modelc-run/Main.cpp)
target_link_libraries(modelc-run-standalone PRIVATE modelc-host-standalone)
add_library(modelc-guard-pages MODULE e2e/kernels/GuardPages.cpp)
target_link_libraries(modelc-guard-pages PRIVATE ${CMAKE_DL_LIBS})

# Some installations keep LLVM's test programs apart from its tools.
set(llvm_folders ${LLVM_TOOLS_BINARY_DIR} ${LLVM_INSTALL_PREFIX}/libexec/llvm)
find_program(MODELC_FILECHECK NAMES FileCheck HINTS ${llvm_folders})
find_program(MODELC_LIT NAMES lit llvm-lit lit.py
             HINTS ${llvm_folders} ${LLVM_INSTALL_PREFIX}/build/utils/lit)
if(NOT MODELC_FILECHECK OR NOT MODELC_LIT)
  message(WARNING "There is no check-modelc target: set MODELC_LIT and MODELC_FILECHECK")
  return()
endif()

set(lit_command ${MODELC_LIT} --succinct --verbose ${CMAKE_CURRENT_SOURCE_DIR}
    --param tools=$<TARGET_FILE_DIR:modelc-opt> --param filecheck=${MODELC_FILECHECK}
    --param output=${CMAKE_CURRENT_BINARY_DIR}/lit)
add_custom_target(check-modelc COMMAND ${lit_command} USES_TERMINAL VERBATIM)
add_dependencies(check-modelc modelc modelc-opt)
add_test(NAME lit COMMAND ${lit_command})
