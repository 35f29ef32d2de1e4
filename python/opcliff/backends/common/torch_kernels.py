"""What eager and compiled torch have in common, as both call torch's own kernels."""

PRECISIONS = ("fp32", "fp16", "bf16")
#: How torch's kernels, on any device, decline an operator, dtype, rank or size.
TORCH_LACKS = (
    r"not implemented for '\w+'"
    r"|Could not run '[\w:.]+' with arguments from"
    r"|[Uu]nsupported dtype"
    r"|Low precision dtypes not supported"
    r"|is not supported on CUDA|expected \w+ to be on cpu"
    r"|getCudnnDataTypeFromScalarType\(\) not supported for"
    r"|cuFFT only supports dimensions whose sizes are powers of two"
    r"|unable to find an engine to execute this computation"
    r"|CUDNN_STATUS_NOT_SUPPORTED"
    r"|must fit in(to| a) 32-bit|(less than|<=) (%d)?(2147483647|INT_MAX)|integer out of range"
)
