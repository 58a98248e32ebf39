from .adadelta import adadelta_outer_update as adadelta_outer_update
from .adadelta import adadelta_update as adadelta_update
from .pointwise import pointwise_bn_max as pointwise_bn_max
from .pointwise import pointwise_max as pointwise_max
from .pooled_conv import conv_relu_pool as conv_relu_pool
from .pooled_conv import conv_relu_pool_fits as conv_relu_pool_fits
from .sparse_conv import conv_relu as conv_relu
from .sparse_conv import conv_relu_fits as conv_relu_fits
