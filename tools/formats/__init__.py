"""Writers of TFLite and Caffe files, for the tests and the benchmark."""
