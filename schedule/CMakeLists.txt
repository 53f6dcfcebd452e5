gkfuse_find_wheel(halide_wheel halide)
# The wheel's own package file, which unlike its forwarding one needs no Python headers.
find_package(Halide 21 REQUIRED GLOBAL PATHS ${halide_wheel}/lib64/cmake NO_DEFAULT_PATH)

gkfuse_layer(schedule PUBLIC gkfuse_fusion PRIVATE Halide::Halide)
