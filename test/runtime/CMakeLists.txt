set(MODELC_GOOGLETEST_SOURCE "" CACHE PATH "GoogleTest's source, for a cross build that has no library")
if(MODELC_GOOGLETEST_SOURCE)
  add_subdirectory(${MODELC_GOOGLETEST_SOURCE} googletest EXCLUDE_FROM_ALL)
else()
  find_package(GTest REQUIRED)
endif()

add_library(modelc-c-client OBJECT CClient.c)
target_link_libraries(modelc-c-client PRIVATE modelc::runtime-static)
target_compile_options(modelc-c-client PRIVATE -pedantic-errors)
set_target_properties(modelc-c-client PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)

add_library(modelc-test-support OBJECT App.cpp Spy.cpp)
target_link_libraries(modelc-test-support PUBLIC
  modelc-host modelc-runtime-internals GTest::gtest_main)
target_link_options(modelc-test-support PUBLIC LINKER:--wrap=calloc LINKER:--wrap=free)
# Optimising the tests costs far more time than it saves.
target_compile_options(modelc-test-support PUBLIC -O0)

add_executable(modelc-runtime-tests
  ApiTest.cpp
  ArithmeticTest.cpp
  BudgetTest.cpp
  BundleBuilder.cpp
  CommandTest.cpp
  ControlFlowTest.cpp
  DeviceTest.cpp
  ElementsTest.cpp
  FaultTest.cpp
  FileFormatTest.cpp
  GuestImageTest.cpp
  GuestTest.cpp
  Harness.cpp
  InputTest.cpp
  LoadingTest.cpp
  MemoryTypesTest.cpp
  NpyTest.cpp
  ProcessTest.cpp
  QuirksTest.cpp
  RenderGraphTest.cpp
  RunTest.cpp
  ScheduleVerifierTest.cpp
  SpirvTest.cpp
  StateTest.cpp
  TestKernels.cpp
  TransferTest.cpp)
target_link_libraries(modelc-runtime-tests PRIVATE modelc-c-client modelc-test-support)
if(WIN32 AND CMAKE_CROSSCOMPILING)
  target_sources(modelc-runtime-tests PRIVATE SpirvPrograms.cpp)
  # CI makes this build from nothing, and most of its time would go to the same headers.
  target_precompile_headers(modelc-runtime-tests PRIVATE Scene.h)
  target_precompile_headers(modelc-host-core PRIVATE
    <bundle_generated.h> <filesystem> <fstream> <iostream> <nlohmann/json.hpp>)
  set_target_properties(modelc-runtime-objects PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  set_source_files_properties(${PROJECT_SOURCE_DIR}/runtime/src/support/PlatformWindows.cpp
    TARGET_DIRECTORY modelc-runtime-objects PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
else()
  find_package(SPIRV-Tools REQUIRED)
  target_sources(modelc-runtime-tests PRIVATE SpirvLibrary.cpp)
  target_link_libraries(modelc-runtime-tests PRIVATE
    $<IF:$<TARGET_EXISTS:SPIRV-Tools-static>,SPIRV-Tools-static,SPIRV-Tools>)
endif()

# test/e2e/runtime/test_runtime.py runs these on compiled models.
add_executable(modelc-bundle-tests CompiledBundleTest.cpp)
target_link_libraries(modelc-bundle-tests PRIVATE modelc-test-support)

add_executable(modelc-image-client ImageClient.cpp)
target_link_libraries(modelc-image-client PRIVATE modelc-test-support)

add_test(NAME runtime COMMAND modelc-runtime-tests)
