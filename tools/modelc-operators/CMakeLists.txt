add_executable(modelc-operators Main.cpp)
target_link_libraries(modelc-operators PRIVATE modelc-compiler)
