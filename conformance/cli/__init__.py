"""The aclnn-conform command."""
