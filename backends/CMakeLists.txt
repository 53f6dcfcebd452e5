find_package(Eigen3 REQUIRED)
pkg_check_modules(xxHash REQUIRED IMPORTED_TARGET libxxhash)

gkfuse_layer(backends PUBLIC gkfuse_schedule gkfuse_runtime
             PRIVATE gkfuse_formats Eigen3::Eigen Halide::Halide PkgConfig::xxHash spdlog::spdlog)
# The cache on disk is keyed by it.
target_link_options(gkfuse_backends INTERFACE LINKER:--build-id)
