find_package(ZLIB REQUIRED)

add_executable(modelc
  AutoPrecision.cpp CompileCommand.cpp Main.cpp Npz.cpp SelfCheckData.cpp TuneCommand.cpp Tuner.cpp)
target_link_libraries(modelc PRIVATE modelc-compiler modelc-host ZLIB::ZLIB)
