find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/(plugin/api|fuzz|device)/[^/]*$")
add_executable(gkfuse_tests ${sources})
target_link_libraries(gkfuse_tests PRIVATE gkfuse_tools GTest::gmock GTest::gtest_main)
# Tests take longer to optimise than to run.
target_compile_options(gkfuse_tests PRIVATE -O0)
gtest_discover_tests(gkfuse_tests DISCOVERY_MODE PRE_TEST)

# A program of its own, since the shared library holds another copy of all the layers.
add_executable(gkfuse_api_tests plugin/api/api_test.cc)
target_link_libraries(gkfuse_api_tests PRIVATE gkfuse_api GTest::gmock GTest::gtest_main)
gtest_discover_tests(gkfuse_api_tests DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT GKFUSE_CACHE_MB=0)

# Every build compiles them, and only that with the sanitizers can link them.
foreach(fuzzer readers api)
  add_library(gkfuse_fuzz_${fuzzer} OBJECT fuzz/${fuzzer}.cc)
  target_link_libraries(gkfuse_fuzz_${fuzzer} PUBLIC gkfuse_plugin)
  add_executable(fuzz_${fuzzer} EXCLUDE_FROM_ALL)
  # libFuzzer puts libstdc++ first, where the sanitizers' shared library has to be.
  target_link_libraries(fuzz_${fuzzer} PRIVATE gkfuse_fuzz_${fuzzer} -fsanitize=fuzzer -static-libsan)
endforeach()
target_sources(fuzz_api PRIVATE $<TARGET_OBJECTS:gkfuse_api>)

add_subdirectory(device)
add_dependencies(gkfuse_tests gkfuse_device)
set_source_files_properties(support/ascend.cc PROPERTIES
  COMPILE_DEFINITIONS GKFUSE_MAKE_TEST="${CMAKE_CURRENT_BINARY_DIR}/device/make-test")

function(add_pytest name path)
  add_test(NAME ${name} COMMAND ${GKFUSE_PYTHON} -m pytest -q tests/${path} ${ARGN}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()
add_pytest(CommandLine tools)
# These load the installed package.
add_pytest(Python.Catalogue expanders)
add_pytest(Python.MindIR formats)
add_pytest(Python.Package plugin/python --ignore=tests/plugin/python/test_random_graphs.py
  --ignore=tests/plugin/python/test_wheel.py)
add_pytest(Python.Wheel plugin/python/test_wheel.py)
foreach(subject operators graphs dynamic_gradients job npu)
  add_pytest(Python.MindSpore.${subject} plugin/mindspore/test_${subject}.py)
endforeach()
add_pytest(Python.PyTorch plugin/torch --ignore=tests/plugin/torch/test_random_programs.py)
get_directory_property(python_tests TESTS)
set_tests_properties(${python_tests} PROPERTIES ENVIRONMENT "GKFUSE=$<TARGET_FILE:gkfuse>;GKFUSE_CACHE_MB=0" COST 60)

# These meet the same kernels again and again, so they keep a cache, in the build folder.
add_pytest(Python.Random.Graphs plugin/python/test_random_graphs.py)
add_pytest(Python.Random.Programs plugin/mindspore/test_random_programs.py)
add_pytest(Python.Random.PyTorch plugin/torch/test_random_programs.py)
set_tests_properties(Python.Random.Graphs Python.Random.Programs Python.Random.PyTorch PROPERTIES COST 30
  ENVIRONMENT "GKFUSE=$<TARGET_FILE:gkfuse>;GKFUSE_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kernels")

add_test(NAME Samples COMMAND gkfuse replay --no-cache --no-fallback ${CMAKE_CURRENT_SOURCE_DIR}/formats/samples)
add_test(NAME Example.Softmax COMMAND softmax)
# Halide compiles on a stack of its own, on which the address sanitizer remarks.
set(remark "==[0-9]+==WARNING: ASan doesn't fully support makecontext[^\n]*\n")
set_tests_properties(Example.Softmax PROPERTIES ENVIRONMENT GKFUSE_CACHE_MB=0
  PASS_REGULAR_EXPRESSION "^(${remark})?Fused_Mul_Softmax_0 is 1 kernel\n0.0159 0.1173 0.8668\n0.3333 0.3333 0.3333\n$")
