"""The aclnn backend, which calls CANN through ctypes."""
