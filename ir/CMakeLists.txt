gkfuse_layer(ir PUBLIC fmt::fmt)
# Matrix products are most of what `check` costs in a real network.
set_source_files_properties(reference/reductions.cc PROPERTIES COMPILE_OPTIONS -O3)
