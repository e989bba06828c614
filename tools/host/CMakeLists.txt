find_package(Threads REQUIRED)

add_library(modelc-host STATIC
  BenchCommand.cpp
  ChildProcess.cpp
  CommandLine.cpp
  DeviceProfile.cpp
  DevicesCommand.cpp
  Expressions.cpp
  GeneratedInputs.cpp
  InspectCommand.cpp
  Loading.cpp
  Npy.cpp
  ProgressBar.cpp
  Report.cpp
  RunCommand.cpp
  Tensor.cpp
  Threads.cpp
  Timing.cpp
  Trial.cpp
  TrialFolder.cpp
  TrialRunner.cpp
  TrialsCommand.cpp)
# Users write #include "host/Commands.h".
target_include_directories(modelc-host PUBLIC ..)
target_link_libraries(modelc-host PUBLIC modelc::runtime-static PRIVATE modelc-schema Threads::Threads)
