"""gkfuse, a graph-kernel fusion optimizer. `gkfuse.mindspore` loads it into MindSpore."""
