find_package(GTest REQUIRED)

add_executable(modelc-compiler-tests SizeTest.cpp)
target_link_libraries(modelc-compiler-tests PRIVATE modelc-dialects GTest::gtest_main)

add_test(NAME compiler COMMAND modelc-compiler-tests)
