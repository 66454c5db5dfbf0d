"""The kernels again, on batches of neurons in torch. Each module mirrors one in ``_kernels``."""
