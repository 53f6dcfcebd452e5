find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_executable(gkfuse_tests ${sources})
target_link_libraries(gkfuse_tests PRIVATE gkfuse_plugin GTest::gmock GTest::gtest_main)
# Tests take longer to optimise than to run.
target_compile_options(gkfuse_tests PRIVATE -O0)
gtest_discover_tests(gkfuse_tests DISCOVERY_MODE PRE_TEST)

add_test(NAME CommandLine COMMAND ${GKFUSE_PYTHON} -m pytest -q tests/tools WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(CommandLine PROPERTIES ENVIRONMENT GKFUSE=$<TARGET_FILE:gkfuse>)
