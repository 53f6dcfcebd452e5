gkfuse_layer(backends PUBLIC gkfuse_schedule PRIVATE Halide::Halide)
