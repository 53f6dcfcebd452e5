find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX /plugin/api/[^/]*$)
add_executable(gkfuse_tests ${sources})
target_link_libraries(gkfuse_tests PRIVATE gkfuse_plugin GTest::gmock GTest::gtest_main)
# Tests take longer to optimise than to run.
target_compile_options(gkfuse_tests PRIVATE -O0)
gtest_discover_tests(gkfuse_tests DISCOVERY_MODE PRE_TEST)

# A program of its own, since the shared library holds another copy of all the layers.
add_executable(gkfuse_api_tests plugin/api/api_test.cc)
target_link_libraries(gkfuse_api_tests PRIVATE gkfuse_api GTest::gmock GTest::gtest_main)
gtest_discover_tests(gkfuse_api_tests DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT GKFUSE_CACHE_MB=0)

add_test(NAME CommandLine COMMAND ${GKFUSE_PYTHON} -m pytest -q tests/tools WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
foreach(subject operators graphs job)
  add_test(NAME MindSpore.${subject} COMMAND ${GKFUSE_PYTHON} -m pytest -q tests/plugin/mindspore/test_${subject}.py
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()
get_directory_property(python_tests TESTS)
set_tests_properties(${python_tests} PROPERTIES ENVIRONMENT "GKFUSE=$<TARGET_FILE:gkfuse>;GKFUSE_CACHE_MB=0" COST 60)

add_test(NAME Example.Softmax COMMAND softmax)
set_tests_properties(Example.Softmax PROPERTIES ENVIRONMENT GKFUSE_CACHE_MB=0
  PASS_REGULAR_EXPRESSION "^Fused_Mul_Softmax_0 is 1 kernel\n0.0159 0.1173 0.8668\n0.3333 0.3333 0.3333\n$")
