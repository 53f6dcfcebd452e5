# A folder with the parts of CANN that a generated Makefile uses, in which stand-ins take the place of the device.
set(cann ${CMAKE_CURRENT_BINARY_DIR}/cann)
file(MAKE_DIRECTORY ${cann}/bin ${cann}/include ${cann}/lib64)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/bisheng ${cann}/bin/bisheng SYMBOLIC)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/acl ${cann}/include/acl SYMBOLIC)

add_library(gkfuse_device SHARED copies.cc core.cc cube_unit.cc global_memory.cc launches.cc vector_unit.cc)
target_link_libraries(gkfuse_device PRIVATE gkfuse_ir)
set_target_properties(gkfuse_device PROPERTIES CXX_VISIBILITY_PRESET default
  OUTPUT_NAME ascendcl LIBRARY_OUTPUT_DIRECTORY ${cann}/lib64)
file(CREATE_LINK libascendcl.so ${cann}/lib64/libruntime.so SYMBOLIC)
file(MAKE_DIRECTORY ${cann}/tools/simulator/Ascend910B1/lib)
file(CREATE_LINK ${cann}/lib64/libascendcl.so ${cann}/tools/simulator/Ascend910B1/lib/libruntime_camodel.so SYMBOLIC)

configure_file(make-test.in make-test @ONLY USE_SOURCE_PERMISSIONS)
