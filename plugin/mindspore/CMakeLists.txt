gkfuse_find_wheel(mindspore mindspore)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(gkfuse_mindspore MODULE ${sources})
# The project's root is not on the path: the adapter may use only the C API, and MindSpore has an ir/ of its own.
foreach(folder
        . mindspore mindspore/core mindspore/core/include mindspore/core/mindrt mindspore/core/mindrt/include
        mindspore/ccsrc mindspore/ccsrc/include mindspore/ccsrc/minddata/mindrecord/include mindspore/ops
        mindspore/ops/include third_party third_party/include third_party/robin_hood_hashing)
  target_include_directories(gkfuse_mindspore SYSTEM PRIVATE ${mindspore}/include/${folder})
endforeach()
# As the wheel was built. Either of the two changes the layout of its classes.
target_compile_definitions(gkfuse_mindspore PRIVATE _GLIBCXX_USE_CXX11_ABI=0 ENABLE_FAST_HASH_TABLE=1)
target_compile_options(gkfuse_mindspore PRIVATE -O1)

target_link_directories(gkfuse_mindspore PRIVATE ${mindspore}/lib ${mindspore}/lib/plugin)
target_link_libraries(gkfuse_mindspore PRIVATE gkfuse_api mindspore_backend_common mindspore_common mindspore_core
                      mindspore_hardware_abstract mindspore_ops_cpu mindspore_ops_host mindspore_profiler)
# MindSpore binds lazily, which would hide a missing symbol, and keeps our kernels after it has closed the library.
target_link_options(gkfuse_mindspore PRIVATE LINKER:-z,defs,-z,now,-z,nodelete)
set_target_properties(gkfuse_mindspore PROPERTIES
  CXX_STANDARD 17
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  INSTALL_RPATH "$ORIGIN;$ORIGIN/../../mindspore/lib;$ORIGIN/../../mindspore/lib/plugin")
