add_library(modelc-host STATIC
  BenchCommand.cpp
  CommandLine.cpp
  DeviceProfile.cpp
  DevicesCommand.cpp
  Expressions.cpp
  GeneratedInputs.cpp
  InspectCommand.cpp
  Loading.cpp
  Npy.cpp
  Report.cpp
  RunCommand.cpp
  Tensor.cpp
  Timing.cpp)
# Users write #include "host/Commands.h".
target_include_directories(modelc-host PUBLIC ..)
target_link_libraries(modelc-host PUBLIC modelc::runtime-static PRIVATE modelc-schema)
