gkfuse_layer(runtime PUBLIC gkfuse_expanders Threads::Threads)
