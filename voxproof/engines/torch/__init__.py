"""An interpreter of Caffe net and solver files on PyTorch."""
