"""Deformable convolution as one raw op, which `deform_conv2d` takes where that is faster than keeping columns."""
