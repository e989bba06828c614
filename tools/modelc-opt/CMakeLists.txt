add_executable(modelc-opt Main.cpp)
target_link_libraries(modelc-opt PRIVATE modelc-compiler)
target_precompile_headers(modelc-opt REUSE_FROM modelc-dialects)
