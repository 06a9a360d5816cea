"""What a call with PyTorch's tensors needs beyond their memory, on a CPU or a GPU."""
