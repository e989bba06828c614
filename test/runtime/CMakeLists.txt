find_package(GTest REQUIRED)
find_package(SPIRV-Tools REQUIRED)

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
target_link_libraries(modelc-runtime-tests PRIVATE modelc-c-client modelc-test-support
  $<IF:$<TARGET_EXISTS:SPIRV-Tools-static>,SPIRV-Tools-static,SPIRV-Tools>)

# test/e2e/runtime/test_runtime.py runs these on compiled models.
add_executable(modelc-bundle-tests CompiledBundleTest.cpp)
target_link_libraries(modelc-bundle-tests PRIVATE modelc-test-support)

add_test(NAME runtime COMMAND modelc-runtime-tests)
