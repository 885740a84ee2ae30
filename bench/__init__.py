"""`make bench`: stencilc against the memory roof and against its peers."""
