add_executable(modelc CompileCommand.cpp Main.cpp)
target_link_libraries(modelc PRIVATE modelc-compiler modelc-host)
