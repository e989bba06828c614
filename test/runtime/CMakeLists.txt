find_package(GTest REQUIRED)
find_package(SPIRV-Tools REQUIRED)

add_library(modelc-c-client OBJECT CClient.c)
target_link_libraries(modelc-c-client PRIVATE modelc::runtime-static)
target_compile_options(modelc-c-client PRIVATE -pedantic-errors)
set_target_properties(modelc-c-client PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)

add_executable(modelc-runtime-tests
  ApiTest.cpp
  ArithmeticTest.cpp
  BundleBuilder.cpp
  CommandTest.cpp
  ControlFlowTest.cpp
  DeviceTest.cpp
  FileFormatTest.cpp
  Harness.cpp
  InputTest.cpp
  NpyTest.cpp
  RunTest.cpp
  ScheduleVerifierTest.cpp
  SpirvTest.cpp
  TestKernels.cpp)
target_link_libraries(modelc-runtime-tests PRIVATE
  modelc-c-client modelc-host modelc-runtime-internals GTest::gtest_main
  $<IF:$<TARGET_EXISTS:SPIRV-Tools-static>,SPIRV-Tools-static,SPIRV-Tools>)
# Optimising the tests costs far more time than it saves.
target_compile_options(modelc-runtime-tests PRIVATE -O0)

add_test(NAME runtime COMMAND modelc-runtime-tests)
