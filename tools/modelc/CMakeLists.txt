find_package(ZLIB REQUIRED)
find_package(PNG REQUIRED)
find_library(TURBOJPEG_LIBRARY turbojpeg REQUIRED)

add_executable(modelc
  AutoPrecision.cpp CompileCommand.cpp LibraryCodecs.cpp Main.cpp SelfCheckData.cpp TuneCommand.cpp
  Tuner.cpp VerifyCommand.cpp)
target_link_libraries(modelc
  PRIVATE modelc-compiler modelc-host PNG::PNG ${TURBOJPEG_LIBRARY} ZLIB::ZLIB)
