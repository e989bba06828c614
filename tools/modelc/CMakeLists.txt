add_executable(modelc
  AutoPrecision.cpp CompileCommand.cpp Main.cpp SelfCheckData.cpp TuneCommand.cpp Tuner.cpp
  VerifyCommand.cpp)
target_link_libraries(modelc PRIVATE modelc-compiler modelc-host)
modelc_prepare_for_windows(modelc)
