gkfuse_layer(ir PUBLIC fmt::fmt)
