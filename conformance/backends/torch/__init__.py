"""The torch and torch_npu backends."""
