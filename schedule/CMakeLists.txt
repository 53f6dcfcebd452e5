# The wheel's own package file, which unlike its forwarding one needs no Python headers.
execute_process(
  COMMAND ${GKFUSE_PYTHON} -c "import sysconfig; print(sysconfig.get_path('platlib'), end='')"
  OUTPUT_VARIABLE site_packages COMMAND_ERROR_IS_FATAL ANY)
find_package(Halide 21 REQUIRED GLOBAL PATHS ${site_packages}/halide/lib64/cmake NO_DEFAULT_PATH)

gkfuse_layer(schedule PUBLIC gkfuse_fusion PRIVATE Halide::Halide)
